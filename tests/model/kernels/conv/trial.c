#include "tests/model/kernels/conv/trial.h"

#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "model/layers/window.h"

enum { GUARD_FLOATS = LINE_FLOATS, GUARD_BYTE = 0xff }; /* a NaN, which spoils whatever reads it */

static struct tensor tensor_create(size_t count)
{
    size_t bytes = round_up(count + 2 * GUARD_FLOATS, LINE_FLOATS) * sizeof(float);
    float *memory = aligned_alloc(LINE_FLOATS * sizeof(float), bytes);
    if (!memory)
        abort();
    memset(memory, GUARD_BYTE, bytes);
    return (struct tensor){memory + GUARD_FLOATS, count};
}

static struct tensor tensor_random(size_t count, uint64_t key, float deviation)
{
    struct tensor tensor = tensor_create(count);
    for (size_t i = 0; i < count; i++)
        tensor.values[i] = deviation * sqrtf(12) * (random_uniform(key, i) - 0.5f);
    return tensor;
}

/* To eight significant bits, ties to even. */
static void tensor_round(struct tensor tensor)
{
    for (size_t i = 0; i < tensor.count; i++) {
        int exponent;
        float fraction = frexpf(tensor.values[i], &exponent);
        tensor.values[i] = ldexpf(rintf(fraction * 256), exponent - 8);
    }
}

static void tensor_destroy(struct tensor tensor)
{
    unsigned char guard[GUARD_FLOATS * sizeof(float)];
    memset(guard, GUARD_BYTE, sizeof guard);
    const void *before = tensor.values - GUARD_FLOATS, *after = tensor.values + tensor.count;
    if (memcmp(before, guard, sizeof guard) != 0 || memcmp(after, guard, sizeof guard) != 0)
        cr_assert_fail("a guard around %zu floats has changed", tensor.count);
    free(tensor.values - GUARD_FLOATS);
}

static void add_term(struct trial *t, enum result result, size_t at, double term)
{
    t->expected[result][at] += term;
    t->scale[result][at] += term * term;
}

/* All products that join two pixels through one tap. */
static void join(struct trial *t, size_t large_pixel, size_t small_pixel, size_t tap)
{
    size_t large_channels = t->shape.channels, small_channels = t->shape.small_channels;
    size_t large_group = t->plain.input_channels, small_group = t->plain.output_channels;
    for (size_t i = 0; i < large_channels; i++) {
        size_t first = i / large_group * small_group;
        for (size_t j = first; j < first + small_group; j++) {
            size_t large = large_pixel * large_channels + i,
                   small = small_pixel * small_channels + j;
            size_t in = t->shape.transposed ? small : large,
                   out = t->shape.transposed ? large : small;
            size_t at = (tap * large_group + i % large_group) * small_channels + j;
            double x = t->input.values[in], w = t->weights.values[at];
            double g = t->output_gradient.values[out];
            add_term(t, OUTPUT, out, x * w);
            add_term(t, INPUT_GRADIENT, in, g * w);
            add_term(t, WEIGHT_GRADIENT, at, x * g);
        }
    }
}

static void sum_products(struct trial *t)
{
    struct conv_axis y = t->plain.y, x = t->plain.x;
    for (int pixel = 0; pixel < t->shape.batch * y.outputs * x.outputs; pixel++) {
        int image = pixel / x.outputs / y.outputs;
        for (int tap = 0; tap < y.taps * x.taps; tap++) {
            int row =
                pixel / x.outputs % y.outputs * y.stride + tap / x.taps * y.dilation - y.padding;
            int column = pixel % x.outputs * x.stride + tap % x.taps * x.dilation - x.padding;
            if (row >= 0 && row < y.inputs && column >= 0 && column < x.inputs)
                join(t, (image * y.inputs + row) * x.inputs + column, pixel, tap);
        }
    }
}

static double activate(enum activation activation, double x)
{
    double sigmoid = 1 / (1 + exp(-x)), ramp = fmin(1, fmax(0, x / 6 + 0.5));
    const double values[ACTIVATION_COUNT] = {x,
                                             fmax(x, 0),
                                             fmax(x, 0.2 * x),
                                             sigmoid,
                                             tanh(x),
                                             x * erfc(-x / sqrt(2)) / 2,
                                             x * sigmoid,
                                             x * ramp,
                                             ramp,
                                             fmin(6, fmax(0, x))};
    return values[activation];
}

/* `y` is the output, or the slope that was kept. */
static double derivative(enum activation activation, double y)
{
    const double values[ACTIVATION_COUNT] = {
        1, y > 0, y > 0 ? 1 : 0.2,        y * (1 - y),   1 - y * y, y,
        y, y,     (y > 0 && y < 1) / 6.0, y > 0 && y < 6};
    return values[activation];
}

/* A hard swish's slope jumps at two places, where either side's is right. */
static void expect_slope(struct trial *t, size_t at, double x)
{
    const double step = 1e-6;
    enum activation f = t->shape.activation;
    t->expected[SLOPES][at] = (activate(f, x + step) - activate(f, x - step)) / (2 * step);
    t->scale[SLOPES][at] = t->scale[OUTPUT][at];
    if (f == ACTIVATION_HARD_SWISH && fabs(fabs(x) - 3) < 1e-3)
        t->expected[SLOPES][at] = INFINITY;
}

static size_t window_cell(const struct trial *t, size_t pooled, int cell)
{
    size_t channels = t->forward.output_channels, width = t->forward.x.outputs;
    size_t window = pooled / channels, y = window / (width / 2), x = window % (width / 2);
    return ((2 * y + cell / 2) * width + 2 * x + cell % 2) * channels + pooled % channels;
}

static int32_t winner_at(struct tensor winners, size_t at)
{
    int32_t winner;
    memcpy(&winner, &winners.values[at], sizeof winner);
    return winner;
}

/* A third of the gradients are zero, as behind a ReLU. */
static void make_up_winners(struct trial *t)
{
    memset(t->output_gradient.values, 0, t->output_gradient.count * sizeof(float));
    for (size_t i = 0; i < t->winners.count; i++) {
        int32_t winner = (int32_t)random_below(random_bits(t->shape.seed, 7), i, WINDOW_CELLS);
        memcpy(&t->winners.values[i], &winner, sizeof winner);
        if (random_below(random_bits(t->shape.seed, 8), i, 3) == 0)
            t->pooled_gradient.values[i] = 0;
        t->output_gradient.values[window_cell(t, i, winner)] = t->pooled_gradient.values[i];
    }
}

static void compute_expected(struct trial *t)
{
    sum_products(t);
    for (size_t i = 0; i < t->output_gradient.count; i++) {
        if (t->shape.bias)
            add_term(t, OUTPUT, i, t->biases.values[i % t->biases.count]);
        if (t->results[SLOPES].count > 0)
            expect_slope(t, i, t->expected[OUTPUT][i]);
        t->expected[OUTPUT][i] = activate(t->shape.activation, t->expected[OUTPUT][i]);
        add_term(t, BIAS_GRADIENT, i % t->biases.count, t->output_gradient.values[i]);
    }
    for (size_t i = 0; i < t->input.count; i++) {
        if (t->shape.accumulate)
            add_term(t, INPUT_GRADIENT, i, t->old_input_gradient.values[i]);
        t->expected[INPUT_GRADIENT][i] *= derivative(t->shape.through, t->input.values[i]);
    }
    for (size_t i = 0; i < t->results[POOLED].count; i++) {
        t->expected[POOLED][i] = -INFINITY;
        for (int cell = 0; cell < WINDOW_CELLS; cell++) {
            size_t at = window_cell(t, i, cell);
            t->expected[POOLED][i] = fmax(t->expected[POOLED][i], t->expected[OUTPUT][at]);
            t->scale[POOLED][i] = fmax(t->scale[POOLED][i], t->scale[OUTPUT][at]);
        }
    }
    for (int r = 0; r < RESULT_COUNT; r++)
        for (size_t i = 0; i < t->results[r].count; i++)
            t->scale[r][i] = sqrt(t->scale[r][i]);
}

static struct conv_axis axis_of(int large, int taps, int stride, int dilation, enum padding padding,
                                int margin)
{
    dilation = larger(1, dilation);
    struct window_axis window =
        window_axis(large + 2 * margin, (taps - 1) * dilation + 1, stride, padding);
    return (struct conv_axis){large,  window.outputs,          taps,
                              stride, window.padding + margin, dilation};
}

void trial_create(struct trial *t, const struct trial_shape *s)
{
    *t = (struct trial){.shape = *s};
    t->plain = correlation_of(axis_of(s->height, s->kernel.height, s->stride.height,
                                      s->dilation.height, s->padding, s->margin.height),
                              axis_of(s->width, s->kernel.width, s->stride.width, s->dilation.width,
                                      s->padding, s->margin.width),
                              s->channels, s->small_channels, larger(1, s->groups));
    t->forward = s->transposed ? correlation_adjoint(&t->plain) : t->plain;
    const struct correlation *c = &t->forward;
    size_t taps = (size_t)c->y.taps * c->x.taps;
    size_t outputs = (size_t)s->batch * c->y.outputs * c->x.outputs * output_pixel(c);
    const size_t counts[RESULT_COUNT] = {
        [OUTPUT] = outputs,
        [SLOPES] = activation_keeps_slopes(s->activation) ? outputs : 0,
        [POOLED] = s->pools ? outputs / WINDOW_CELLS : 0,
        [INPUT_GRADIENT] = (size_t)s->batch * c->y.inputs * c->x.inputs * input_pixel(c),
        [WEIGHT_GRADIENT] = taps * t->plain.input_channels * s->small_channels,
        [BIAS_GRADIENT] = output_pixel(c),
    };
    t->input = tensor_random(counts[INPUT_GRADIENT], random_bits(s->seed, 1), 0.5f);
    t->weights = tensor_random(counts[WEIGHT_GRADIENT], random_bits(s->seed, 2),
                               2 / sqrtf(taps * c->input_channels));
    t->biases = tensor_random(counts[BIAS_GRADIENT], random_bits(s->seed, 3), 1);
    t->output_gradient = tensor_random(counts[OUTPUT], random_bits(s->seed, 4), 1);
    t->old_input_gradient = tensor_random(counts[INPUT_GRADIENT], random_bits(s->seed, 5), 1);
    t->pooled_gradient = tensor_random(counts[POOLED], random_bits(s->seed, 6), 1);
    t->winners = tensor_create(counts[POOLED]);
    t->found_winners = tensor_create(counts[POOLED]);
    if (s->rounded) {
        tensor_round(t->input);
        tensor_round(t->weights);
        tensor_round(t->output_gradient);
        tensor_round(t->pooled_gradient);
    }
    if (s->pools)
        make_up_winners(t);
    for (int r = 0; r < RESULT_COUNT; r++) {
        t->results[r] = tensor_create(counts[r]);
        t->expected[r] = calloc(counts[r] + 1, sizeof(double));
        t->scale[r] = calloc(counts[r] + 1, sizeof(double));
        if (!t->expected[r] || !t->scale[r])
            abort();
    }
    compute_expected(t);
}

void trial_destroy(struct trial *t)
{
    tensor_destroy(t->input);
    tensor_destroy(t->weights);
    tensor_destroy(t->biases);
    tensor_destroy(t->output_gradient);
    tensor_destroy(t->old_input_gradient);
    tensor_destroy(t->pooled_gradient);
    tensor_destroy(t->winners);
    tensor_destroy(t->found_winners);
    for (int r = 0; r < RESULT_COUNT; r++) {
        tensor_destroy(t->results[r]);
        free(t->expected[r]);
        free(t->scale[r]);
    }
}

struct conv_request trial_request(const struct trial *t, const struct kernels *kernels)
{
    return (struct conv_request){
        .kernels = kernels,
        .bfloat16 = t->bfloat16,
        .correlation = t->forward,
        .max_batch = larger(t->shape.batch, t->shape.max_batch),
        .input_gradient = !t->shape.first_layer,
        .learns = !t->shape.frozen,
        .pools = t->shape.pools,
    };
}

static void run_forward(struct trial *t, const struct convolution *conv, struct pool *pool,
                        const float *packed)
{
    struct tensor shared = tensor_create(conv->forward_shared_bytes / sizeof(float));
    struct tensor scratch =
        tensor_create(conv->forward_worker_bytes / sizeof(float) * pool_threads(pool));
    struct conv_team team = {pool, shared.values, (char *)scratch.values,
                             conv->forward_worker_bytes};
    struct conv_store output = {.values = t->results[OUTPUT].values,
                                .bias = t->shape.bias ? t->biases.values : NULL,
                                .activation = t->shape.activation,
                                .slopes = t->results[SLOPES].count > 0 ? t->results[SLOPES].values
                                                                       : NULL};
    convolution_forward(conv, &team, (struct conv_filter){t->weights.values, packed},
                        t->input.values, t->shape.batch, &output);
    if (t->shape.pools) {
        output.values = t->results[POOLED].values;
        output.pools = true;
        output.winners = (int32_t *)t->found_winners.values;
        convolution_forward(conv, &team, (struct conv_filter){t->weights.values, packed},
                            t->input.values, t->shape.batch, &output);
    }
    tensor_destroy(scratch);
    tensor_destroy(shared);
}

static void run_backward(struct trial *t, const struct convolution *conv, struct pool *pool,
                         const float *packed)
{
    struct tensor shared = tensor_create(conv->backward_shared_bytes / sizeof(float));
    struct tensor scratch =
        tensor_create(conv->backward_worker_bytes / sizeof(float) * pool_threads(pool));
    struct conv_team team = {pool, shared.values, (char *)scratch.values,
                             conv->backward_worker_bytes};
    if (t->shape.accumulate)
        memcpy(t->results[INPUT_GRADIENT].values, t->old_input_gradient.values,
               t->input.count * sizeof(float));
    struct conv_backward pass = {
        .input = t->input.values,
        .output_gradient = (t->shape.pools ? t->pooled_gradient : t->output_gradient).values,
        .winners = (const int32_t *)t->winners.values,
        .count = t->shape.batch,
        .input_gradient = {.values = t->results[INPUT_GRADIENT].values,
                           .accumulates = t->shape.accumulate,
                           .through = t->shape.through,
                           .gate = t->input.values},
        .weight_gradient = t->results[WEIGHT_GRADIENT].values,
        .bias_gradient = t->shape.bias ? t->results[BIAS_GRADIENT].values : NULL,
    };
    convolution_backward(conv, &team, (struct conv_filter){t->weights.values, packed}, &pass);
    tensor_destroy(scratch);
    tensor_destroy(shared);
}

void trial_run(struct trial *t, const struct kernels *kernels, struct conv_choice choice,
               struct pool *pool)
{
    for (int r = 0; r < RESULT_COUNT; r++)
        memset(t->results[r].values, GUARD_BYTE, t->results[r].count * sizeof(float));
    struct conv_request request = trial_request(t, kernels);
    request.threads = pool_threads(pool);
    struct convolution conv;
    convolution_plan(&conv, &request, choice);
    struct tensor packed = tensor_create(conv.packed_bytes / sizeof(float));
    convolution_pack(&conv, pool, t->weights.values, packed.values);
    run_forward(t, &conv, pool, packed.values);
    run_backward(t, &conv, pool, packed.values);
    tensor_destroy(packed);
}

static bool is_computed(const struct trial_shape *s, enum result result)
{
    const bool computed[RESULT_COUNT] = {
        true, true, s->pools, !s->first_layer, !s->frozen, !s->frozen && s->bias};
    return computed[result];
}

/* The largest error, in units of the largest scale. NaN if any result is. */
static double relative_error(const struct trial *t, enum result result)
{
    double error = 0, scale = 0;
    for (size_t i = 0; i < t->results[result].count; i++) {
        if (result == SLOPES && isinf(t->expected[result][i]))
            continue;
        double difference = fabs(t->results[result].values[i] - t->expected[result][i]);
        if (result == POOLED) { /* the cell named as the winner must have that value too */
            int32_t winner = winner_at(t->found_winners, i);
            if (winner < 0 || winner >= WINDOW_CELLS)
                return NAN;
            double named = t->expected[OUTPUT][window_cell(t, i, winner)];
            difference += fabs(named - t->expected[POOLED][i]);
        }
        error = difference > error || isnan(difference) ? difference : error;
        scale = fmax(scale, t->scale[result][i]);
    }
    return error / fmax(scale, 0.5); /* sigmoid(0) is rounded, however small the terms */
}

void trial_check(struct trial *t, const struct kernels *kernels, struct conv_choice choice,
                 struct pool *pool)
{
    static const char *const names[RESULT_COUNT] = {
        "output", "slope", "pooled output", "input gradient", "weight gradient", "bias gradient"};
    const struct trial_shape *s = &t->shape;
    trial_run(t, kernels, choice, pool);
    for (int r = 0; r < RESULT_COUNT; r++) {
        enum conv_algorithm algorithm = r <= POOLED ? choice.forward : choice.backward;
        bool winograd = algorithm == CONV_WINOGRAD || algorithm == CONV_WINOGRAD_LARGE;
        bool rounds = r <= POOLED ? choice.bfloat16.forward : choice.bfloat16.backward;
        double tolerance = !winograd || r == BIAS_GRADIENT ? 1e-5 : rounds ? 0.1 : 3e-5;
        double error = is_computed(s, r) ? relative_error(t, r) : 0;
        if (!(error <= tolerance))
            cr_assert_fail("%s, algorithms %d %d %d, seed %d: the %s is off by %g for %d of "
                           "%dx%dx%d %s %d channels, kernel %dx%d, stride %dx%d, padding %d",
                           t->bfloat16 ? t->bfloat16->name : kernels->name, choice.forward,
                           choice.backward, choice.gradient_of_adjoint, (int)s->seed, names[r],
                           error, s->batch, s->height, s->width, s->channels,
                           s->transposed ? "from" : "to", s->small_channels, s->kernel.height,
                           s->kernel.width, s->stride.height, s->stride.width, s->padding);
    }
}
