#include "pipeline/pipeline.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/base/log.h"
#include "daemon/base/system.h"
#include "daemon/base/text.h"
#include "pipeline/assembler.h"
#include "pipeline/shuffle_queue.h"
#include "pipeline/state.h"

struct pipeline {
    struct plan plan;
    bool training, quiet;
    int64_t max_examples;
    int64_t known_records; /* -1 unless the source has counted them */
    uint64_t size_bytes;

    struct element_pool pool;
    struct intake intake;
    struct shuffle_queue queue;
    struct assembler assembler;
    struct element **unloaded; /* [window + batch_size] */
    bool window_loaded;

    int64_t whole_epochs;
    double returned_at, earlier_wait_seconds;
    enum td_status status; /* once it is not TD_OK, the answer to every call for a batch */
    struct td_error error;
};

static void plan_training(struct plan *plan)
{
    const struct pipeline_options *options = &plan->options;
    plan->passes = options->num_epochs > 0 ? options->num_epochs : INT64_MAX;
    plan->shuffle = options->shuffle;
    plan->cut = CUT_RANDOM;
    plan->crops = options->crops;
    plan->window = options->shuffle ? options->min_after_dequeue + 1 : 1;
    plan->batch_size = options->batch_size;
    /* Between draws the window is one short. Each thread needs room for one record's crops. */
    int least = plan->crops * (options->num_threads + 1);
    plan->prefetch = options->capacity - (plan->window - 1);
    if (plan->prefetch < least)
        plan->prefetch = least;
}

static void plan_evaluation(struct plan *plan, bool whole_images)
{
    plan->passes = plan->crops = plan->window = 1;
    plan->cut = whole_images ? CUT_WHOLE : CUT_CENTRE;
    plan->batch_size = whole_images ? plan->ranks : plan->options.batch_size;
    plan->prefetch = plan->batch_size + plan->options.num_threads;
}

static size_t element_count(const struct plan *plan)
{
    return (size_t)plan->window + (size_t)plan->prefetch + (size_t)plan->batch_size + 1;
}

static double stored_bytes(const struct tensor_options *tensor)
{
    /* Pictures of 16 bits, and lists, take more than the job's raw_type says. */
    size_t size = sample_type_info(tensor->raw_type).size_bytes;
    size_t likely = tensor->shape.rank == 1 || tensor->sample_rate > 0 ? sizeof(float) : 2;
    return (double)shape_size(tensor->shape) * (double)(size > likely ? size : likely);
}

double pipeline_memory_bytes(const struct pipeline_options *options)
{
    enum { ELEMENT_OVERHEAD_BYTES = sizeof(struct element) + 160, READER_BYTES = 160 << 10 };
    struct plan plan = {.options = *options};
    plan_training(&plan);
    double element = ELEMENT_OVERHEAD_BYTES + stored_bytes(&options->input);
    double floats = (double)shape_size(options->input.shape);
    if (options->classes == 0)
        floats += (double)shape_size(options->target.shape);
    if (options->classes == 0 && !options->target_is_input)
        element += stored_bytes(&options->target);
    return (double)element_count(&plan) * element + floats * sizeof(float) * options->batch_size +
           (double)MAX_LANES * READER_BYTES;
}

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

static int64_t whole_passes_drawn(const struct pipeline *pipeline, int64_t examples)
{
    int64_t passes = (int64_t)passes_drawn(pipeline, examples, INFINITY);
    return passes > pipeline->whole_epochs ? passes : pipeline->whole_epochs;
}

static void log_skipped(void *context, const char *message)
{
    (void)context;
    log_warning("Skipped a bad record: %s", message);
}

static enum td_status start_producers(struct pipeline *pipeline, struct td_error *err)
{
    pipeline->known_records = file_queue_records(&pipeline->plan.files);
    pipeline->size_bytes = file_queue_size_bytes(&pipeline->plan.files);
    element_pool_reclaim(&pipeline->pool, pipeline->queue.window, pipeline->queue.size);
    pipeline->queue.batch_size = 0;
    struct producers_request request = {
        .plan = &pipeline->plan,
        .pool = &pipeline->pool,
        .from = &pipeline->intake.position.at,
        .draws = pipeline->queue.draws,
        .window_size = pipeline->queue.size,
        .eager = pipeline->training,
    };
    return producers_start(&request, &pipeline->intake.producers, err);
}

static void stop_producers(struct pipeline *pipeline)
{
    if (pipeline->intake.producers)
        pipeline->earlier_wait_seconds += producers_stats(pipeline->intake.producers).wait_seconds;
    producers_destroy(pipeline->intake.producers);
    pipeline->intake.producers = NULL;
}

/* Starts the pass that was being drawn again, or the next if less than a batch of it was left. */
static void restart_pass(struct pipeline *pipeline)
{
    int64_t pass =
        whole_passes_drawn(pipeline, pipeline->queue.draws + pipeline->plan.batch_size - 1);
    struct intake_position *position = &pipeline->intake.position;
    *position = (struct intake_position){.at = {.pass = pass, .serial = position->at.serial}};
    pipeline->queue.size = 0;
    pipeline->whole_epochs = pass;
}

/* Carries the position over from the `earlier` files to those of the plan. */
static enum td_status follow_files(struct pipeline *pipeline, const struct file_history *earlier,
                                   int earlier_count, struct td_error *err)
{
    int *moved_to = calloc((size_t)earlier_count, sizeof *moved_to);
    if (!moved_to)
        return td_no_memory(err);
    struct file_queue *files = &pipeline->plan.files;
    const struct interleave *at = &pipeline->intake.position.at;
    int64_t joining_pass = at->pass + !interleave_between_passes(at);
    int added = files->source.file_count - earlier_count;
    if (file_queue_extend(files, earlier, earlier_count, joining_pass, moved_to)) {
        for (int i = 0; i < pipeline->queue.size; i++) {
            struct origin *origin = &pipeline->queue.window[i]->origin;
            origin->file = moved_to[origin->file];
        }
        if (added > 0 && !pipeline->quiet)
            log_info("The training data has %d new file%s, joining at pass %" PRId64 ".", added,
                     plural(added), joining_pass + 1);
    } else {
        restart_pass(pipeline);
        file_queue_replace(files, earlier, earlier_count, at->pass);
        if (!pipeline->quiet)
            log_info(
                "The training data has changed: starting a new pass, and keeping the weights.");
    }
    free(moved_to);
    return TD_OK;
}

static enum td_status restore(struct pipeline *pipeline, const void *data, size_t size,
                              struct td_error *err)
{
    struct arena arena = {0};
    struct pipeline_state state;
    enum td_status st = pipeline_state_decode(data, size, &pipeline->plan, &arena, &state, err);
    if (st == TD_OK) {
        pipeline->intake.position = state.position;
        pipeline->intake.skipped_records = state.skipped_records;
        pipeline->queue.draws = state.draws;
        pipeline->whole_epochs = state.whole_epochs;
        for (int i = 0; i < state.window_size; i++) {
            struct element *element = element_pool_take(&pipeline->pool);
            element->origin = state.window[i];
            shuffle_queue_push(&pipeline->queue, element);
        }
        st = follow_files(pipeline, state.files, state.file_count, err);
    }
    arena_free(&arena);
    return st;
}

enum td_status pipeline_save(struct pipeline *pipeline, struct buffer *out, struct td_error *err)
{
    struct pipeline_state state = {
        .files = pipeline->plan.files.history,
        .file_count = pipeline->plan.files.source.file_count,
        .window = calloc((size_t)pipeline->plan.window, sizeof *state.window),
        .window_size = pipeline->queue.size,
        .position = pipeline->intake.position,
        .draws = pipeline->queue.draws,
        .whole_epochs = pipeline->whole_epochs,
        .skipped_records = pipeline->intake.skipped_records,
    };
    if (!state.window)
        return td_no_memory(err);
    for (int i = 0; i < state.window_size; i++)
        state.window[i] = pipeline->queue.window[i]->origin;
    enum td_status st = pipeline_state_encode(&state, out, err);
    free(state.window);
    return st;
}

static enum td_status set_up(struct pipeline *pipeline, const struct pipeline_request *request,
                             struct td_error *err)
{
    struct plan *plan = &pipeline->plan;
    const struct pipeline_options *options = request->options;
    pipeline->training = request->mode == PIPELINE_TRAIN;
    pipeline->quiet = request->quiet;
    pipeline->max_examples = request->max_examples > 0 ? request->max_examples : INT64_MAX;
    plan->options = *options;
    plan->rank = request->rank;
    plan->ranks = request->ranks > 0 ? request->ranks : 1;
    if (pipeline->training)
        plan_training(plan);
    else
        plan_evaluation(plan, request->whole_images);

    bool whole_batches = pipeline->training && !options->allow_smaller_final_batch;
    pipeline->intake = (struct intake){.plan = plan,
                                       .pool = &pipeline->pool,
                                       .least_pass_examples = whole_batches ? plan->batch_size : 1,
                                       .skipped = request->quiet ? NULL : log_skipped};
    assembler_init(&pipeline->assembler, plan, pipeline->training);
    TD_TRY(file_queue_init(&plan->files, request->source, err));
    TD_TRY(element_pool_init(&pipeline->pool, element_count(plan), err));
    TD_TRY(shuffle_queue_init(&pipeline->queue, plan, err));
    pipeline->unloaded =
        calloc((size_t)plan->window + (size_t)plan->batch_size, sizeof(struct element *));
    if (!pipeline->unloaded)
        return td_no_memory(err);
    if (request->state)
        TD_TRY(restore(pipeline, request->state, request->state_size, err));
    return start_producers(pipeline, err);
}

enum td_status pipeline_start(const struct pipeline_request *request, struct pipeline **out,
                              struct td_error *err)
{
    const struct pipeline_options *options = request->options;
    if (options->shuffle && options->capacity <= options->min_after_dequeue)
        return td_fail(err, TD_BAD_JOB, "capacity (%d) must be above min_after_dequeue (%d)",
                       options->capacity, options->min_after_dequeue);
    struct pipeline *pipeline = calloc(1, sizeof *pipeline);
    if (!pipeline)
        return td_no_memory(err);
    enum td_status st = set_up(pipeline, request, err);
    if (st == TD_OK)
        *out = pipeline;
    else
        pipeline_destroy(pipeline);
    return st;
}

void pipeline_destroy(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    pipeline_cancel(pipeline);
    stop_producers(pipeline);
    assembler_free(&pipeline->assembler);
    shuffle_queue_free(&pipeline->queue);
    element_pool_free(&pipeline->pool);
    file_queue_free(&pipeline->plan.files);
    free(pipeline->unloaded);
    free(pipeline);
}

void pipeline_cancel(struct pipeline *pipeline)
{
    pipeline->plan.cancelled = true;
}

static bool has_same_files(const struct source *a, const struct source *b)
{
    for (int i = 0; i < a->file_count && a->file_count == b->file_count; i++)
        if (a->files[i].fingerprint != b->files[i].fingerprint ||
            strcmp(a->files[i].path, b->files[i].path) != 0)
            return false;
    return a->file_count == b->file_count;
}

enum td_status pipeline_update_source(struct pipeline *pipeline, const struct source *source,
                                      struct td_error *err)
{
    if (has_same_files(&pipeline->plan.files.source, source))
        return TD_OK;
    struct file_queue other;
    enum td_status st = file_queue_init(&other, source, err);
    if (st == TD_OK) {
        stop_producers(pipeline);
        struct file_queue earlier = pipeline->plan.files;
        pipeline->plan.files = other;
        st = follow_files(pipeline, earlier.history, earlier.source.file_count, err);
        if (st == TD_OK) {
            other = earlier;
            st = start_producers(pipeline, err);
        } else {
            pipeline->plan.files = earlier;
        }
        pipeline->status = st;
        if (st != TD_OK)
            pipeline->error = *err;
    }
    file_queue_free(&other);
    return st;
}

/* Loads every example in the window and the batch that has only its origin. */
static enum td_status load_missing(struct pipeline *pipeline, struct td_error *err)
{
    const struct shuffle_queue *queue = &pipeline->queue;
    int count = 0;
    for (int i = 0; i < queue->size + queue->batch_size; i++) {
        struct element *element =
            i < queue->size ? queue->window[i] : queue->batch[i - queue->size];
        if (!element->loaded) {
            element->kind = ELEMENT_EXAMPLE;
            pipeline->unloaded[count++] = element;
        }
    }
    TD_TRY(producers_load(pipeline->intake.producers, pipeline->unloaded, count, err));
    for (int i = 0; i < count; i++) {
        const struct element *element = pipeline->unloaded[i];
        if (!element->loaded)
            TD_TRY(intake_lost(&pipeline->intake, element, err));
    }
    return TD_OK;
}

/* After a resume. Only records that were damaged in the meantime can be lost. */
static enum td_status load_window(struct pipeline *pipeline, struct td_error *err)
{
    TD_TRY(load_missing(pipeline, err));
    struct shuffle_queue *queue = &pipeline->queue;
    int kept = 0;
    for (int i = 0; i < queue->size; i++) {
        if (queue->window[i]->loaded)
            queue->window[kept++] = queue->window[i];
        else
            element_pool_give(&pipeline->pool, queue->window[i]);
    }
    queue->size = queue->size_before_batch = kept;
    pipeline->window_loaded = true;
    return TD_OK;
}

/* Each draw is from a full window, until the input ends and the window drains. */
static enum td_status draw_batch(struct pipeline *pipeline, struct td_error *err)
{
    const struct plan *plan = &pipeline->plan;
    struct shuffle_queue *queue = &pipeline->queue;
    while (queue->batch_size < plan->batch_size && queue->draws < pipeline->max_examples) {
        while (queue->size < plan->window) {
            struct element *element;
            enum td_status st = intake_next(&pipeline->intake, &element, err);
            if (st == TD_END)
                break;
            TD_TRY(st);
            shuffle_queue_push(queue, element);
        }
        if (queue->size == 0)
            break;
        shuffle_queue_draw(queue);
    }
    if (queue->batch_size < pipeline->intake.least_pass_examples)
        return TD_END;
    return pipeline->training ? intake_look_ahead(&pipeline->intake, err) : TD_OK;
}

static enum td_status assemble_share(struct pipeline *pipeline, struct batch *batch,
                                     struct td_error *err)
{
    const struct plan *plan = &pipeline->plan;
    const struct shuffle_queue *queue = &pipeline->queue;
    int first = plan_share_start(plan, queue->batch_size, plan->rank);
    int end = plan_share_start(plan, queue->batch_size, plan->rank + 1);
    *batch = (struct batch){.size = end - first, .global_size = queue->batch_size, .first = first};
    for (int i = first; i < end; i++)
        if (!queue->batch[i]->loaded)
            TD_TRY(load_missing(pipeline, err));
    return assembler_run(&pipeline->assembler, queue->batch + first,
                         queue->draws - queue->batch_size + first, batch, err);
}

static enum td_status make_batch(struct pipeline *pipeline, double busy_seconds,
                                 struct batch *batch, struct td_error *err)
{
    if (pipeline->whole_epochs >= pipeline->plan.passes)
        return TD_END;
    if (!pipeline->window_loaded)
        TD_TRY(load_window(pipeline, err));
    TD_TRY(draw_batch(pipeline, err));
    if (pipeline->queue.draws < pipeline->max_examples)
        TD_TRY(producers_refill(pipeline->intake.producers, busy_seconds, err));
    return assemble_share(pipeline, batch, err);
}

enum td_status pipeline_next(struct pipeline *pipeline, struct batch *batch, struct td_error *err)
{
    if (plan_cancelled(&pipeline->plan))
        return TD_CANCELLED;
    if (pipeline->status != TD_OK)
        return td_fail(err, pipeline->status, "%s", pipeline->error.message);

    double busy_seconds = monotonic_seconds() - pipeline->returned_at;
    struct intake_position before = pipeline->intake.position;
    shuffle_queue_begin_batch(&pipeline->queue, &pipeline->pool);
    pipeline->status = make_batch(pipeline, busy_seconds, batch, &pipeline->error);
    if (pipeline->status != TD_OK) {
        stop_producers(pipeline);
        shuffle_queue_undo_batch(&pipeline->queue);
        pipeline->intake.position = before;
        return td_fail(err, pipeline->status, "%s", pipeline->error.message);
    }
    if (pipeline->training)
        pipeline->whole_epochs = whole_passes_drawn(pipeline, pipeline->queue.draws);
    pipeline->returned_at = monotonic_seconds();
    return TD_OK;
}

/* The examples in the pass that is being taken: a count, or else NaN or a guess from the bytes. */
static double estimate_pass(const struct pipeline *pipeline, double bytes_per_record)
{
    const struct intake_position *taken = &pipeline->intake.position;
    if (taken->last_pass_examples > 0 && pipeline->plan.files.newest_pass != taken->at.pass)
        return (double)taken->last_pass_examples;
    if (pipeline->known_records >= 0)
        return (double)pipeline->known_records * pipeline->plan.crops;
    return bytes_per_record > 0
               ? (double)pipeline->size_bytes / bytes_per_record * pipeline->plan.crops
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
        per_pass = pipeline->known_records * plan->crops;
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
