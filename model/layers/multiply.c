/* The product of two inputs of one shape, or of an image and a factor for each of its channels. */
#include "model/layers/channel_sums.h"

/* With factors, each example's pixels are cut into parts, and a task is one of those. */
struct multiply {
    const struct layer_input *image, *factors; /* NULL if the shapes are equal */
    size_t pixels, pixels_per_part, parts;
};

static bool is_factors(struct shape vector, struct shape image)
{
    return shape_equal(vector, shape_of_vector(image.channels));
}

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    if (options->from_count != 2)
        return td_fail(err, TD_BAD_JOB, "it multiplies two inputs, not %d", options->from_count);
    int image = is_factors(inputs[0], inputs[1]) && inputs[1].rank > 1;
    if (!shape_equal(inputs[0], inputs[1]) && !is_factors(inputs[!image], inputs[image]))
        return td_fail(err, TD_BAD_JOB,
                       "cannot multiply %s by %s: the shapes must be equal, or one must be a value "
                       "for each channel of the other",
                       shape_format(inputs[0]).text, shape_format(inputs[1]).text);
    out->output = inputs[image];
    return TD_OK;
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    needs->backward_reads_input = needs->fuses_input_gradient = true;
    if (shape_equal(layer->inputs[0].shape, layer->inputs[1].shape))
        return;
    struct multiply *m = layer->state;
    size_t channels = layer->shape.channels;
    int image = shape_equal(layer->inputs[1].shape, layer->shape);
    *m = (struct multiply){&layer->inputs[image], &layer->inputs[!image],
                           shape_size(layer->shape) / channels,
                           .pixels_per_part = pixels_per_sum(channels)};
    m->parts = (m->pixels + m->pixels_per_part - 1) / m->pixels_per_part;
    needs->works_in_place = needs->sends_in_place = m->image;
    needs->backward.shared_bytes = channel_sums_bytes(layer->max_batch * m->parts, channels);
}

static void forward_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer_input *inputs = call->layer->inputs;
    call->layer->kernels->elementwise->multiply(
        inputs[0].values + first, inputs[1].values + first,
        (struct gradient_sink){.gradient = call->pass->output}, first, 1, end - first);
}

static void backward_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct layer_input *inputs = call->layer->inputs;
    for (int i = 0; i < 2; i++)
        if (inputs[i].gradient)
            call->layer->kernels->elementwise->multiply(
                call->pass->output_gradient + first, inputs[!i].values + first,
                input_sink(&inputs[i]), first, 1, end - first);
}

static void run_part(void *context, int task, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct multiply *m = call->layer->state;
    const struct elementwise_kernels *kernels = call->layer->kernels->elementwise;
    size_t channels = call->layer->shape.channels, example = task / m->parts;
    size_t first = task % m->parts * m->pixels_per_part,
           at = (example * m->pixels + first) * channels;
    size_t pixels = m->pixels - first < m->pixels_per_part ? m->pixels - first : m->pixels_per_part;
    const float *x = m->image->values + at, *factors = m->factors->values + example * channels;
    const float *dy = call->pass->output_gradient;
    if (!dy)
        kernels->multiply(x, factors, (struct gradient_sink){.gradient = call->pass->output}, at,
                          pixels, channels);
    if (dy && m->factors->gradient)
        kernels->sum_products(dy + at, x, channel_sums(call->pass, task, channels), pixels,
                              channels);
    if (dy && m->image->gradient)
        kernels->multiply(dy + at, factors, input_sink(m->image), at, pixels, channels);
}

static void send_to_factors(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct multiply *m = call->layer->state;
    const struct elementwise_kernels *kernels = call->layer->kernels->elementwise;
    size_t channels = call->layer->shape.channels;
    for (size_t example = first; example < end; example++) {
        float *sums = channel_sums(call->pass, example * m->parts, channels);
        for (size_t part = 1; part < m->parts; part++)
            kernels->add(ACTIVATION_NONE, sums, sums + part * channels, sums, channels);
        kernels->send(sums, input_sink(m->factors), example * channels, one_run(channels));
    }
}

static void run(const struct layer *layer, const struct pass *pass, pool_range_task *equal_shapes)
{
    const struct multiply *m = layer->state;
    struct layer_call call = {layer, pass};
    if (m->factors)
        pool_run(layer->pool, pass->count * (int)m->parts, run_part, &call);
    else
        layer_run(layer, pass, output_elements(layer, pass), 1, equal_shapes);
}

static void forward(struct layer *layer, const struct pass *pass)
{
    run(layer, pass, forward_range);
}

static void backward(struct layer *layer, const struct pass *pass)
{
    const struct multiply *m = layer->state;
    run(layer, pass, backward_range);
    if (m->factors && m->factors->gradient)
        layer_run(layer, pass, pass->count, m->parts * layer->shape.channels, send_to_factors);
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    return onnx_operator(layer, "Mul");
}

DEFINE_LAYER(multiply, "Mul", "", describe, reach_one_pixel, write_onnx, plan, forward, backward,
             .state_bytes = sizeof(struct multiply), .joins_inputs = true, .broadcasts = true);
