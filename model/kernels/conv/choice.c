/* Costs are rough counts of cycles per example, on a core that starts two vector multiply-adds in
 * each. */
#include "model/kernels/conv/choice.h"

#include <math.h>

#include "model/kernels/bfloat16.h"
#include "model/kernels/conv/depthwise.h"
#include "model/kernels/conv/direct.h"
#include "model/kernels/conv/squares.h"
#include "model/kernels/conv/winograd_large.h"

#define FMA_CYCLES 0.5
#define LOADING_FMA_CYCLES 0.7 /* one that needs a load of its own */
#define LANE_SUM_CYCLES 4.0
#define TRANSFORM_CYCLES 4.0 /* per vector of a Winograd transform */

#define ROUNDING_CYCLES 1.0 /* per vector of floats that is put into pairs */
/* Per pixel, where its last channel has no partner. */
#define COLOUR_PIXEL_CYCLES 0.4
#define ODD_PIXEL_CYCLES 2.0

/* A product through a pool's winners, behind a ReLU: of a direct one's time, and per vector of the
 * input. */
#define WINNERS_SHARE 0.17
#define WINNERS_CYCLES 30.0
#define UNPOOLING_CYCLES 6.0 /* per vector before the pool */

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

/* The kernels that one candidate would multiply with. */
struct arithmetic {
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* or NULL */
};

/* For one float or word of the depth, in a row of `columns` sums. */
static double word_cycles(struct arithmetic a, int columns)
{
    double row = vectors(a.kernels, columns);
    return a.bfloat16 ? fmax(a.bfloat16->tile_cycles, a.bfloat16->word_cycles * row)
                      : fmax(LOADING_FMA_CYCLES, FMA_CYCLES * row);
}

static double rounding_cycles(struct arithmetic a, double pixels, int channels)
{
    return a.bfloat16 ? ROUNDING_CYCLES * pixels * vectors(a.kernels, channels) : 0;
}

static double input_pixels(const struct correlation *c)
{
    return (double)c->y.inputs * c->x.inputs * c->groups;
}

static double output_pixels(const struct correlation *c)
{
    return (double)c->y.outputs * c->x.outputs * c->groups;
}

/* Of putting the input's channels into pairs. */
static double staging_cycles(struct arithmetic a, const struct correlation *c)
{
    if (input_pixel(c) == 3)
        return COLOUR_PIXEL_CYCLES * input_pixels(c);
    return rounding_cycles(a, input_pixels(c), c->input_channels) +
           (c->input_channels % 2) * ODD_PIXEL_CYCLES * input_pixels(c);
}

static double direct_cycles(struct arithmetic a, const struct correlation *c)
{
    double terms = correlation_multiply_adds(c) / c->output_channels;
    if (!a.bfloat16)
        return terms * word_cycles(a, c->output_channels);
    double words =
        terms / output_pixels(c) / c->input_channels * count_words(a.bfloat16, c->input_channels);
    words = ceil(words / a.bfloat16->depth_step) * a.bfloat16->depth_step;
    return output_pixels(c) * (words * word_cycles(a, c->output_channels) +
                               a.bfloat16->store_cycles * vectors(a.kernels, c->output_channels)) +
           staging_cycles(a, c);
}

/* Of a weight gradient. In bfloat16 its words are pairs of images. */
static double direct_gradient_cycles(struct arithmetic a, const struct correlation *c, int batch)
{
    if (c->transposed)
        return INFINITY;
    if (!a.bfloat16)
        return direct_cycles(a, c);
    double rows =
        round_up((ptrdiff_t)c->y.taps * c->x.taps * c->input_channels, a.bfloat16->depth_step);
    double words = output_pixels(c) * count_words(a.bfloat16, batch) / batch;
    return rows * words * word_cycles(a, c->output_channels) +
           rounding_cycles(a, input_pixels(c), c->input_channels) / 2 +
           rounding_cycles(a, output_pixels(c), c->output_channels) / 2;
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
static double winograd_product_cycles(struct arithmetic a, const struct correlation *c, int rows,
                                      int columns, double filters_per_example)
{
    double filter = WINOGRAD_POINTS * (has_large_filter(c) ? LARGE_FILTER_CYCLES : FILTER_CYCLES) *
                    rows * vectors(a.kernels, columns);
    return winograd_points(c) * (count_words(a.bfloat16, rows) * word_cycles(a, columns) +
                                 TRANSFORM_CYCLES * vectors(a.kernels, c->output_channels)) +
           rounding_cycles(a, winograd_points(c), columns) + filter * filters_per_example;
}

static double winograd_cycles(struct arithmetic a, const struct correlation *c, bool output,
                              bool gradient, double filters_per_example)
{
    if (!winograd_applies(c) || !factor_kernels(a.kernels, a.bfloat16)->winograd_multiply)
        return INFINITY;
    int inputs = c->input_channels, outputs = c->output_channels;
    double cycles = winograd_points(c) * TRANSFORM_CYCLES * vectors(a.kernels, inputs);
    if (output)
        cycles += winograd_product_cycles(a, c, inputs, outputs, filters_per_example);
    if (gradient)
        cycles += winograd_product_cycles(a, c, outputs, inputs, filters_per_example);
    return cycles;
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

struct candidate {
    double cycles;
    enum conv_algorithm algorithm;
    bool bfloat16, of_adjoint;
};

static struct candidate faster(struct candidate first, struct candidate second)
{
    return second.cycles < first.cycles ? second : first;
}

static struct arithmetic arithmetic_of(const struct conv_request *request, bool bfloat16)
{
    return (struct arithmetic){request->kernels, bfloat16 ? request->bfloat16 : NULL};
}

static struct candidate best_direct(const struct conv_request *request, const struct correlation *c)
{
    struct candidate best = {thin_cycles(request->kernels, c), .algorithm = CONV_THIN};
    for (int rounds = request->bfloat16 != NULL; rounds >= 0; rounds--)
        best = faster((struct candidate){direct_cycles(arithmetic_of(request, rounds), c),
                                         CONV_DIRECT, .bfloat16 = rounds},
                      best);
    return best;
}

static struct candidate best_direct_gradient(const struct conv_request *request,
                                             const struct correlation *adjoint)
{
    const struct correlation *c = &request->correlation;
    bool narrows = is_pointwise(c) && c->output_channels >= 2 * c->input_channels;
    struct candidate best = {.cycles = INFINITY};
    for (int rounds = 0; rounds <= (request->bfloat16 != NULL); rounds++) {
        struct arithmetic a = arithmetic_of(request, rounds);
        double plain = direct_gradient_cycles(a, c, request->max_batch);
        double exchanged = direct_gradient_cycles(a, adjoint, request->max_batch) *
                           (narrows ? NARROW_PANEL_SAVING : 1);
        best = faster(best, (struct candidate){fmin(plain, exchanged), CONV_DIRECT, rounds,
                                               exchanged < plain});
    }
    return best;
}

static struct candidate best_winograd(const struct conv_request *request,
                                      const struct correlation *c, bool output, bool gradient)
{
    /* A layer that does not learn transforms its filter once, so its choice ignores the batch. */
    double filters = request->learns ? 1.0 / request->max_batch : 1.0 / 32;
    struct candidate best = {.cycles = INFINITY};
    for (int rounds = 0; rounds <= (request->bfloat16 != NULL); rounds++) {
        double cycles =
            winograd_cycles(arithmetic_of(request, rounds), c, output, gradient, filters);
        best = faster(best, (struct candidate){cycles, .bfloat16 = rounds});
    }
    if (best.cycles < INFINITY)
        best.algorithm = choose_winograd(c, gradient, request->max_batch);
    return best;
}

/* Only bfloat16 is quick enough to make up for multiplying the zeros too. */
static bool takes_winners(const struct conv_request *request, struct candidate unpooled)
{
    const struct correlation *c = &request->correlation;
    double pass = WINNERS_SHARE * direct_cycles(arithmetic_of(request, false), c) +
                  WINNERS_CYCLES * input_pixels(c) * c->input_channels / request->kernels->width;
    double unpooling =
        UNPOOLING_CYCLES * output_pixels(c) * vectors(request->kernels, c->output_channels);
    return !request->bfloat16 ||
           (request->input_gradient + request->learns) * pass <= unpooled.cycles + unpooling;
}

struct conv_choice conv_choose(const struct conv_request *request)
{
    const struct correlation *c = &request->correlation;
    if (depthwise_applies(c))
        return (struct conv_choice){.forward = CONV_DEPTHWISE, .backward = CONV_DEPTHWISE};
    struct candidate forward =
        faster(best_direct(request, c), best_winograd(request, c, true, false));
    struct correlation adjoint = correlation_adjoint(c);
    struct candidate backward = best_direct(request, &adjoint);
    struct candidate gradient = best_direct_gradient(request, &adjoint);
    backward.cycles =
        (request->input_gradient ? backward.cycles : 0) + (request->learns ? gradient.cycles : 0);
    backward = faster(backward,
                      best_winograd(request, &adjoint, request->input_gradient, request->learns));
    if (request->pools && takes_winners(request, backward))
        return (struct conv_choice){forward.algorithm, CONV_WINNERS,
                                    .bfloat16.forward = forward.bfloat16};
    return (struct conv_choice){forward.algorithm,
                                backward.algorithm,
                                gradient.of_adjoint,
                                {forward.bfloat16, backward.bfloat16, gradient.bfloat16}};
}
