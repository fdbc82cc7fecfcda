/* Costs are rough counts of cycles per example, on a core that starts two vector multiply-adds in
 * each. */
#include "model/kernels/conv/choice.h"

#include <math.h>

#include "model/kernels/conv/depthwise.h"
#include "model/kernels/conv/direct.h"
#include "model/kernels/conv/squares.h"
#include "model/kernels/conv/winograd_large.h"

#define FMA_CYCLES 0.5
#define LOADING_FMA_CYCLES 0.7 /* one that needs a load of its own */
#define LANE_SUM_CYCLES 4.0
#define TRANSFORM_CYCLES 4.0 /* per vector of a Winograd transform */

/* Per vector of a transformed filter or its gradient, by whether the cache holds them all. */
#define FILTER_CYCLES 8.0
#define LARGE_FILTER_CYCLES 24.0
#define LARGE_FILTER_FLOATS 1e6

/* A weight gradient copies the tensor that its vectors run along. Where each value then serves only
 * one tap, copying the narrower one saves this much. */
#define NARROW_PANEL_SAVING 0.9

static bool is_pointwise(const struct correlation *c)
{
    return c->y.taps == 1 && c->x.taps == 1;
}

static double vectors(const struct kernels *kernels, ptrdiff_t floats)
{
    return divide_up(floats, kernels->width);
}

/* For one term of `columns` sums. */
static double term_cycles(const struct kernels *kernels, int columns)
{
    return columns <= kernels->width ? LOADING_FMA_CYCLES : FMA_CYCLES * vectors(kernels, columns);
}

static double direct_cycles(const struct kernels *kernels, const struct correlation *c)
{
    return correlation_multiply_adds(c) / c->output_channels *
           term_cycles(kernels, c->output_channels);
}

static double thin_cycles(const struct kernels *kernels, const struct correlation *c)
{
    if (!direct_can_be_thin(c))
        return INFINITY;
    ptrdiff_t run = (ptrdiff_t)phase_grid_of(&c->x, c->transposed).reach * c->input_channels;
    double sums = (double)c->y.outputs * c->x.outputs * output_pixel(c);
    return correlation_multiply_adds(c) / run * vectors(kernels, run) * LOADING_FMA_CYCLES +
           sums * LANE_SUM_CYCLES;
}

static bool has_large_filter(const struct correlation *c)
{
    return (double)WINOGRAD_POINTS * c->input_channels * c->output_channels > LARGE_FILTER_FLOATS;
}

static double winograd_points(const struct correlation *c)
{
    return (double)WINOGRAD_POINTS * count_squares(c, 1);
}

/* One product of `rows` by `columns` at every point, and the transform of what is `columns` wide.
 */
static double winograd_product_cycles(const struct kernels *kernels, const struct correlation *c,
                                      int rows, int columns, double filters_per_example)
{
    double filter = WINOGRAD_POINTS * (has_large_filter(c) ? LARGE_FILTER_CYCLES : FILTER_CYCLES) *
                    rows * vectors(kernels, columns);
    return winograd_points(c) * (rows * term_cycles(kernels, columns) +
                                 TRANSFORM_CYCLES * vectors(kernels, c->output_channels)) +
           filter * filters_per_example;
}

static double winograd_cycles(const struct kernels *kernels, const struct correlation *c,
                              bool output, bool gradient, double filters_per_example)
{
    if (!winograd_applies(c))
        return INFINITY;
    int inputs = c->input_channels, outputs = c->output_channels;
    double cycles = winograd_points(c) * TRANSFORM_CYCLES * vectors(kernels, inputs);
    if (output)
        cycles += winograd_product_cycles(kernels, c, inputs, outputs, filters_per_example);
    if (gradient)
        cycles += winograd_product_cycles(kernels, c, outputs, inputs, filters_per_example);
    return cycles;
}

/* The better of the two direct algorithms. */
static enum conv_algorithm choose_direct(const struct kernels *kernels, const struct correlation *c,
                                         double *cycles)
{
    double wide = direct_cycles(kernels, c), thin = thin_cycles(kernels, c);
    *cycles = fmin(wide, thin);
    return thin < wide ? CONV_THIN : CONV_DIRECT;
}

/* The two give the same outputs, so this choice may always look at the batch. Storing the filter's
 * transform pays once there are about as many squares as channels. */
static enum conv_algorithm choose_winograd(const struct correlation *c, bool learns, int batch)
{
    return has_large_filter(c) && count_squares(c, batch) < c->input_channels &&
                   winograd_large_applies(c, learns)
               ? CONV_WINOGRAD_LARGE
               : CONV_WINOGRAD;
}

bool conv_can_pool(const struct correlation *c)
{
    return correlation_is_dense(c) && c->y.padding < c->y.taps && c->x.padding < c->x.taps &&
           c->y.stride == 1 && c->x.stride == 1 && c->y.outputs % 2 == 0 && c->x.outputs % 2 == 0 &&
           c->filter.output == 1 && c->filter.column == c->input_channels * c->filter.input;
}

struct conv_choice conv_choose(const struct conv_request *request)
{
    const struct kernels *kernels = request->kernels;
    const struct correlation *c = &request->correlation;
    if (depthwise_applies(c))
        return (struct conv_choice){.forward = CONV_DEPTHWISE, .backward = CONV_DEPTHWISE};
    struct correlation adjoint = correlation_adjoint(c);
    /* A layer that does not learn transforms its filter once, so its choice ignores the batch. */
    double filters = request->learns ? 1.0 / request->max_batch : 1.0 / 32;
    struct conv_choice choice = {.backward = CONV_WINNERS};

    double forward, backward;
    choice.forward = choose_direct(kernels, c, &forward);
    if (winograd_cycles(kernels, c, true, false, filters) < forward)
        choice.forward = choose_winograd(c, false, request->max_batch);
    if (request->pools)
        return choice;

    choice.backward = choose_direct(kernels, &adjoint, &backward);
    double plain = c->transposed ? INFINITY : direct_cycles(kernels, c);
    double exchanged = adjoint.transposed ? INFINITY : direct_cycles(kernels, &adjoint);
    if (is_pointwise(c) && c->output_channels >= 2 * c->input_channels)
        exchanged *= NARROW_PANEL_SAVING;
    choice.gradient_of_adjoint = exchanged < plain;
    double both =
        (request->input_gradient ? backward : 0) + (request->learns ? fmin(plain, exchanged) : 0);
    if (winograd_cycles(kernels, &adjoint, request->input_gradient, request->learns, filters) <
        both)
        choice.backward = choose_winograd(&adjoint, request->learns, request->max_batch);
    return choice;
}
