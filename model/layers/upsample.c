/* Enlarges an image by a whole factor. Pixels are squares whose corners line up, as in PyTorch with
 * align_corners = False, and the edge is repeated outward. */
#include <math.h>

#include "model/layers/common.h"

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    return describe_enlarged(inputs[0], options->factor, inputs[0].channels, out, err);
}

static bool blends(const struct layer_options *options)
{
    return options->interpolation == INTERPOLATION_BILINEAR;
}

static struct layer_reach reach(const struct layer_options *options)
{
    struct extent factor = options->factor, half = {factor.height / 2, factor.width / 2};
    return (struct layer_reach){.up = factor,
                                .border = blends(options) ? half : (struct extent){0}};
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    struct shape input = layer->inputs[0].shape;
    needs->packed_bytes = sizeof(struct between) * (layer->shape.height + layer->shape.width);
    needs->backward.worker_bytes = sizeof(float) * input.width * input.channels;
    needs->fuses_input_gradient = true;
}

static void place_outputs(struct between *places, int inputs, int factor, bool blend)
{
    for (int i = 0; i < inputs * factor; i++) {
        int nearest = i / factor;
        double place = blend ? fmin(fmax((i + 0.5) / factor - 0.5, 0), inputs - 1) : nearest;
        places[i] = (struct between){(int)place, (int)ceil(place), (float)(place - floor(place))};
    }
}

static void prepare(struct layer *layer)
{
    const struct layer_options *options = layer->options;
    struct shape input = layer->inputs[0].shape;
    struct between *rows = layer->packed, *columns = rows + layer->shape.height;
    place_outputs(rows, input.height, options->factor.height, blends(options));
    place_outputs(columns, input.width, options->factor.width, blends(options));
    *(struct upsampling *)layer->state =
        (struct upsampling){input, layer->shape, rows, columns, blends(options)};
}

static void forward_rows(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    const struct upsampling *u = layer->state;
    size_t height = u->output.height, line = shape_size(u->output) / height;
    for (size_t row = first; row < end; row++)
        layer->kernels->upsampling->forward(
            u, layer->inputs[0].values + row / height * shape_size(u->input), (int)(row % height),
            call->pass->output + row * line);
}

static void forward(struct layer *layer, const struct pass *pass)
{
    size_t height = layer->shape.height;
    layer_run(layer, pass, pass->count * height, shape_size(layer->shape) / height, forward_rows);
}

static void backward_rows(void *context, size_t first, size_t end, int worker)
{
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    const struct upsampling *u = layer->state;
    size_t height = u->input.height, line = shape_size(u->input) / height;
    float *dx = pass_scratch(call->pass, worker);
    for (size_t row = first; row < end; row++) {
        layer->kernels->upsampling->backward(
            u, call->pass->output_gradient + row / height * shape_size(u->output),
            (int)(row % height), dx);
        layer->kernels->elementwise->send(dx, input_sink(&layer->inputs[0]), row * line,
                                          one_run(line));
    }
}

static void backward(struct layer *layer, const struct pass *pass)
{
    size_t height = layer->inputs[0].shape.height;
    layer_run(layer, pass, pass->count * height, shape_size(layer->shape) / height, backward_rows);
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    struct onnx_graph *graph = layer->graph;
    struct extent factor = layer->options->factor;
    const char *scales = onnx_node(
        graph, "Cast", NAMES(onnx_integers(graph, INTS(1, 1, factor.height, factor.width))));
    onnx_set_int(graph, "to", ONNX_FLOAT);
    const char *output = onnx_node(graph, "Resize", NAMES(layer->inputs[0], "", scales));
    onnx_set_string(graph, "mode", blends(layer->options) ? "linear" : "nearest");
    return output;
}

DEFINE_LAYER(upsample, "Resize", "factor interpolation", describe, reach, write_onnx, plan, forward,
             backward, .state_bytes = sizeof(struct upsampling), .prepare = prepare);
