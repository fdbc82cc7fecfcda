#include "trainctl/init/trial.h"

#include <stdio.h>

#include "base/log.h"
#include "base/random.h"
#include "base/system.h"
#include "session/backbones.h"

#define JOB_NAME "the new job"

static enum td_status build(struct trial *trial, const struct recipe *recipe, bool training,
                            struct td_error *err)
{
    struct buffer text = {0};
    enum td_status st = recipe_print(recipe, &text, err);
    if (st == TD_OK)
        st = job_parse(JOB_NAME, buffer_text(&text), &trial->job, err);
    buffer_free(&text);
    TD_TRY(st);

    const struct job *job = trial->job;
    TD_TRY(backbones_settle(job, NULL, &trial->derived, err));
    trial->options = derived_model_options(job, &trial->derived);
    struct model_request model = model_request_for(&job->pipeline, &trial->options, training);
    TD_TRY(model_create(&model, &trial->model, err));
    model_initialize(trial->model);
    TD_TRY(backbones_load(trial->model, NULL, err));
    TD_TRY(engine_create(job->kernels, job->threads, &trial->engine, err));
    trial->training = training;
    return trial_set_precision(trial, job->model.precision, err);
}

enum td_status trial_set_precision(struct trial *trial, enum precision precision,
                                   struct td_error *err)
{
    struct network_request network = {.model = trial->model,
                                      .engine = trial->engine,
                                      .input = trial->job->pipeline.input.shape,
                                      .max_batch = trial->job->pipeline.batch_size,
                                      .training = trial->training,
                                      .precision = precision};
    network_destroy(trial->network);
    trial->network = NULL;
    TD_TRY(network_create(&network, &trial->network, err));
    network_load_variables(trial->network);
    return TD_OK;
}

/* Nobody sees the job's text, so a line of it would tell them nothing. */
static void remove_line_number(struct td_error *err)
{
    int length = 0;
    if (sscanf(err->message, JOB_NAME ":%*[0-9]: %n", &length) == 0 && length > 0)
        td_error_set(err, "%s", err->message + length);
}

/* What the daemon would log of the finished job is of no interest here. */
enum td_status trial_open(struct trial *trial, const struct recipe *recipe, bool training,
                          struct td_error *err)
{
    log_set_level(LOG_LEVEL_ERROR);
    enum td_status st = build(trial, recipe, training, err);
    log_set_level(LOG_LEVEL_INFO);
    if (st != TD_OK)
        remove_line_number(err);
    return st;
}

void trial_close(struct trial *trial)
{
    network_destroy(trial->network);
    engine_destroy(trial->engine);
    model_destroy(trial->model);
    derived_free(&trial->derived);
    job_destroy(trial->job);
}

static struct batch make_up_batch(const struct pipeline_options *data, struct arena *arena)
{
    size_t size = (size_t)data->batch_size, count = size * shape_size(data->input.shape);
    struct batch batch = {.size = data->batch_size,
                          .global_size = data->batch_size,
                          .input_shape = data->input.shape,
                          .target_shape = target_output_shape(data)};
    float *inputs = arena_alloc(arena, count, sizeof *inputs);
    for (size_t i = 0; inputs && i < count; i++)
        inputs[i] = random_uniform(1, i) - 0.5f;
    batch.inputs = inputs;
    if (target_of(data)->exclusive) {
        batch.labels =
            arena_alloc(arena, size * batch_labels_per_example(&batch), sizeof *batch.labels);
        return batch;
    }
    count = size * shape_size(data->target.shape);
    float *targets = arena_alloc(arena, count, sizeof *targets);
    for (size_t i = 0; targets && i < count; i++)
        targets[i] = 1; /* which suits every kind of target */
    batch.targets = targets;
    return batch;
}

/* The first step also pays for fresh memory, so it does not count. */
enum td_status trial_time_step(struct trial *trial, double patience_seconds, double *step_seconds,
                               struct td_error *err)
{
    struct arena arena = {0};
    struct batch batch = make_up_batch(&trial->job->pipeline, &arena);
    struct step_request request = {.batch = &batch};
    enum td_status st = arena.failed ? td_no_memory(err) : TD_OK;
    if (st == TD_OK) {
        network_train(trial->network, &request);
        double start = monotonic_seconds(), elapsed;
        do {
            request.step++;
            network_train(trial->network, &request);
            elapsed = monotonic_seconds() - start;
        } while (elapsed < patience_seconds);
        *step_seconds = elapsed / (double)request.step;
    }
    arena_free(&arena);
    return st;
}
