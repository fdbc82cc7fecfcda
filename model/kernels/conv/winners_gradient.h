/* The weight gradient of a plain correlation of stride 1, through a 2x2 max-pool.
 *
 * In each channel only one cell of a window gets a gradient, and behind a ReLU often none does. So
 * an output channel's gradient is a short list of terms: a number times the patch of the input
 * under a winner. Vectors run along the patch; each is called a spot. */
#pragma once

#include "model/kernels/conv/band.h"
#include "model/kernels/conv/gradient_sums.h"

/* What comes back through the pool. Both are [count, height / 2, width / 2, output channels]. */
struct pooled_gradient {
    const float *values;
    const int32_t *winners;
    int count;
};

/* A task is a part of the batch, some slices of the input channels and some output channels. */
struct winners_gradient_plan {
    const struct kernels *kernels;
    struct correlation correlation;
    struct band_layout band; /* of windows, and one slice of the input channels */
    struct gradient_sums sums;
    int slices;
    ptrdiff_t list_capacity;
    size_t shared_bytes, worker_bytes;
    size_t staged_at, lines_at, terms_at, spots_at, targets_at; /* in worker scratch */
};

/* The input channels that are taken at a time: few, so that many pixels fit the first-level cache,
 * but enough to keep the multipliers busy. */
static inline int winners_slice_channels(const struct kernels *kernels, const struct correlation *c)
{
    ptrdiff_t vectors = divide_up(c->input_channels, kernels->width);
    ptrdiff_t most = larger(1, MOST_SPOTS / ((ptrdiff_t)c->y.taps * c->x.taps));
    return divide_up(vectors, divide_up(vectors, most)) * kernels->width;
}

struct winners_gradient_plan winners_gradient_plan_of(const struct kernels *kernels,
                                                      const struct correlation *c, int max_batch);
void winners_gradient_run(const struct winners_gradient_plan *plan, const struct conv_team *team,
                          const float *input, const struct pooled_gradient *gradient,
                          const struct gradient_targets *targets);
