/* Spreads each pixel's channels over a square of factor x factor pixels, in PyTorch's order:
 * channel (c * factor + y) * factor + x becomes channel c at row y and column x of the square. */
#include "model/layers/common.h"

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    struct extent factor = options->factor;
    int cells = factor.height * factor.width;
    if (factor.height != factor.width)
        return td_fail(err, TD_BAD_JOB, "its factor must be one number, not %dx%d", factor.height,
                       factor.width);
    if (inputs[0].channels % cells != 0)
        return td_fail(err, TD_BAD_JOB,
                       "a factor of %d needs a multiple of %d channels, but its input is %s",
                       factor.width, cells, shape_format(inputs[0]).text);
    return describe_enlarged(inputs[0], factor, inputs[0].channels / cells, out, err);
}

static struct layer_reach reach(const struct layer_options *options)
{
    return (struct layer_reach){.up = options->factor};
}

/* A row of the input, and the rows of the output that it becomes, have this many values. */
static size_t line_of(const struct layer *layer)
{
    return shape_size(layer->shape) / layer->inputs[0].shape.height;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    needs->backward.worker_bytes = line_of(layer) * sizeof(float);
    needs->fuses_input_gradient = true;
}

static void shuffle_line(const struct layer *layer, const float *from, float *to, bool back)
{
    const size_t factor = layer->options->factor.width, cells = factor * factor;
    const size_t channels = layer->shape.channels, width = layer->inputs[0].shape.width;
    for (size_t cell = 0; cell < cells; cell++) {
        size_t small = cell, large = (cell / factor * width * factor + cell % factor) * channels;
        for (size_t x = 0; x < width; x++, large += factor * channels)
            for (size_t c = 0; c < channels; c++, small += cells)
                to[back ? small : large + c] = from[back ? large + c : small];
    }
}

static void forward_rows(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    size_t line = line_of(call->layer);
    for (size_t at = first * line; at < end * line; at += line)
        shuffle_line(call->layer, call->layer->inputs[0].values + at, call->pass->output + at,
                     false);
}

static void forward(struct layer *layer, const struct pass *pass)
{
    layer_run(layer, pass, output_elements(layer, pass) / line_of(layer), line_of(layer),
              forward_rows);
}

static void backward_rows(void *context, size_t first, size_t end, int worker)
{
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    size_t line = line_of(layer);
    float *dx = pass_scratch(call->pass, worker);
    for (size_t at = first * line; at < end * line; at += line) {
        shuffle_line(layer, call->pass->output_gradient + at, dx, true);
        layer->kernels->elementwise->send(dx, input_sink(&layer->inputs[0]), at, one_run(line));
    }
}

static void backward(struct layer *layer, const struct pass *pass)
{
    layer_run(layer, pass, output_elements(layer, pass) / line_of(layer), line_of(layer),
              backward_rows);
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    const char *output = onnx_operator(layer, "DepthToSpace");
    onnx_set_int(layer->graph, "blocksize", layer->options->factor.width);
    onnx_set_string(layer->graph, "mode", "CRD");
    return output;
}

DEFINE_LAYER(pixel_shuffle, "DepthToSpace", "factor", describe, reach, write_onnx, plan, forward,
             backward);
