#include "trainctl/predict/inference.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/format.h"
#include "pipeline/levels.h"
#include "session/evaluator.h"
#include "session/tiler.h"

struct inference {
    const struct trained *trained;
    struct engine *engine;
    enum precision precision;
    struct shape output; /* for an input of the model's own shape */
    struct tiler *tiler; /* NULL unless the model takes any size */
    double files_done;

    struct network *network; /* made for the first batch */
    int max_batch, waiting;
    struct item **batch; /* [max_batch] */
    float *inputs;       /* [max_batch, input shape] */
};

enum td_status inference_create(const struct trained *trained, struct engine *engine,
                                enum precision precision, struct inference **out,
                                struct td_error *err)
{
    const struct pipeline_options *options = &trained->options;
    struct inference *inference = *out = calloc(1, sizeof *inference);
    if (!inference)
        return td_no_memory(err);
    inference->trained = trained;
    inference->engine = engine;
    inference->precision = precision;
    inference->output = target_output_shape(options);
    size_t max_batch = (size_t)(inference->max_batch = inference_batch_size(trained->model));
    inference->batch = (struct item **)calloc(max_batch, sizeof *inference->batch);
    inference->inputs = calloc(max_batch, shape_size(options->input.shape) * sizeof(float));
    if (!inference->batch || !inference->inputs)
        return td_no_memory(err);
    return takes_any_size(trained->model, options)
               ? tiler_create(trained->model, engine, precision, &inference->tiler, err)
               : TD_OK;
}

void inference_destroy(struct inference *inference)
{
    if (!inference)
        return;
    network_destroy(inference->network);
    tiler_destroy(inference->tiler);
    free((void *)inference->batch);
    free(inference->inputs);
    free(inference);
}

enum sample_type result_type(const struct trained *trained, enum sample_type input)
{
    const struct pipeline_options *options = &trained->options;
    const struct tensor_options *target = &options->target;
    if (options->target_is_input)
        return input;
    if (target->found.known && sample_type_info(target->found.type).maximum == 0)
        return target->found.type == SAMPLE_FLOAT64 ? SAMPLE_FLOAT64 : SAMPLE_FLOAT32;
    if (target->raw_type != options->input.raw_type)
        return target->raw_type;
    bool deeper = target->full_scale > UINT8_MAX && target->full_scale != options->input.full_scale;
    return input == SAMPLE_UINT8 && deeper ? SAMPLE_UINT16 : input;
}

/* From the model's output to the item's result. Pictures keep their type; the rest are floats. */
static void choose_scaling(const struct trained *trained, const struct item *item,
                           struct scaling *out)
{
    const struct pipeline_options *options = &trained->options;
    enum sample_type type = result_type(trained, item->samples.type);
    bool stored_as_floats = !item->output && !options->target_is_input &&
                            options->target.raw_type == options->input.raw_type;
    if (options->classes)
        *out = (struct scaling){.period = 1, .gain = {1}};
    else
        levels_scaling(out, &options->target, stored_as_floats ? SAMPLE_FLOAT32 : type,
                       levels_of_target(options, item->levels));
    if (!item->output || format_of_name(item->output) == FORMAT_WAV)
        out->type = SAMPLE_FLOAT32;
}

/* Whether the result is a class for each pixel, and not the outputs. */
static bool is_picked(const struct trained *trained, const struct item *item)
{
    return item->output && target_of(&trained->options)->pick;
}

static enum td_status allocate_result(const struct trained *trained, struct item *item,
                                      enum sample_type type, struct shape shape,
                                      struct td_error *err)
{
    shape.channels = is_picked(trained, item) ? 1 : shape.channels;
    item->result = (struct samples){type, shape, NULL};
    item->result.data = malloc(samples_size_bytes(&item->result));
    return item->result.data ? TD_OK : td_no_memory(err);
}

static void drop_input(struct item *item)
{
    free(item->samples.data);
    item->samples.data = NULL;
}

static enum td_status run_batch(struct inference *inference, struct td_error *err)
{
    const struct trained *trained = inference->trained;
    int count = inference->waiting;
    if (count == 0)
        return TD_OK;
    inference->waiting = 0;
    if (!inference->network) {
        struct network_request request = {
            trained->model, inference->engine, trained->options.input.shape,
            .max_batch = inference->max_batch, .precision = inference->precision};
        TD_TRY(network_create(&request, &inference->network, err));
        network_load_variables(inference->network);
    }
    const float *outputs = network_infer(inference->network, inference->inputs, count);
    size_t size = shape_size(inference->output);
    for (int i = 0; i < count; i++, outputs += size) {
        struct item *item = inference->batch[i];
        struct scaling scaling;
        choose_scaling(trained, item, &scaling);
        TD_TRY(allocate_result(trained, item, scaling.type, inference->output, err));
        if (is_picked(trained, item))
            target_of(&trained->options)
                ->pick(outputs, trained->options.classes, shape_size(item->result.shape),
                       item->result.data);
        else
            scaling_undo(&scaling, outputs, size, item->result.data);
    }
    return TD_OK;
}

static enum td_status add_to_batch(struct inference *inference, struct item *item,
                                   struct td_error *err)
{
    size_t size = shape_size(item->samples.shape);
    struct scaling scaling;
    levels_scaling(&scaling, &inference->trained->options.input, item->samples.type, item->levels);
    scaling_apply(&scaling, item->samples.data, size,
                  inference->inputs + (size_t)inference->waiting * size);
    inference->batch[inference->waiting++] = item;
    return inference->waiting == inference->max_batch ? run_batch(inference, err) : TD_OK;
}

/* The stretch of the progress that one picture's tiles cover. */
struct stretch {
    const struct progress *progress;
    double from, to; /* in files */
};

static bool show_stretch(void *context, const char *activity, uint64_t done, uint64_t total)
{
    const struct stretch *stretch = context;
    double files = stretch->from + (stretch->to - stretch->from) * (double)done / (double)total;
    return progress_update(stretch->progress, activity, (uint64_t)(files * PROGRESS_PER_FILE), 0);
}

static enum td_status run_tiles(struct inference *inference, struct item *item,
                                struct stretch *stretch, struct td_error *err)
{
    struct shape shape;
    item_conclude(item, tiler_plan(inference->tiler, item->samples.shape, &shape, &item->error));
    if (item->status != TD_OK)
        return TD_OK;
    struct scaling in, out;
    levels_scaling(&in, &inference->trained->options.input, item->samples.type, item->levels);
    choose_scaling(inference->trained, item, &out);
    TD_TRY(allocate_result(inference->trained, item, out.type, shape, err));
    return tiler_run(inference->tiler, &(struct tiler_image){item->samples.data, &in, NULL},
                     &(struct tiler_image){item->result.data, &out,
                                           target_of(&inference->trained->options)->pick},
                     &(struct progress){show_stretch, stretch});
}

enum td_status inference_run(struct inference *inference, struct item *items, int count,
                             const struct progress *progress, struct td_error *err)
{
    for (struct item *item = items; item < items + count; item++) {
        struct stretch stretch = {progress, inference->files_done, item->files_done};
        inference->files_done = item->files_done;
        if (!show_stretch(&stretch, "", 0, 1))
            return TD_CANCELLED;
        if (item->status != TD_OK || item->kept)
            continue;
        if (shape_equal(item->samples.shape, inference->trained->options.input.shape))
            TD_TRY(add_to_batch(inference, item, err));
        else
            TD_TRY(run_tiles(inference, item, &stretch, err));
        drop_input(item);
    }
    return run_batch(inference, err);
}
