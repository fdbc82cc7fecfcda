/* y = gamma * (x - mean) / sqrt(variance + epsilon) + beta, with the mean and variance of each
 * pixel's own channels. */
#include <string.h>

#include "model/layers/channel_sums.h"

enum { GAMMA, BETA };

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    (void)options, (void)err;
    describe_per_channel(inputs[0], 2, out);
    return TD_OK;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    size_t channels = layer->shape.channels;
    size_t pixels = layer->max_batch * shape_size(layer->shape) / channels;
    if (layer->learns || layer->inputs[0].wants_gradient) {
        needs->saved_bytes = pixels * sizeof(struct pixel_statistics);
        needs->backward.shared_bytes =
            channel_sums_bytes(pixels / pixels_per_sum(channels) + 1, 2 * channels);
        needs->backward.worker_bytes = 2 * channels * sizeof(float);
    }
    needs->backward_reads_input = needs->fuses_input_gradient = true;
    needs->sends_in_place = layer->inputs;
}

static struct layer_normalization normalization(const struct layer *layer)
{
    return (struct layer_normalization){
        .channels = layer->shape.channels,
        .epsilon = (float)layer->options->epsilon,
        .x = layer->inputs[0].values,
        .gamma = layer->variables[GAMMA].values,
        .beta = layer->variables[BETA].values,
        .statistics = layer->saved,
    };
}

static void forward_pixels(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    struct layer_normalization n = normalization(call->layer);
    call->layer->kernels->normalization->layer_forward(&n, call->pass->output, first, end);
}

static void forward(struct layer *layer, const struct pass *pass)
{
    layer_run(layer, pass, output_pixels(layer, pass), layer->shape.channels, forward_pixels);
}

static void backward_pixels(void *context, size_t first, size_t end, int worker)
{
    const struct layer_call *call = context;
    struct layer_normalization n = normalization(call->layer);
    size_t bytes = 2 * n.channels * sizeof(float);
    float *sums = memset(pass_scratch(call->pass, worker), 0, bytes);
    call->layer->kernels->normalization->layer_backward(
        &n, call->pass->output_gradient, input_sink(&call->layer->inputs[0]), sums, first, end);
    memcpy(channel_sums(call->pass, first / pixels_per_sum(n.channels), 2 * n.channels), sums,
           bytes);
}

static void backward(struct layer *layer, const struct pass *pass)
{
    size_t channels = layer->shape.channels, pixels = output_pixels(layer, pass),
           grain = pixels_per_sum(channels);
    struct layer_call call = {layer, pass};
    pool_run_ranges(layer->pool, pixels, grain, backward_pixels, &call);
    if (layer->learns)
        store_channel_gradients(layer, pass, (pixels + grain - 1) / grain, 2);
}

static const char *mean_of_channels(struct onnx_graph *graph, const char *value)
{
    const char *mean = onnx_node(graph, "ReduceMean", NAMES(value));
    onnx_set_ints(graph, "axes", INTS(-1));
    return mean;
}

/* Our opset has no such operator, but runtimes know it by this sequence of nodes. */
static const char *write_onnx(const struct onnx_layer *layer)
{
    struct onnx_graph *graph = layer->graph;
    const char *x = layer->inputs[0];
    const char *d = onnx_binary(graph, "Sub", x, mean_of_channels(graph, x));
    const char *variance =
        mean_of_channels(graph, onnx_binary(graph, "Pow", d, onnx_float(graph, 2)));
    variance =
        onnx_binary(graph, "Add", variance, onnx_float(graph, (float)layer->options->epsilon));
    const char *z = onnx_binary(graph, "Div", d, onnx_node(graph, "Sqrt", NAMES(variance)));
    z = onnx_binary(graph, "Mul", z, layer->inputs[1 + GAMMA]);
    return onnx_binary(graph, "Add", z, layer->inputs[1 + BETA]);
}

DEFINE_LAYER(layer_norm, "LayerNorm", "epsilon" VARIABLE_KEYS, describe, reach_one_pixel,
             write_onnx, plan, forward, backward, .onnx_form = FORM_CHANNELS_LAST);
