/* Keeps the figures that `status` and the scalars show. */
#include <string.h>

#include "base/text.h"
#include "daemon/trainer/run.h"

double run_learning_rate(const struct run *run)
{
    struct schedule_options schedule = run->model_options.schedule;
    schedule.learning_rate = run->in_force.job->model.schedule.learning_rate;
    return schedule_rate(&schedule, run->state.step);
}

void run_count_examples(struct run *run)
{
    run->input = pipeline_stats(run->pipeline);
    if (!isnan(run->input.epoch)) /* unknown until a resumed pipeline has read something */
        run->state.epoch = run->input.epoch;
    run->state.skipped_records = run->input.skipped_records + run->data->skipped_files;
}

static struct meter_reading read_meter(const struct run *run)
{
    return (struct meter_reading){
        .seconds = monotonic_seconds(),
        .input_seconds = run->input.wait_seconds,
        .communication_seconds = run->ranks ? run->ranks->seconds : 0,
        .steps = run->state.step,
    };
}

void run_restart_meter(struct run *run)
{
    run->older = run->newer = read_meter(run);
}

/* Over the last two to four seconds. */
static void update_rates(struct run *run)
{
    struct meter_reading now = read_meter(run);
    if (now.seconds - run->newer.seconds >= 2) {
        run->older = run->newer;
        run->newer = now;
    }
    const struct meter_reading *then = &run->older;
    double seconds = now.seconds - then->seconds;
    double communicating = (now.communication_seconds - then->communication_seconds) / seconds;
    run->figures.steps_per_second = (double)(now.steps - then->steps) / seconds;
    run->figures.input_wait_fraction = fmin(1, (now.input_seconds - then->input_seconds) / seconds);
    run->figures.communication_fraction = run->ranks ? fmin(1, communicating) : NAN;
}

/* -1 if there is no limit, or it is not known yet. */
static int64_t total_steps(const struct run *run)
{
    const struct job *job = run->in_force.job;
    const struct pipeline_stats *input = &run->input;
    double step = (double)run->state.step;
    if (run->state.finished)
        return run->state.step;
    double total = job->max_steps < 0 ? NAN : (double)job->max_steps;
    if (job->pipeline.num_epochs > 0) {
        double per_pass = input->examples_per_pass > 0 ? (double)input->examples_per_pass
                                                       : (double)input->examples / input->epoch;
        double left = ((double)job->pipeline.num_epochs - input->epoch) * per_pass;
        total = fmin(total, step + floor((left + 0.5) / job->pipeline.batch_size));
    }
    return total < 0x1p62 ? (int64_t)fmax(total, step) : -1;
}

void run_show_figures(struct run *run)
{
    struct figures *figures = &run->figures;
    if (run->state.step > figures->step)
        update_rates(run);
    figures->step = run->state.step;
    figures->total_steps = total_steps(run);
    figures->best_step = run->state.best.step;
    figures->skipped_records = run->state.skipped_records;
    figures->queue_size = run->input.queue_size;
    figures->epoch = run->state.epoch;
    figures->loss = run->state.loss;
    figures->learning_rate = run_learning_rate(run);
    mailbox_show_figures(run->mailbox, figures);
}

void run_show_saved(struct run *run, const struct saved_run *saved, const struct job *job)
{
    const struct run_state *state = &saved->state;
    struct model_options model = derived_model_options(job, &saved->derived);
    run->figures.step = state->step;
    run->figures.total_steps = state->finished ? state->step : -1;
    run->figures.epoch = state->epoch;
    run->figures.loss = state->loss;
    run->figures.learning_rate = saved->bundle ? schedule_rate(&model.schedule, state->step) : NAN;
    run->figures.best_step = state->best.step;
    run->figures.skipped_records = state->skipped_records;
    mailbox_show_figures(run->mailbox, &run->figures);
    mailbox_show_results(run->mailbox, state);
    struct live_status *live = mailbox_lock(run->mailbox);
    memcpy(live->kernels, state->kernels, sizeof live->kernels);
    memcpy(live->precision, state->precision, sizeof live->precision);
    text_unalias(live->last_checkpoint, sizeof live->last_checkpoint,
                 saved->bundle ? bundle_prefix(saved->bundle) : "");
    mailbox_unlock(run->mailbox);
}
