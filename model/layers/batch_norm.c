/* y = gamma * (x - mean) / sqrt(variance + epsilon) + beta for each channel, as TensorFlow's
 * FusedBatchNorm. A layer that learns uses the statistics of the whole batch, over all ranks,
 * unless it is told to use the stored ones, as any other does. */
#include <math.h>
#include <string.h>

#include "model/layers/common.h"

enum { GAMMA, BETA, MOVING_MEAN, MOVING_VARIANCE };
enum { SHORTEST_ROW = 128, WIDEST_VECTOR = 16, ELEMENTS_PER_SUM = 16384, FEWEST_ROWS_PER_SUM = 16 };

struct batch_norm {
    size_t channels, period, elements_per_sum;
    struct pending_norm pending;
    /* In `packed`. */
    double *totals;                         /* [2, channels]: the two sums of sum_channels */
    double *inverse_deviation;              /* [channels] */
    float *center, *scale, *offset, *slope; /* [period] */
};

static enum td_status describe(const struct layer_options *options, const struct shape *inputs,
                               struct layer_description *out, struct td_error *err)
{
    (void)options, (void)err;
    describe_per_channel(inputs[0], 4, out);
    return TD_OK;
}

static bool measures(const struct layer *layer)
{
    return layer->learns && layer->options->statistics == STATISTICS_BATCH;
}

/* Working slopes out again from x is faster than moving them through memory. */
static bool finds_slopes(const struct layer *layer)
{
    return layer->learns && activation_keeps_slopes(layer->options->activation);
}

static void plan(struct layer *layer, struct layer_needs *needs)
{
    struct batch_norm *b = layer->state;
    b->period = b->channels = layer->shape.channels;
    if (b->channels < SHORTEST_ROW)
        while (b->period < SHORTEST_ROW || b->period % WIDEST_VECTOR != 0)
            b->period += b->channels;
    size_t rows = ELEMENTS_PER_SUM / b->period;
    b->elements_per_sum = (rows > FEWEST_ROWS_PER_SUM ? rows : FEWEST_ROWS_PER_SUM) * b->period;

    needs->packed_bytes = 4 * b->period * sizeof(float) + 3 * b->channels * sizeof(double);
    if (layer->learns) {
        size_t sums = layer->max_batch * shape_size(layer->shape) / b->elements_per_sum + 1;
        needs->forward.shared_bytes = sums * 2 * b->channels * sizeof(float);
        needs->forward.worker_bytes = 2 * b->period * sizeof(float);
        needs->backward = needs->forward;
    }
    needs->pending = layer->learns ? &b->pending : NULL;
    needs->repeats_cheaply = true;
    needs->works_in_place = needs->sends_in_place = layer->inputs;
    needs->undoes_activation = finds_slopes(layer);
    needs->backward_reads_input = needs->fuses_activation = needs->fuses_input_gradient = true;
}

static void prepare(struct layer *layer)
{
    struct batch_norm *b = layer->state;
    b->center = layer->packed;
    b->scale = b->center + b->period;
    b->offset = b->scale + b->period;
    b->slope = b->offset + b->period;
    b->totals = (void *)(b->slope + b->period);
    b->inverse_deviation = b->totals + 2 * b->channels;
}

/* Fills a row of coefficients from its first pixel. */
static void repeat(const struct batch_norm *b, float *row)
{
    for (size_t i = b->channels; i < b->period; i += b->channels)
        memcpy(row + i, row, b->channels * sizeof *row);
}

static struct normalization normalization(const struct layer *layer)
{
    const struct batch_norm *b = layer->state;
    return (struct normalization){
        b->period, layer->inputs[0].values, b->center, b->scale, b->offset, b->slope};
}

static void sum_range(void *context, size_t first, size_t end, int worker)
{
    const struct layer_call *call = context;
    const struct batch_norm *b = call->layer->state;
    const struct kernels *kernels = call->layer->kernels;
    struct normalization n = normalization(call->layer);
    float *rows = memset(pass_scratch(call->pass, worker), 0, 2 * b->period * sizeof *rows);
    float *g = call->pass->output_gradient;
    if (g && finds_slopes(call->layer))
        kernels->normalization->sum_through(&n, call->layer->options->activation, g, rows,
                                            rows + b->period, first, end);
    else
        kernels->normalization->sum(&n, g, rows, rows + b->period, first, end);

    float *sums =
        (float *)call->pass->shared_scratch + first / b->elements_per_sum * 2 * b->channels;
    for (int half = 0; half < 2; half++, rows += b->period, sums += b->channels) {
        for (size_t i = b->channels; i < b->period; i += b->channels)
            kernels->elementwise->add(ACTIVATION_NONE, rows, rows + i, rows, b->channels);
        memcpy(sums, rows, b->channels * sizeof *sums);
    }
}

/* With d = x - center, sets `totals` to this rank's sums of d and d * d in the forward pass, and of
 * dy and dy * d in the backward pass. */
static void sum_channels(const struct layer *layer, const struct pass *pass)
{
    const struct batch_norm *b = layer->state;
    size_t elements = output_elements(layer, pass);
    struct layer_call call = {layer, pass};
    pool_run_ranges(layer->pool, elements, b->elements_per_sum, sum_range, &call);
    size_t parts = (elements + b->elements_per_sum - 1) / b->elements_per_sum;
    layer->kernels->elementwise->total(pass->shared_scratch, b->totals, parts, 2 * b->channels);
}

static double pixels(const struct layer *layer, int examples)
{
    return (double)examples * layer->shape.height * layer->shape.width;
}

static void set_statistics(const struct layer *layer, size_t channel, double mean, double variance)
{
    const struct batch_norm *b = layer->state;
    b->center[channel] = (float)mean;
    b->inverse_deviation[channel] = 1 / sqrt(variance + layer->options->epsilon);
}

/* Sums are taken around a pixel from the middle of the first example, which keeps them accurate in
 * floats however far the mean is from zero. They are moved to zero as doubles. */
static void measure_batch(const struct layer *layer, const struct pass *pass)
{
    const struct batch_norm *b = layer->state;
    double *sums = b->totals, *squares = b->totals + b->channels;
    size_t middle = (size_t)(layer->shape.height / 2) * layer->shape.width + layer->shape.width / 2;
    for (size_t c = 0; c < b->channels; c++)
        b->center[c] = pass->count > 0 ? layer->inputs[0].values[middle * b->channels + c] : 0;
    repeat(b, b->center);
    sum_channels(layer, pass);
    for (size_t c = 0; c < b->channels; c++) {
        double shift = pixels(layer, pass->count) * b->center[c];
        squares[c] += (2 * sums[c] + shift) * b->center[c];
        sums[c] += shift;
    }
    collective_sum(pass->ranks, b->totals, 2 * b->channels);

    double n = pixels(layer, pass->global_count), rate = 1 - layer->options->decay;
    float *moving_mean = layer->variables[MOVING_MEAN].values;
    float *moving_variance = layer->variables[MOVING_VARIANCE].values;
    for (size_t c = 0; c < b->channels; c++) {
        double mean = sums[c] / n, variance = squares[c] / n - mean * mean;
        variance = variance < 0 ? 0 : variance;
        set_statistics(layer, c, mean, variance);
        double unbiased = n > 1 ? variance * n / (n - 1) : variance;
        moving_mean[c] += (float)(rate * (mean - moving_mean[c]));
        moving_variance[c] += (float)(rate * (unbiased - moving_variance[c]));
    }
}

static void run_rows(const struct layer *layer, const struct pass *pass, pool_range_task *task)
{
    const struct batch_norm *b = layer->state;
    struct layer_call call = {layer, pass};
    pool_run_ranges(layer->pool, output_elements(layer, pass),
                    items_per_task(b->period) * b->period, task, &call);
}

static void forward_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    struct normalization n = normalization(call->layer);
    call->layer->kernels->normalization->forward(&n, call->pass->activation, call->pass->output,
                                                 first, end);
}

static void forward(struct layer *layer, const struct pass *pass)
{
    struct batch_norm *b = layer->state;
    const struct layer_variable *v = layer->variables;
    if (measures(layer) && !pass->repeats)
        measure_batch(layer, pass);
    for (size_t c = 0; c < b->channels; c++) {
        if (!measures(layer))
            set_statistics(layer, c, v[MOVING_MEAN].values[c], v[MOVING_VARIANCE].values[c]);
        b->scale[c] = (float)(v[GAMMA].values[c] * b->inverse_deviation[c]);
        b->offset[c] = v[BETA].values[c];
    }
    repeat(b, b->center);
    repeat(b, b->scale);
    repeat(b, b->offset);
    b->pending = (struct pending_norm){normalization(layer), layer->options->activation, b->totals};
    if (pass->output)
        run_rows(layer, pass, forward_range);
}

static void backward_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    struct normalization n = normalization(call->layer);
    call->layer->kernels->normalization->backward(&n, call->pass->output_gradient,
                                                  input_sink(&call->layer->inputs[0]), first, end);
}

/* dx = scale * (dy - mean(dy) - d * mean(dy * d) / (variance + epsilon)). The means are what the
 * batch's statistics add, so they are zero with stored ones. */
static void backward(struct layer *layer, const struct pass *pass)
{
    const struct batch_norm *b = layer->state;
    const double *sums = b->totals, *products = b->totals + b->channels;
    if (layer->learns) {
        if (!layer->left_pending || pass->count == 0)
            sum_channels(layer, pass);
        for (size_t c = 0; c < b->channels; c++) {
            layer->variables[GAMMA].gradient[c] = (float)(products[c] * b->inverse_deviation[c]);
            layer->variables[BETA].gradient[c] = (float)sums[c];
        }
    }
    if (!layer->inputs[0].gradient)
        return;
    if (measures(layer))
        collective_sum(pass->ranks, b->totals, 2 * b->channels);
    else
        memset(b->totals, 0, 2 * b->channels * sizeof *b->totals);
    double n = pixels(layer, pass->global_count);
    for (size_t c = 0; c < b->channels; c++) {
        double inverse_variance = b->inverse_deviation[c] * b->inverse_deviation[c];
        b->offset[c] = (float)(-b->scale[c] * sums[c] / n);
        b->slope[c] = (float)(-b->scale[c] * products[c] / n * inverse_variance);
    }
    repeat(b, b->offset);
    repeat(b, b->slope);
    run_rows(layer, pass, backward_range);
}

static struct affine affine(const struct layer *layer, int channel)
{
    const struct layer_variable *v = layer->variables;
    double factor = v[GAMMA].values[channel] /
                    sqrt(v[MOVING_VARIANCE].values[channel] + layer->options->epsilon);
    return (struct affine){factor,
                           v[BETA].values[channel] - factor * v[MOVING_MEAN].values[channel]};
}

static const char *write_onnx(const struct onnx_layer *layer)
{
    const char *output = onnx_operator(layer, "BatchNormalization");
    onnx_set_float(layer->graph, "epsilon", (float)layer->options->epsilon);
    return output;
}

DEFINE_LAYER(batch_norm, "FusedBatchNormV3", "decay epsilon statistics" VARIABLE_KEYS, describe,
             reach_one_pixel, write_onnx, plan, forward, backward,
             .state_bytes = sizeof(struct batch_norm), .joins_ranks = true,
             .onnx_form = FORM_FLAT_OR_FIRST, .affine = affine, .prepare = prepare);
