/* max_pool and avg_pool, and their global forms, whose one window is the whole image. */
#include "model/layers/common.h"
#include "model/layers/window.h"

static bool takes_maximum(enum layer_type type)
{
    return type == LAYER_MAX_POOL || type == LAYER_GLOBAL_MAX_POOL;
}

static bool is_global(enum layer_type type)
{
    return type == LAYER_GLOBAL_MAX_POOL || type == LAYER_GLOBAL_AVG_POOL;
}

static struct pooling geometry(const struct layer_options *options, struct shape input)
{
    struct pooling p = {.average = !takes_maximum(options->type), .input = input};
    if (is_global(options->type)) {
        p.size = p.stride = (struct extent){input.height, input.width};
        p.output = shape_of_vector(input.channels);
        return p;
    }
    p.size = options->size;
    p.stride = options->stride;
    struct window window = window_on(input, options, p.size);
    p.padding = (struct extent){window.y.padding, window.x.padding};
    p.output = shape_of_image(window.y.outputs, window.x.outputs, input.channels);
    return p;
}

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    if (inputs[0].rank == 1)
        return td_fail(err, TD_BAD_JOB, "pooling needs an image, but its input is a vector of %d",
                       inputs[0].channels);
    if (options->padding == PADDING_EXPLICIT &&
        (options->pad.height >= options->size.height || options->pad.width >= options->size.width))
        return td_fail(err, TD_BAD_JOB,
                       "its padding must be less than its size, or some windows would be empty");
    out->output = geometry(options, inputs[0]).output;
    if (shape_size(out->output) == 0)
        return td_fail(err, TD_BAD_JOB, "a window of %dx%d does not fit its input of %s with %s",
                       options->size.height, options->size.width, shape_format(inputs[0]).text,
                       padding_words(options));
    return TD_OK;
}

static bool keeps_winners(const struct layer *layer)
{
    return takes_maximum(layer->options->type) && layer->inputs[0].wants_gradient;
}

/* A prediction may have one example for all threads. Each then pools the rows that it has just
 * made, and only their results are pooled by one. */
static bool pools_rows_first(const struct layer *layer)
{
    return is_global(layer->options->type) && !layer->training;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    struct pooling *p = layer->state;
    const struct layer_input *input = &layer->inputs[0];
    *p = geometry(layer->options, input->shape);
    needs->ignores_gate = p->rectified =
        keeps_winners(layer) && input->through == ACTIVATION_RELU && !input->accumulate;
    if (keeps_winners(layer))
        needs->saved_bytes = layer->max_batch * shape_size(layer->shape) * sizeof(int32_t);
    if (pools_rows_first(layer))
        needs->forward.shared_bytes =
            sizeof(float) * layer->max_batch * shape_size(input->shape) / input->shape.width;
    needs->fuses_input_gradient = true;
    needs->repeats_cheaply = keeps_winners(layer);
}

struct pooling_call {
    const struct pooling_kernels *kernels;
    struct pooling pooling;
    const float *x;
    float *y;
};

static void forward_rows(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct pooling_call *call = context;
    call->kernels->forward(&call->pooling, call->x, call->y, first, end);
}

static void pool_batch(const struct layer *layer, struct pooling p, const float *x, float *y,
                       int count)
{
    pool_run_ranges(layer->pool, (size_t)count * p.output.height,
                    items_per_task(shape_size(p.input) / p.output.height), forward_rows,
                    &(struct pooling_call){layer->kernels->pooling, p, x, y});
}

static void forward(struct layer *layer, const struct pass *pass)
{
    struct pooling *p = layer->state;
    p->winners = keeps_winners(layer) ? layer->saved : NULL;
    if (!pools_rows_first(layer)) {
        pool_batch(layer, *p, layer->inputs[0].values, pass->output, pass->count);
        return;
    }
    struct pooling rows = *p;
    rows.size.height = rows.stride.height = 1;
    rows.output = shape_of_image(p->input.height, 1, p->input.channels);
    pool_batch(layer, rows, layer->inputs[0].values, pass->shared_scratch, pass->count);
    pool_batch(layer, geometry(layer->options, rows.output), pass->shared_scratch, pass->output,
               pass->count);
}

static void backward_rows(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    const struct pooling *p = layer->state;
    struct gradient_sink sink = input_sink(&layer->inputs[0]);
    sink.through = p->rectified ? ACTIVATION_NONE : sink.through;
    layer->kernels->pooling->backward(p, call->pass->output_gradient, sink, first, end);
}

static void backward(struct layer *layer, const struct pass *pass)
{
    struct shape input = layer->inputs[0].shape;
    layer_run(layer, pass, (size_t)pass->count * input.height, shape_size(input) / input.height,
              backward_rows);
}

static struct layer_reach reach(const struct layer_options *options)
{
    return window_reach(options, options->size);
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    bool maximum = takes_maximum(layer->options->type);
    if (is_global(layer->options->type))
        return onnx_operator(layer, maximum ? "GlobalMaxPool" : "GlobalAveragePool");
    return onnx_slide(layer, maximum ? "MaxPool" : "AveragePool", layer->options->size);
}

DEFINE_LAYER(max_pool, "MaxPool", "size stride padding", describe, reach, write_onnx, plan, forward,
             backward, .state_bytes = sizeof(struct pooling));
DEFINE_LAYER(avg_pool, "AvgPool", "size stride padding", describe, reach, write_onnx, plan, forward,
             backward, .state_bytes = sizeof(struct pooling));
DEFINE_LAYER(global_max_pool, "Max", "", describe, reach_whole_image, write_onnx, plan, forward,
             backward, .state_bytes = sizeof(struct pooling));
DEFINE_LAYER(global_avg_pool, "Mean", "", describe, reach_whole_image, write_onnx, plan, forward,
             backward, .state_bytes = sizeof(struct pooling));
