/* How far a pipeline has come: epochs, and the fill of its queues. */
#include <math.h>

#include "pipeline/pipeline_private.h"

/* The draws lag behind the intake by the window. `examples` may be one that is still to come. */
static double passes_drawn(const struct pipeline *pipeline, int64_t examples, double pass_estimate)
{
    const struct intake_position *taken = &pipeline->intake.position;
    int64_t pass_start = pipeline->queue.draws + pipeline->queue.size - taken->pass_examples;
    double beyond = (double)(examples - pass_start), passes = (double)taken->at.pass;
    if (beyond < 0 && taken->last_pass_examples > 0)
        return passes + beyond / (double)taken->last_pass_examples;
    return beyond <= 0 ? passes : passes + fmin(beyond / pass_estimate, 0.9999);
}

int64_t pipeline_whole_passes(const struct pipeline *pipeline, int64_t examples)
{
    int64_t passes = (int64_t)passes_drawn(pipeline, examples, INFINITY);
    return passes > pipeline->whole_epochs ? passes : pipeline->whole_epochs;
}

/* The examples in the pass that is being taken: a count, or else NaN or a guess from the bytes. */
static double estimate_pass(const struct pipeline *pipeline, double bytes_per_record)
{
    const struct intake_position *taken = &pipeline->intake.position;
    if (taken->last_pass_examples > 0 && pipeline->plan.files.newest_pass != taken->at.pass)
        return (double)taken->last_pass_examples;
    double per_record = plan_thinned(&pipeline->plan, pipeline->plan.crops);
    if (pipeline->known_records >= 0)
        return (double)pipeline->known_records * per_record;
    return bytes_per_record > 0 ? (double)pipeline->size_bytes / bytes_per_record * per_record
                                : NAN;
}

struct pipeline_stats pipeline_stats(struct pipeline *pipeline)
{
    const struct plan *plan = &pipeline->plan;
    const struct intake *intake = &pipeline->intake;
    struct producers_stats ahead = {0};
    if (intake->producers)
        ahead = producers_stats(intake->producers);

    int64_t examples = pipeline->queue.draws, per_pass = intake->position.last_pass_examples;
    if (per_pass == 0 && pipeline->known_records > 0 &&
        plan->options.data.on_error == ON_ERROR_STOP)
        per_pass = llround(plan_thinned(plan, (double)(pipeline->known_records * plan->crops)));
    double estimate = estimate_pass(pipeline, ahead.bytes_per_record);
    double epoch = passes_drawn(pipeline, examples, isnan(estimate) ? INFINITY : estimate);
    int size = pipeline->queue.size + ahead.ready;
    return (struct pipeline_stats){
        .examples = examples,
        .examples_per_pass = per_pass,
        .epoch = isnan(estimate) && examples > 0 && epoch == 0
                     ? NAN
                     : fmax(epoch, (double)pipeline->whole_epochs),
        .skipped_records = intake->skipped_records,
        .queue_size = size < plan->options.capacity ? size : plan->options.capacity,
        .filename_queue_size =
            interleave_files_left(&intake->position.at, plan, FILENAME_QUEUE_CAPACITY),
        .wait_seconds = pipeline->earlier_wait_seconds + ahead.wait_seconds,
    };
}
