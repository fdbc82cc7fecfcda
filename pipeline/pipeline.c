/* A pipeline's life, and the making of one batch. */
#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/system.h"
#include "pipeline/pipeline_private.h"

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
    struct pipeline_options stored = options_as_stored(options);
    double element = ELEMENT_OVERHEAD_BYTES + stored_bytes(&stored.input);
    double floats = (double)shape_size(options->input.shape);
    if (!target_is_label(options))
        floats += (double)shape_size(options->target.shape);
    if (!target_is_label(options) && !options->target_is_input)
        element += stored_bytes(&options->target);
    return (double)plan_element_count(&plan) * element +
           floats * sizeof(float) * options->batch_size + (double)MAX_LANES * READER_BYTES;
}

static void log_skipped(void *context, const char *message)
{
    (void)context;
    log_warning("Skipped a bad record: %s", message);
}

enum td_status pipeline_start_producers(struct pipeline *pipeline, struct td_error *err)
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

void pipeline_stop_producers(struct pipeline *pipeline)
{
    if (pipeline->intake.producers)
        pipeline->earlier_wait_seconds += producers_stats(pipeline->intake.producers).wait_seconds;
    producers_destroy(pipeline->intake.producers);
    pipeline->intake.producers = NULL;
}

enum { MOST_SHRUNK_BYTES = 1 << 30 };

static enum td_status set_up(struct pipeline *pipeline, const struct pipeline_request *request,
                             struct td_error *err)
{
    struct plan *plan = &pipeline->plan;
    const struct pipeline_options *options = request->options;
    pipeline->training = request->mode == PIPELINE_TRAIN;
    pipeline->quiet = request->quiet;
    pipeline->max_examples = request->max_examples > 0 ? request->max_examples : INT64_MAX;
    plan->options = *options;
    plan->features = request->features;
    plan->rank = request->rank;
    plan->ranks = request->ranks > 0 ? request->ranks : 1;
    if (pipeline->training)
        plan_training(plan);
    else
        plan_evaluation(plan, request->whole_images);
    if (plan->passes > 1) {
        /* Each rank comes to keep every picture, and all may be on one machine. */
        double limit = fmin(MOST_SHRUNK_BYTES, (double)available_memory_bytes() / 8 / plan->ranks);
        shrunk_cache_init(&pipeline->shrunk, (size_t)limit);
        plan->shrunk = &pipeline->shrunk;
    }

    bool whole_batches = pipeline->training && !options->allow_smaller_final_batch;
    pipeline->intake = (struct intake){.plan = plan,
                                       .pool = &pipeline->pool,
                                       .least_pass_examples = whole_batches ? plan->batch_size : 1,
                                       .skipped = request->quiet ? NULL : log_skipped};
    pipeline->threads = request->threads;
    TD_TRY(assembler_init(&pipeline->assembler, plan, pipeline->training,
                          pool_threads(request->threads), err));
    TD_TRY(file_queue_init(&plan->files, request->source, err));
    TD_TRY(element_pool_init(&pipeline->pool, plan_element_count(plan), err));
    TD_TRY(shuffle_queue_init(&pipeline->queue, plan, err));
    pipeline->unloaded =
        calloc((size_t)plan->window + (size_t)plan->batch_size, sizeof(struct element *));
    if (!pipeline->unloaded)
        return td_no_memory(err);
    if (request->state)
        TD_TRY(pipeline_restore(pipeline, request->state, request->state_size, err));
    return pipeline_start_producers(pipeline, err);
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
    pipeline_stop_producers(pipeline);
    assembler_free(&pipeline->assembler);
    shuffle_queue_free(&pipeline->queue);
    element_pool_free(&pipeline->pool);
    file_queue_free(&pipeline->plan.files);
    shrunk_cache_free(&pipeline->shrunk);
    free(pipeline->unloaded);
    free(pipeline);
}

void pipeline_cancel(struct pipeline *pipeline)
{
    pipeline->plan.cancelled = true;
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
    /* They are now in the order of their files, so the examples of one record are neighbours. */
    const struct origin *lost = NULL;
    for (int i = 0; i < count; i++) {
        const struct element *element = pipeline->unloaded[i];
        if (element->loaded || (lost && origins_share_record(lost, &element->origin)))
            continue;
        lost = &element->origin;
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

/* Leaves the window alone, since most of what it lacks is kept as features. */
static enum td_status load_only(struct pipeline *pipeline, struct element *const *elements,
                                int count, struct td_error *err)
{
    int missing = 0;
    for (int i = 0; i < count; i++)
        if (!elements[i]->loaded)
            pipeline->unloaded[missing++] = elements[i];
    if (missing > 0)
        TD_TRY(producers_load(pipeline->intake.producers, pipeline->unloaded, missing, err));
    for (int i = 0; i < missing; i++)
        if (!pipeline->unloaded[i]->loaded)
            return element_error(pipeline->unloaded[i], err);
    return TD_OK;
}

static enum td_status begin_share(struct pipeline *pipeline, struct batch *batch,
                                  struct td_error *err)
{
    const struct plan *plan = &pipeline->plan;
    const struct shuffle_queue *queue = &pipeline->queue;
    int first = plan_share_start(plan, queue->batch_size, plan->rank);
    int end = plan_share_start(plan, queue->batch_size, plan->rank + 1);
    *batch = (struct batch){.size = end - first, .global_size = queue->batch_size, .first = first};
    struct element *const *share = queue->batch + first;
    if (plan->features) {
        share = feature_cache_begin(plan->features, share, &batch->size);
        TD_TRY(load_only(pipeline, share, batch->size, err));
    }
    for (int i = 0; i < batch->size; i++)
        if (!share[i]->loaded)
            TD_TRY(load_missing(pipeline, err));
    return assembler_begin(&pipeline->assembler, share, queue->draws - queue->batch_size + first,
                           batch, err);
}

/* Others convert the batch while the consumer replaces what it has drawn. */
struct finishing {
    struct pipeline *pipeline;
    double busy_seconds;
    enum td_status status;
    struct td_error *err;
};

static void convert(void *context, int task, int worker)
{
    const struct finishing *finishing = context;
    assembler_run_task(&finishing->pipeline->assembler, task, worker);
}

static void refill(void *context)
{
    struct finishing *finishing = context;
    struct pipeline *pipeline = finishing->pipeline;
    if (pipeline->queue.draws < pipeline->max_examples)
        finishing->status =
            producers_refill(pipeline->intake.producers, finishing->busy_seconds, finishing->err);
}

static enum td_status make_batch(struct pipeline *pipeline, double busy_seconds,
                                 struct batch *batch, struct td_error *err)
{
    if (pipeline->whole_epochs >= pipeline->plan.passes)
        return TD_END;
    if (!pipeline->window_loaded)
        TD_TRY(load_window(pipeline, err));
    TD_TRY(draw_batch(pipeline, err));
    TD_TRY(begin_share(pipeline, batch, err));
    struct finishing finishing = {pipeline, busy_seconds, TD_OK, err};
    pool_run_beside(pipeline->threads, assembler_task_count(&pipeline->assembler), convert,
                    &finishing, refill);
    TD_TRY(finishing.status);
    return assembler_status(&pipeline->assembler, err);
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
        pipeline_stop_producers(pipeline);
        shuffle_queue_undo_batch(&pipeline->queue);
        pipeline->intake.position = before;
        return td_fail(err, pipeline->status, "%s", pipeline->error.message);
    }
    if (pipeline->training)
        pipeline->whole_epochs = pipeline_whole_passes(pipeline, pipeline->queue.draws);
    pipeline->returned_at = monotonic_seconds();
    if (pipeline->plan.features)
        feature_cache_finish(pipeline->plan.features, batch);
    return TD_OK;
}
