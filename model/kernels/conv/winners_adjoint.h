/* The input gradient of a plain correlation of stride 1, through a 2x2 max-pool.
 *
 * Each cell before the pool adds to the patch under it, for just the channels in which it won and
 * got a gradient (winners_gradient.h). A task owns a region of one image. It takes every cell that
 * reaches the region, and drops what falls outside. */
#pragma once

#include "model/kernels/conv/winners_gradient.h"

struct winners_adjoint_plan {
    const struct kernels *kernels;
    struct correlation correlation; /* of the forward pass */
    int regions_y, regions_x;
    int slice_channels, slices; /* of the input */
    int spots, chunks;          /* of a patch of one slice, and the runs that they are taken in */
    int groups;                 /* of the output channels */
    ptrdiff_t row;              /* floats from one row of a region's sums to the next */
    size_t packed_bytes, worker_bytes;
    size_t sums_at, cells_at, unsorted_at, ends_at, spots_at; /* in worker scratch */
};

struct winners_adjoint_plan winners_adjoint_plan_of(const struct kernels *kernels,
                                                    const struct correlation *c);
void winners_adjoint_pack(const struct winners_adjoint_plan *plan, struct pool *pool,
                          const float *weights, float *packed);
void winners_adjoint_run(const struct winners_adjoint_plan *plan, const struct conv_team *team,
                         const float *packed, const struct pooled_gradient *gradient,
                         const struct conv_store *store);
