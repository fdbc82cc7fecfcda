/* The channels of its inputs, side by side. */
#include <limits.h>

#include "model/layers/common.h"

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    out->output = inputs[0];
    for (int i = 1; i < options->from_count; i++) {
        if (inputs[i].height != inputs[0].height || inputs[i].width != inputs[0].width)
            return td_fail(err, TD_BAD_JOB,
                           "cannot join inputs of different heights or widths, %s and %s",
                           shape_format(inputs[0]).text, shape_format(inputs[i]).text);
        if (inputs[i].channels > INT_MAX - out->output.channels)
            return td_fail(err, TD_BAD_JOB, "its inputs have more than %d channels", INT_MAX);
        out->output.channels += inputs[i].channels;
        if (inputs[i].rank > 1)
            out->output.rank = 3;
    }
    return TD_OK;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    (void)layer;
    needs->fuses_activation = needs->fuses_input_gradient = true;
}

static void run_pixels(const struct layer *layer, const struct pass *pass, pool_range_task *task)
{
    layer_run(layer, pass, output_pixels(layer, pass), layer->shape.channels, task);
}

static void forward_pixels(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    size_t total = layer->shape.channels;
    float *y = call->pass->output + first * total;
    for (int i = 0; i < layer->input_count; i++) {
        size_t own = layer->inputs[i].shape.channels;
        layer->kernels->elementwise->activate(call->pass->activation,
                                              layer->inputs[i].values + first * own, y,
                                              (struct strided){end - first, own, own, total});
        y += own;
    }
}

static void forward(struct layer *layer, const struct pass *pass)
{
    run_pixels(layer, pass, forward_pixels);
}

static void backward_pixels(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    size_t total = layer->shape.channels;
    const float *dy = call->pass->output_gradient + first * total;
    for (int i = 0; i < layer->input_count; i++) {
        size_t own = layer->inputs[i].shape.channels;
        if (layer->inputs[i].gradient)
            layer->kernels->elementwise->send(dy, input_sink(&layer->inputs[i]), first * own,
                                              (struct strided){end - first, own, total, own});
        dy += own;
    }
}

static void backward(struct layer *layer, const struct pass *pass)
{
    run_pixels(layer, pass, backward_pixels);
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    const char *output = onnx_operator(layer, "Concat");
    onnx_set_int(layer->graph, "axis", 1);
    return output;
}

DEFINE_LAYER(concat, "ConcatV2", "", describe, reach_one_pixel, write_onnx, plan, forward, backward,
             .joins_inputs = true, .onnx_form = FORM_FLAT_OR_FIRST);
