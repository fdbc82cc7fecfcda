/* Weight and bias gradients are sums over the batch. Each part of the batch gets sums of its own in
 * the shared scratch, and these are then added in order. */
#pragma once

#include "model/kernels/conv/correlation.h"
#include "model/kernels/conv/team.h"

/* A part is [group][taps y][taps x][rows][padded columns], then the biases. */
struct gradient_sums {
    const struct kernels *kernels;
    int groups, rows, taps_y, taps_x, columns, padded;
    struct filter_layout layout; /* of the result: rows are its inputs, columns its outputs */
    int biases;
    ptrdiff_t tap_floats, biases_at, part_floats;
};

/* Where the gradients go, and what the biases' is a sum of. */
struct gradient_targets {
    float *weights;
    float *biases;                /* or NULL */
    const float *output_gradient; /* [pixels, biases] */
    ptrdiff_t pixels;
};

/* For the filter of `c`, in a layer with `biases` output channels. */
struct gradient_sums gradient_sums_of(const struct kernels *kernels, const struct correlation *c,
                                      int biases);
/* As many parts as wanted, a power of two, unless they would take too much memory. */
int gradient_sums_parts(const struct gradient_sums *sums, double wanted);

static inline float *gradient_sums_part(const struct gradient_sums *sums,
                                        const struct conv_team *team, int part)
{
    return team->shared_scratch + part * sums->part_floats;
}

/* Adds to a part's biases, or with `first` starts them. The batch is `total` pieces of any kind,
 * and the pixels taken are in proportion to `pieces`: about those that the caller is about to read.
 */
void gradient_sums_add_biases(const struct gradient_sums *sums, float *part,
                              const struct gradient_targets *targets, struct range pieces,
                              ptrdiff_t total, bool first);
/* Overwrites the targets. */
void gradient_sums_finish(const struct gradient_sums *sums, const struct conv_team *team,
                          const struct gradient_targets *targets, int parts);
