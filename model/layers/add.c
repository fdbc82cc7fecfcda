/* The sum of inputs of one shape. */
#include "model/layers/common.h"

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    for (int i = 1; i < options->from_count; i++)
        if (!shape_equal(inputs[i], inputs[0]))
            return td_fail(err, TD_BAD_JOB, "cannot add inputs of different shapes, %s and %s",
                           shape_format(inputs[0]).text, shape_format(inputs[i]).text);
    out->output = inputs[0];
    return TD_OK;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    needs->fuses_activation = needs->fuses_input_gradient = true;
    needs->sends_in_place = &layer->inputs[layer->input_count - 1]; /* once the others have read */
    needs->works_in_place = layer->input_count == 2 ? layer->inputs : NULL;
}

static void forward_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    const struct elementwise_kernels *kernels = layer->kernels->elementwise;
    const float *sum = layer->inputs[0].values + first;
    float *y = call->pass->output + first;
    if (layer->input_count == 1)
        kernels->activate(call->pass->activation, sum, y, one_run(end - first));
    for (int i = 1; i < layer->input_count; i++, sum = y) {
        enum activation f = i == layer->input_count - 1 ? call->pass->activation : ACTIVATION_NONE;
        kernels->add(f, sum, layer->inputs[i].values + first, y, end - first);
    }
}

static void forward(struct layer *layer, const struct pass *pass)
{
    layer_run(layer, pass, output_elements(layer, pass), 1, forward_range);
}

static void backward_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer *layer = call->layer;
    const float *dy = call->pass->output_gradient;
    for (int i = 0; i < layer->input_count; i++) {
        struct gradient_sink sink = input_sink(&layer->inputs[i]);
        if (sink.gradient && (sink.gradient != dy || sink.through != ACTIVATION_NONE))
            layer->kernels->elementwise->send(dy + first, sink, first, one_run(end - first));
    }
}

static void backward(struct layer *layer, const struct pass *pass)
{
    layer_run(layer, pass, output_elements(layer, pass), 1, backward_range);
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    const char *sum = layer->inputs[0];
    for (int i = 1; i < layer->count; i++)
        sum = onnx_node(layer->graph, "Add", NAMES(sum, layer->inputs[i]));
    return sum;
}

DEFINE_LAYER(add, "AddN", "", describe, reach_one_pixel, write_onnx, plan, forward, backward,
             .joins_inputs = true, .onnx_form = FORM_FLAT_OR_FIRST);
