#include "session/evaluator.h"

#include <stdlib.h>
#include <string.h>

#include "session/kept_features.h"
#include "session/tiler.h"

/* An example's result does not depend on its batch, so batches are sized by the largest layer's
 * output instead of by the job. Small examples fill the cache. Large ones come in a batch that
 * repays reading the weights, as far as memory is cheap. */
enum { MAX_BATCH = 240, CACHED_BYTES = 1 << 20, REPAYING_BATCH = 16, CHEAP_BYTES = 64 << 20 };

struct evaluator {
    struct pipeline_options options;
    struct collective *ranks;
    struct metrics *metrics, *of_example;
    const struct evaluation_request *request; /* during a run */
    /* One or the other: batches of the model's shape, or whole images. */
    struct network *network;
    struct tiler *tiler;
    struct feature_cache *features; /* of the network, or NULL */
    struct buffer image;            /* the tiler's output */
};

int inference_batch_size(const struct model *model)
{
    const struct topology *topology = model_topology(model);
    size_t widest = shape_size(topology->input);
    for (int i = 0; i < topology->layer_count; i++)
        if (shape_size(topology->layers[i].output) > widest)
            widest = shape_size(topology->layers[i].output);
    size_t cached = CACHED_BYTES / (widest * sizeof(float));
    size_t cheap = CHEAP_BYTES / (widest * sizeof(float));
    if (cached >= REPAYING_BATCH)
        return cached > MAX_BATCH ? MAX_BATCH : (int)cached;
    return cheap < 1 ? 1 : cheap > REPAYING_BATCH ? REPAYING_BATCH : (int)cheap;
}

enum td_status evaluator_create(const struct evaluator_request *request, struct evaluator **out,
                                struct td_error *err)
{
    struct evaluator *evaluator = *out = calloc(1, sizeof *evaluator);
    if (!evaluator)
        return td_no_memory(err);
    *evaluator = (struct evaluator){.options = *request->options, .ranks = request->ranks};
    struct pipeline_options *options = &evaluator->options;
    evaluator->metrics = metrics_create(options, model_options(request->model)->loss);
    evaluator->of_example = metrics_create(options, model_options(request->model)->loss);
    if (!evaluator->metrics || !evaluator->of_example)
        return td_no_memory(err);
    if (options->fit == FIT_CROP && takes_any_size(request->model, options))
        return tiler_create(request->model, request->engine, request->precision, &evaluator->tiler,
                            err);

    struct network_request network = {
        .model = request->model,
        .engine = request->engine,
        .input = options->input.shape,
        .max_batch = inference_batch_size(request->model),
        .precision = request->precision,
        .lender = request->lender,
    };
    options->batch_size = network.max_batch * collective_size(request->ranks);
    return network_create(&network, &evaluator->network, err);
}

void evaluator_destroy(struct evaluator *evaluator)
{
    if (!evaluator)
        return;
    feature_cache_destroy(evaluator->features);
    network_destroy(evaluator->network);
    tiler_destroy(evaluator->tiler);
    buffer_free(&evaluator->image);
    metrics_destroy(evaluator->metrics);
    metrics_destroy(evaluator->of_example);
    free(evaluator);
}

static struct batch example_of(const struct batch *batch, size_t index)
{
    size_t targets = index * shape_size(batch->target_shape);
    size_t labels = shape_is_spatial(batch->target_shape) ? batch_labels_per_example(batch) : 1;
    return (struct batch){
        .size = 1,
        .global_size = 1,
        .input_shape = batch->input_shape,
        .target_shape = batch->target_shape,
        .inputs = batch->inputs + index * shape_size(batch->input_shape),
        .targets = batch->targets ? batch->targets + targets : NULL,
        .labels = batch->labels ? batch->labels + index * labels : NULL,
        .weights = batch->weights ? batch->weights + targets : NULL,
        .levels = batch->levels ? batch->levels + index : NULL,
    };
}

static enum td_status add_outputs(struct evaluator *evaluator, const struct batch *batch,
                                  const float *outputs, struct td_error *err)
{
    metrics_add(evaluator->metrics, batch, outputs);
    const struct evaluation_request *request = evaluator->request;
    struct shape shape = target_outputs_for(&evaluator->options, batch->target_shape);
    for (size_t i = 0; request->visit && i < (size_t)batch->size; i++) {
        struct evaluation own;
        struct scored_example example = {example_of(batch, i), outputs + i * shape_size(shape),
                                         shape, &own};
        metrics_reset(evaluator->of_example);
        metrics_add(evaluator->of_example, &example.batch, example.outputs);
        own = metrics_finish(evaluator->of_example, NULL);
        TD_TRY(request->visit(request->context, &example, err));
    }
    return TD_OK;
}

static enum td_status add_whole_image(struct evaluator *evaluator, const struct batch *batch,
                                      const struct progress *progress, struct td_error *err)
{
    struct shape shape;
    TD_TRY(tiler_plan(evaluator->tiler, batch->input_shape, &shape, err));
    if (!shape_equal(shape, batch->target_shape))
        return td_fail(err, TD_BAD_DATA, "the model turns a %s image into %s, but its target is %s",
                       shape_format(batch->input_shape).text, shape_format(shape).text,
                       shape_format(batch->target_shape).text);
    buffer_clear(&evaluator->image);
    float *output = buffer_extend(&evaluator->image, shape_size(shape) * sizeof *output);
    if (!output)
        return td_no_memory(err);
    struct tiler_image in = {.values = (float *)batch->inputs}, out = {.values = output};
    TD_TRY(tiler_run(evaluator->tiler, &in, &out, progress));
    return add_outputs(evaluator, batch, output, err);
}

/* Progress stays in examples while the tiler reports its tiles. */
struct position {
    const struct progress *progress;
    uint64_t done, total;
};

static bool show_position(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)activity, (void)done, (void)total;
    const struct position *at = context;
    return progress_update(at->progress, "evaluating", at->done, at->total);
}

static enum td_status add_next_batch(struct evaluator *evaluator, struct pipeline *pipeline,
                                     struct position *at, struct td_error *err)
{
    struct batch batch;
    TD_TRY(pipeline_next(pipeline, &batch, err));
    if (!show_position(at, NULL, 0, 0))
        return TD_CANCELLED;
    at->done += (uint64_t)batch.global_size;
    if (batch.size == 0)
        return TD_OK;
    if (evaluator->tiler)
        return add_whole_image(evaluator, &batch, &(struct progress){show_position, at}, err);
    return add_outputs(evaluator, &batch, network_infer_batch(evaluator->network, &batch), err);
}

/* 0 when unknown. */
static uint64_t expected_examples(const struct evaluation_request *request)
{
    int64_t total = source_count_records(request->source->files, request->source->file_count);
    if (request->max_examples > 0 && (total < 0 || total > request->max_examples))
        total = request->max_examples;
    return total < 0 ? 0 : (uint64_t)total;
}

static enum td_status start_pipeline(struct evaluator *evaluator, size_t feature_bytes,
                                     struct pipeline_request *input, struct pipeline **out,
                                     struct td_error *err)
{
    if (feature_bytes > 0 && evaluator->network && !evaluator->features)
        TD_TRY(kept_features_create(evaluator->network, input->options, input->mode, feature_bytes,
                                    &evaluator->features, err));
    input->features = feature_bytes > 0 ? evaluator->features : NULL;
    return pipeline_start(input, out, err);
}

enum td_status evaluator_run(struct evaluator *evaluator, const struct evaluation_request *request,
                             struct evaluation *out, struct td_error *err)
{
    struct collective *ranks = evaluator->ranks;
    evaluator->request = request;
    struct pipeline_request input = {
        .options = &evaluator->options,
        .source = request->source,
        .mode = PIPELINE_EVALUATE,
        .max_examples = request->max_examples,
        .whole_images = evaluator->tiler != NULL,
        .rank = collective_rank(ranks),
        .ranks = collective_size(ranks),
        .quiet = request->quiet,
    };
    struct pipeline *pipeline = NULL;
    enum td_status st = start_pipeline(evaluator, request->feature_bytes, &input, &pipeline, err);
    st = collective_agree(ranks, st, err);
    if (evaluator->tiler)
        tiler_load_variables(evaluator->tiler);
    else
        network_load_variables(evaluator->network);
    metrics_reset(evaluator->metrics);

    struct position at = {request->progress, 0, expected_examples(request)};
    while (st == TD_OK)
        st = collective_agree(ranks, add_next_batch(evaluator, pipeline, &at, err), err);
    if (st == TD_END && (st = metrics_gather(evaluator->metrics, ranks, err)) == TD_OK) {
        *out = metrics_finish(evaluator->metrics, ranks);
        out->skipped_records = pipeline_stats(pipeline).skipped_records;
        st = out->examples
                 ? TD_OK
                 : td_fail(err, TD_BAD_DATA, "%s: no examples to evaluate", request->source->name);
        if (st == TD_OK && out->target->pick && out->main == METRIC_LOSS)
            st = td_fail(err, TD_BAD_DATA, "%s: nothing to evaluate, as every pixel is ignored",
                         request->source->name);
    }
    pipeline_destroy(pipeline);
    evaluator->request = NULL;
    return st;
}
