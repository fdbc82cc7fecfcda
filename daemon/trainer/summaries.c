#include "daemon/trainer/summaries.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/scoped.h"
#include "daemon/trainer/fit_sketch.h"
#include "daemon/trainer/media.h"
#include "daemon/trainer/run.h"
#include "daemon/trainer/settings_summary.h"

struct summaries {
    struct run *run;
    struct event_log *log;
    struct graph_description graph;
    struct step_observer observer;
    struct step_trace trace;
    struct fit_sketch *sketch; /* NULL unless the model has one input and one output */
    struct metrics *metrics;   /* of a batch */

    const char *queue_tag, *data_loss_tag;
    struct layer_tags {
        const char *activations, *pre_activations, *keep_probability;
    } * layers;
    struct arena arena;
};

static void log_activations(void *context, int layer, bool pre, const float *values, size_t count);

static void name_tags(struct summaries *summaries)
{
    const struct pipeline_options *data = &summaries->run->data_options;
    const struct model_options *model = model_options(summaries->run->model);
    struct arena *arena = &summaries->arena;
    summaries->data_loss_tag = arena_printf(
        arena, "loss/%s",
        model->loss == LOSS_SOFTMAX_CROSS_ENTROPY ? "cross_entropy" : loss_names[model->loss]);
    summaries->queue_tag =
        data->shuffle
            ? arena_printf(arena, "shuffle_batch/fraction_over_%d_of_%d_full",
                           data->min_after_dequeue, data->capacity - data->min_after_dequeue)
            : arena_printf(arena, "batch/fraction_of_%d_full", data->capacity);
    summaries->layers = arena_alloc(arena, (size_t)model->layer_count, sizeof *summaries->layers);
    for (int i = 0; summaries->layers && i < model->layer_count; i++) {
        const struct layer_options *layer = &model->layers[i];
        /* Of a pretrained layer's hundreds of parts, only the feature maps are shown. */
        if (layer->part.ends_stage)
            summaries->layers[i].activations =
                arena_printf(arena, "%s.%d/activations", layer->part.of->name, layer->part.stage);
        if (layer->part.of)
            continue;
        summaries->layers[i] = (struct layer_tags){
            arena_printf(arena, "%s/activations", layer->name),
            arena_printf(arena, "%s/pre_activations", layer->name),
            layer->type == LAYER_DROPOUT ? arena_printf(arena, "%s/keep_probability", layer->name)
                                         : NULL,
        };
    }
}

enum td_status summaries_create(struct run *run, struct summaries **out, struct td_error *err)
{
    struct summaries *summaries = *out = calloc(1, sizeof *summaries);
    if (!summaries)
        return td_no_memory(err);
    const struct pipeline_options *data = &run->data_options;
    summaries->run = run;
    summaries->graph = (struct graph_description){
        .topology = model_topology(run->model),
        .target = data->target.shape,
        .batch_size = data->batch_size,
        .shuffle = data->shuffle,
    };
    summaries->observer = (struct step_observer){log_activations, summaries};
    summaries->trace.layers =
        arena_alloc(&summaries->arena, (size_t)model_options(run->model)->layer_count,
                    sizeof(struct layer_trace));
    name_tags(summaries);
    summaries->metrics = metrics_create(data, run->model_options.loss);
    if (summaries->arena.failed || !summaries->metrics)
        return td_no_memory(err);
    metrics_omit_loss(summaries->metrics);
    return fit_sketch_create(run, &summaries->sketch, err);
}

void summaries_destroy(struct summaries *summaries)
{
    if (!summaries)
        return;
    struct mailbox *mailbox = summaries->run->mailbox;
    mailbox_lock(mailbox)->events = NULL;
    mailbox_unlock(mailbox);
    event_log_close(summaries->log);
    fit_sketch_destroy(summaries->sketch);
    metrics_destroy(summaries->metrics);
    arena_free(&summaries->arena);
    free(summaries);
}

static struct event_point now_in(const struct summaries *summaries, enum event_stream stream)
{
    return (struct event_point){summaries->log, stream, summaries->run->state.step};
}

/* A pretrained layer shows only the first weights of each stage that trains. */
static bool is_shown(const struct model *model, const struct variable *variable)
{
    const struct layer_options *layers = model_options(model)->layers,
                               *own = &layers[variable->layer];
    if (!own->part.of)
        return true;
    for (int i = variable->layer - 1;
         i >= 0 && layers[i].part.of == own->part.of && layers[i].part.stage == own->part.stage;
         i--)
        if (layers[i].type == LAYER_CONV2D)
            return false;
    return own->trainable && strcmp(basename(variable->name), "weights") == 0;
}

static void log_variables(struct summaries *summaries)
{
    struct run *run = summaries->run;
    int count;
    const struct variable *variables = model_variables(run->model, &count);
    for (const struct variable *v = variables; v < variables + count; v++)
        if ((v->role == VARIABLE_PARAMETER || v->role == VARIABLE_STATISTIC) &&
            is_shown(run->model, v))
            summary_variable(now_in(summaries, STREAM_TRAIN), v->name, v->values, v->count);
    run->state.variables_step = run->state.step;
}

/* A hint for the next start, and no part of the run's state: losing it does no harm. */
static void note_started_job(const char *run_dir, const char *text)
{
    char path[PATH_MAX];
    struct td_error err;
    if (path_format(path, &err, "%s/train", run_dir) != TD_OK ||
        (mkdir(path, 0777) != 0 && errno != EEXIST) ||
        path_format(path, &err, "%s/" STARTED_JOB_FILE, run_dir) != TD_OK)
        return;
    FILE *file = fopen(path, "we");
    if (file) {
        fputs(text, file);
        fclose(file);
    }
}

static enum td_status log_job(struct summaries *summaries, struct td_error *err)
{
    const struct run *run = summaries->run;
    SCOPED(buffer_free) struct buffer text = {0};
    job_format(run->in_force.job, &text);
    TD_TRY(buffer_status(&text, err));
    summary_text(now_in(summaries, STREAM_TRAIN), "job", text.data);
    if (run->state.step == 0)
        note_started_job(run->dir, text.data);
    return summarize_settings(summaries->log, run, err);
}

enum td_status summaries_open(struct summaries *summaries, struct td_error *err)
{
    if (!summaries || summaries->log)
        return TD_OK;
    struct run *run = summaries->run;
    const struct run_state *state = &run->state;
    /* This step's evaluations stand if the checkpoint came after them. Its batch is still to come.
     */
    bool evaluated = state->evaluated_step == state->step;
    bool tested = state->tested_step == state->step || (evaluated && !run_at_limit(run));
    const int64_t first_steps[STREAM_COUNT] = {
        [STREAM_TRAIN] = state->step,
        [STREAM_VALIDATION] = state->step + evaluated,
        [STREAM_TEST] = state->step + tested,
    };
    TD_TRY(event_log_open(run->dir, first_steps, &summaries->log, err));
    mailbox_lock(run->mailbox)->events = summaries->log;
    mailbox_unlock(run->mailbox);

    if (state->step == 0)
        summary_graph(now_in(summaries, STREAM_TRAIN), &summaries->graph);
    if (state->variables_step == state->step)
        log_variables(summaries); /* again: TensorBoard has just been told to forget this step */
    return log_job(summaries, err);
}

void summaries_before_step(struct summaries *summaries, unsigned due)
{
    if (!summaries)
        return;
    const struct run_state *state = &summaries->run->state;
    if (due & periodic_bit(PERIODIC_VARIABLES) && state->variables_step != state->step)
        log_variables(summaries);
    if (due & periodic_bit(PERIODIC_IMAGES))
        fit_sketch_draw(summaries->sketch, now_in(summaries, STREAM_TRAIN));
}

static void log_activations(void *context, int layer, bool pre, const float *values, size_t count)
{
    const struct summaries *summaries = context;
    const struct layer_tags *tags = &summaries->layers[layer];
    const char *tag = pre ? tags->pre_activations : tags->activations;
    if (tag)
        summary_histogram(now_in(summaries, STREAM_TRAIN), tag, values, count);
}

void summaries_watch_step(struct summaries *summaries, unsigned due, struct span input,
                          struct step_request *request)
{
    if (summaries && due & periodic_bit(PERIODIC_ACTIVATIONS))
        request->observer = &summaries->observer;
    if (summaries && due & periodic_bit(PERIODIC_TRACE)) {
        input.memory_bytes =
            (size_t)request->batch->size * shape_size(request->batch->input_shape) * sizeof(float);
        summaries->trace.input = input;
        request->trace = &summaries->trace;
    }
}

static void log_queues(const struct summaries *summaries, struct event_point at)
{
    const struct run *run = summaries->run;
    const struct pipeline_options *data = &run->data_options;
    int floor = data->shuffle ? data->min_after_dequeue : 0;
    summary_scalar(at, summaries->queue_tag,
                   fmax(0, run->input.queue_size - floor) / (data->capacity - floor));
    summary_scalar(at, "input_producer/fraction_of_32_full",
                   (double)run->input.filename_queue_size / FILENAME_QUEUE_CAPACITY);
}

static void log_scalars(const struct summaries *summaries, struct event_point at,
                        const struct step_request *request, const struct step_result *result)
{
    const struct run *run = summaries->run;
    const struct model_options *model = model_options(run->model);
    const struct batch *batch = request->batch;
    summary_scalar(at, "loss", result->data_loss + result->l2_loss);
    if (run->data_options.classes || model->l2 > 0)
        summary_scalar(at, summaries->data_loss_tag, result->data_loss);
    if (model->l2 > 0)
        summary_scalar(at, "loss/l2", result->l2_loss);
    if (target_is_label(&run->data_options)) { /* the step has counted, over all ranks */
        summary_scalar(at, "accuracy", (double)result->correct / batch->global_size);
    } else {
        metrics_reset(summaries->metrics);
        metrics_add(summaries->metrics, batch, result->outputs);
        struct evaluation of_batch = metrics_finish(summaries->metrics, NULL);
        if (of_batch.main != METRIC_LOSS)
            summary_scalar(at, metric_names[of_batch.main], of_batch.figures[of_batch.main]);
    }

    summary_scalar(at, "learning_rate", request->learning_rate);
    if (model->clip_norm > 0)
        summary_scalar(at, "gradient_norm", result->gradient_norm);
    for (int i = 0; i < model->layer_count; i++)
        if (summaries->layers[i].keep_probability)
            summary_scalar(at, summaries->layers[i].keep_probability,
                           model->layers[i].keep_probability);
    summary_scalar(at, "steps_per_second", run->figures.steps_per_second);
    summary_scalar(at, "input_wait_fraction", run->figures.input_wait_fraction);
    if (run->ranks)
        summary_scalar(at, "communication_fraction", run->figures.communication_fraction);
    log_queues(summaries, at);
}

void summaries_after_step(struct summaries *summaries, unsigned due,
                          const struct step_request *request, const struct step_result *result)
{
    if (!summaries)
        return;
    const struct run *run = summaries->run;
    struct event_point at = {summaries->log, STREAM_TRAIN, request->step};
    struct media media = {at, &run->data_options, request->batch, result->outputs,
                          run->in_force.job->max_images};
    if (due & periodic_bit(PERIODIC_SCALARS))
        log_scalars(summaries, at, request, result);
    if (due & periodic_bit(PERIODIC_IMAGES))
        media_log(&media, false);
    if (due & periodic_bit(PERIODIC_AUDIO))
        media_log(&media, true);
    if (request->trace)
        summary_trace(at, &summaries->graph, request->trace);
    /* The first step is flushed at once, so that TensorBoard has something to show. */
    if (due & periodic_bit(PERIODIC_FLUSH) || request->step == run->first_step)
        event_log_flush(summaries->log);
}

void summaries_evaluation(struct summaries *summaries, enum split split,
                          const struct evaluation *result)
{
    if (!summaries)
        return;
    struct event_point at =
        now_in(summaries, split == SPLIT_TEST ? STREAM_TEST : STREAM_VALIDATION);
    for (enum metric i = 0; i < METRIC_COUNT; i++)
        if (i == METRIC_LOSS || !isnan(result->figures[i]))
            summary_scalar(at, metric_names[i], result->figures[i]);
    if (result->classes)
        summary_scalar(at, summaries->data_loss_tag, result->figures[METRIC_LOSS]);
    const struct model_options *model = model_options(summaries->run->model);
    for (int i = 0; i < model->layer_count; i++)
        if (summaries->layers[i].keep_probability)
            summary_scalar(at, summaries->layers[i].keep_probability, 1);
}

void summaries_before_end(struct summaries *summaries)
{
    if (!summaries)
        return;
    const struct interval *intervals = summaries->run->in_force.job->intervals;
    unsigned due = 0;
    for (int action = 0; action < PERIODIC_COUNT; action++)
        due |= intervals[action].unit == INTERVAL_NEVER ? 0 : periodic_bit(action);
    summaries_before_step(summaries, due);
}

void summaries_end(struct summaries *summaries)
{
    if (summaries)
        summary_hparams_end(summaries->log);
}

void summaries_flush(struct summaries *summaries)
{
    if (summaries_log(summaries))
        event_log_flush(summaries->log);
}

struct event_log *summaries_log(const struct summaries *summaries)
{
    return summaries ? summaries->log : NULL;
}
