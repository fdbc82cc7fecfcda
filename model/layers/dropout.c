/* Whether an element is kept follows from the step's key and its place in the whole batch, so the
 * backward pass draws the mask again, and ranks draw what one process would. */
#include "model/layers/common.h"

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    (void)options, (void)err;
    out->output = inputs[0];
    return TD_OK;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    (void)layer;
    needs->fuses_input_gradient = true;
}

static void apply_mask(const struct layer_call *call, const float *from, struct gradient_sink to,
                       size_t first, size_t end)
{
    const struct layer *layer = call->layer;
    struct dropout_mask mask = {
        .key = call->pass->random_key,
        .first_position = call->pass->first * shape_size(layer->shape),
        .keep_probability = layer->training ? layer->options->keep_probability : 1,
    };
    layer->kernels->elementwise->dropout(&mask, from, to, first, end);
}

static void forward_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    apply_mask(call, call->layer->inputs[0].values,
               (struct gradient_sink){.gradient = call->pass->output}, first, end);
}

static void forward(struct layer *layer, const struct pass *pass)
{
    layer_run(layer, pass, output_elements(layer, pass), 1, forward_range);
}

static void backward_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    apply_mask(call, call->pass->output_gradient, input_sink(&call->layer->inputs[0]), first, end);
}

static void backward(struct layer *layer, const struct pass *pass)
{
    layer_run(layer, pass, output_elements(layer, pass), 1, backward_range);
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    return layer->inputs[0];
}

DEFINE_LAYER(dropout, "Dropout", "keep_probability", describe, reach_one_pixel, write_onnx, plan,
             forward, backward, .random = true, .onnx_form = FORM_FLAT_OR_FIRST);
