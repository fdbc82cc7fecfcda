/* conv2d and conv2d_transpose. The second is the first's adjoint, so they differ only in which side
 * of one correlation they are given. Weights are [y, x, large side's channels, small side's].
 * With groups, the third has the channels of one group. */
#include <limits.h>
#include <math.h>

#include "model/kernels/conv/convolution.h"
#include "model/layers/window.h"

enum { WEIGHTS, BIASES };

static int at_least_one(int number)
{
    return number > 1 ? number : 1;
}

/* From the kernel's first cell to its last. */
static struct extent span_of(const struct layer_options *options)
{
    return (struct extent){(options->kernel.height - 1) * at_least_one(options->dilation.height) +
                               1,
                           (options->kernel.width - 1) * at_least_one(options->dilation.width) + 1};
}

static struct correlation shrinking(const struct layer_options *options, struct shape large,
                                    int small_channels)
{
    struct window window = window_on(large, options, span_of(options));
    struct conv_axis y = {large.height,           window.y.outputs,
                          options->kernel.height, options->stride.height,
                          window.y.padding,       at_least_one(options->dilation.height)};
    struct conv_axis x = {large.width,           window.x.outputs,
                          options->kernel.width, options->stride.width,
                          window.x.padding,      at_least_one(options->dilation.width)};
    return correlation_of(y, x, large.channels, small_channels, at_least_one(options->groups));
}

static void describe_variables(const struct layer_options *options, const struct correlation *c,
                               double fan_in, struct layer_description *out)
{
    out->variables[out->variable_count++] = (struct variable_spec){
        KIND_WEIGHTS, {4, {c->y.taps, c->x.taps, c->input_channels, output_pixel(c)}}, fan_in};
    if (options->bias)
        out->variables[out->variable_count++] =
            (struct variable_spec){.kind = KIND_BIASES, .dimensions = {1, {options->filters}}};
    out->multiply_adds = correlation_multiply_adds(c);
    out->filter_stride = options->type == LAYER_CONV2D ? 1 : output_pixel(c);
}

static enum td_status describe_plain(const struct layer_options *options,
                                     const struct shape *inputs, struct layer_description *out,
                                     struct td_error *err)
{
    int groups = at_least_one(options->groups);
    if (inputs[0].channels % groups != 0 || options->filters % groups != 0)
        return td_fail(err, TD_BAD_JOB,
                       "groups = %d must divide both its input's %d channels and its %d filters",
                       groups, inputs[0].channels, options->filters);
    struct correlation c = shrinking(options, inputs[0], options->filters);
    if (c.y.outputs == 0 || c.x.outputs == 0)
        return td_fail(err, TD_BAD_JOB, "a kernel of %dx%d does not fit an input of %s with %s",
                       span_of(options).height, span_of(options).width,
                       shape_format(inputs[0]).text, padding_words(options));
    out->output = shape_of_image(c.y.outputs, c.x.outputs, options->filters);
    describe_variables(options, &c, (double)c.y.taps * c.x.taps * c.input_channels, out);
    return TD_OK;
}

/* Of the sizes that conv2d would map back to `small`, the one that Keras takes, or PyTorch if the
 * padding is a number. */
static int64_t enlarged(int small, int taps, int stride, enum padding padding, int pad)
{
    if (padding == PADDING_EXPLICIT)
        return (int64_t)(small - 1) * stride + taps - 2 * pad;
    return (int64_t)small * stride +
           (padding == PADDING_VALID && taps > stride ? taps - stride : 0);
}

static enum td_status describe_transposed(const struct layer_options *options,
                                          const struct shape *inputs, struct layer_description *out,
                                          struct td_error *err)
{
    struct extent kernel = options->kernel, stride = options->stride;
    int64_t height = enlarged(inputs[0].height, kernel.height, stride.height, options->padding,
                              options->pad.height);
    int64_t width =
        enlarged(inputs[0].width, kernel.width, stride.width, options->padding, options->pad.width);
    if (height < 1 || width < 1)
        return td_fail(err, TD_BAD_JOB, "its padding leaves nothing of an input of %s",
                       shape_format(inputs[0]).text);
    if (height > INT_MAX / 2 || width > INT_MAX / 2)
        return td_fail(err, TD_BAD_JOB, "a stride of %dx%d makes an input of %s too large",
                       stride.height, stride.width, shape_format(inputs[0]).text);
    out->output = shape_of_image((int)height, (int)width, options->filters);
    struct correlation c = shrinking(options, out->output, inputs[0].channels);
    /* An output meets only the taps of its phase. */
    double taps = fmax(1, (double)kernel.height / stride.height) *
                  fmax(1, (double)kernel.width / stride.width);
    describe_variables(options, &c, taps * inputs[0].channels, out);
    return TD_OK;
}

static struct correlation forward_correlation(const struct layer *layer)
{
    struct shape input = layer->inputs[0].shape;
    if (layer->options->type == LAYER_CONV2D)
        return shrinking(layer->options, input, layer->shape.channels);
    struct correlation c = shrinking(layer->options, layer->shape, input.channels);
    return correlation_adjoint(&c);
}

static bool is_2x2(struct extent extent)
{
    return extent.height == 2 && extent.width == 2;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    struct conv_request request = {
        .kernels = layer->kernels,
        .bfloat16 = layer->bfloat16,
        .correlation = forward_correlation(layer),
        .max_batch = layer->max_batch > 0 ? layer->max_batch : 1,
        .threads = layer->pool ? pool_width(layer->pool) : 1,
        .input_gradient = layer->inputs[0].wants_gradient,
        .learns = layer->learns,
    };
    request.pools = layer->max_pool && layer->max_pool->padding != PADDING_EXPLICIT &&
                    is_2x2(layer->max_pool->size) && is_2x2(layer->max_pool->stride) &&
                    conv_can_pool(&request.correlation);
    if (layer->learns && depthwise_can_finish_norm(&request.correlation))
        request.norm = layer->inputs[0].pending;
    bool keeps_winners = request.pools && (request.learns || request.input_gradient);
    struct convolution *conv = layer->state;
    convolution_plan(conv, &request, conv_choose(&request));
    *needs = (struct layer_needs){
        .packed_bytes = conv->packed_bytes,
        .saved_bytes = keeps_winners
                           ? request.max_batch * shape_size(layer->pooled_shape) * sizeof(int32_t)
                           : 0,
        .forward = {conv->forward_shared_bytes, conv->forward_worker_bytes},
        .backward = {conv->backward_shared_bytes, conv->backward_worker_bytes},
        .backward_reads_input = layer->learns,
        .fuses_activation = true,
        .fuses_slopes = true,
        .fuses_input_gradient = true,
        .finishes_norm = request.norm != NULL,
        .absorbs_max_pool = request.pools,
        .packs_weights = !layer->training && conv->packed_bytes > 0,
    };
}

static void prepare(struct layer *layer)
{
    convolution_pack(layer->state, layer->pool, layer->variables[WEIGHTS].values, layer->packed);
}

static struct conv_team team_of(const struct layer *layer, const struct pass *pass)
{
    return (struct conv_team){layer->pool, pass->shared_scratch, pass->worker_scratch,
                              pass->worker_stride_bytes};
}

static struct conv_filter filter_of(const struct layer *layer)
{
    return (struct conv_filter){layer->variables[WEIGHTS].values, layer->packed};
}

static void forward(struct layer *layer, const struct pass *pass)
{
    struct conv_team team = team_of(layer, pass);
    struct conv_store output = {
        .values = pass->output,
        .bias = layer->options->bias ? layer->variables[BIASES].values : NULL,
        .accumulates = pass->accumulates,
        .activation = pass->activation,
        .slopes = pass->slopes,
        .pools = layer->max_pool && !pass->unpooled,
        .winners = layer->saved,
    };
    convolution_forward(layer->state, &team, filter_of(layer), layer->inputs[0].values, pass->count,
                        &output);
}

static void backward(struct layer *layer, const struct pass *pass)
{
    const struct layer_input *input = &layer->inputs[0];
    struct conv_team team = team_of(layer, pass);
    struct conv_backward gradients = {
        .input = input->values,
        .output_gradient = pass->output_gradient,
        .winners = layer->saved,
        .count = pass->count,
        .input_gradient = {.values = input->gradient,
                           .accumulates = input->accumulate,
                           .through = input->through,
                           .gate = input->gate},
        .weight_gradient = layer->variables[WEIGHTS].gradient,
        .bias_gradient = layer->options->bias ? layer->variables[BIASES].gradient : NULL,
    };
    convolution_backward(layer->state, &team, filter_of(layer), &gradients);
}

static struct layer_reach reach(const struct layer_options *options)
{
    struct extent size = span_of(options);
    if (options->type == LAYER_CONV2D)
        return window_reach(options, size);
    return (struct layer_reach){.up = options->stride, .border = {size.height - 1, size.width - 1}};
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    if (layer->options->type == LAYER_CONV2D)
        return onnx_slide(layer, "Conv", span_of(layer->options));
    return onnx_conv_transpose(layer);
}

#define KEYS "filters kernel stride padding bias" VARIABLE_KEYS
DEFINE_LAYER(conv2d, "Conv2D", KEYS " groups dilation", describe_plain, reach, write_onnx, plan,
             forward, backward, .state_bytes = sizeof(struct convolution), .accumulates = true,
             .prepare = prepare);
DEFINE_LAYER(conv2d_transpose, "Conv2DBackpropInput", KEYS, describe_transposed, reach, write_onnx,
             plan, forward, backward, .state_bytes = sizeof(struct convolution),
             .accumulates = true, .prepare = prepare);
