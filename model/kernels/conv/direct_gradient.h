/* The weight gradient of any plain correlation: its staged input (band.h), transposed, times the
 * gradient of its output. */
#pragma once

#include "model/kernels/conv/band.h"
#include "model/kernels/conv/gradient_sums.h"

/* A task is a part of the batch, a group, a slice of its inputs and one of its outputs; for
 * many threads, also a share of the taps. */
struct direct_gradient_plan {
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* or NULL */
    struct correlation correlation;
    struct band_layout band; /* of one slice of the input channels */
    struct gradient_sums sums;
    int slice_channels, input_slices;
    size_t shared_bytes, worker_bytes;
    size_t staged_at, lines_at, taps_at, targets_at, cells_at, panel_at; /* in worker scratch */
};

struct direct_gradient_plan direct_gradient_plan_of(const struct kernels *kernels,
                                                    const struct bfloat16_kernels *bfloat16,
                                                    const struct correlation *c, int biases,
                                                    int max_batch);
/* `input` and `output_gradient` are the correlation's, which need not be the layer's. */
void direct_gradient_run(const struct direct_gradient_plan *plan, const struct conv_team *team,
                         const float *input, const float *output_gradient, int count,
                         const struct gradient_targets *targets);
