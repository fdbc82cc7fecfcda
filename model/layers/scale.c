/* y = gamma * x, with a trained factor for each channel. */
#include "model/layers/channel_sums.h"

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    (void)options, (void)err;
    describe_per_channel(inputs[0], 1, out);
    return TD_OK;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    size_t channels = layer->shape.channels;
    size_t pixels = layer->max_batch * shape_size(layer->shape) / channels;
    if (layer->learns)
        needs->backward.shared_bytes =
            channel_sums_bytes(pixels / pixels_per_sum(channels) + 1, channels);
    needs->backward_reads_input = layer->learns;
    needs->fuses_input_gradient = true;
    needs->sends_in_place = layer->inputs;
}

static void apply(const struct layer *layer, const float *from, struct gradient_sink to,
                  size_t first, size_t end)
{
    size_t channels = layer->shape.channels, at = first * channels;
    layer->kernels->elementwise->multiply(from + at, layer->variables[0].values, to, at,
                                          end - first, channels);
}

static void forward_pixels(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    apply(call->layer, call->layer->inputs[0].values,
          (struct gradient_sink){.gradient = call->pass->output}, first, end);
}

static void forward(struct layer *layer, const struct pass *pass)
{
    layer_run(layer, pass, output_pixels(layer, pass), layer->shape.channels, forward_pixels);
}

static void backward_pixels(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    const float *dy = call->pass->output_gradient;
    size_t channels = layer->shape.channels, at = first * channels;
    if (layer->learns)
        layer->kernels->elementwise->sum_products(
            dy + at, layer->inputs[0].values + at,
            channel_sums(call->pass, first / pixels_per_sum(channels), channels), end - first,
            channels);
    if (layer->inputs[0].gradient)
        apply(layer, dy, input_sink(&layer->inputs[0]), first, end);
}

static void backward(struct layer *layer, const struct pass *pass)
{
    size_t pixels = output_pixels(layer, pass), grain = pixels_per_sum(layer->shape.channels);
    struct layer_call call = {layer, pass};
    pool_run_ranges(layer->pool, pixels, grain, backward_pixels, &call);
    if (layer->learns)
        store_channel_gradients(layer, pass, (pixels + grain - 1) / grain, 1);
}

static struct affine affine(const struct layer *layer, int channel)
{
    return (struct affine){layer->variables[0].values[channel], 0};
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    struct onnx_graph *graph = layer->graph;
    const char *gamma =
        onnx_binary(graph, "Unsqueeze", layer->inputs[1], onnx_integers(graph, INTS(1, 2)));
    return onnx_binary(graph, "Mul", layer->inputs[0], gamma);
}

DEFINE_LAYER(scale, "Mul", VARIABLE_KEYS, describe, reach_one_pixel, write_onnx, plan, forward,
             backward, .affine = affine);
