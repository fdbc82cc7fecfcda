/* Any correlation, as a product of its staged input (band.h) and its filter, phase by phase. */
#pragma once

#include "model/kernels/conv/band.h"

struct direct_plan {
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* or NULL; never with `thin` */
    struct correlation correlation;
    bool thin;    /* vectors run along each sum, since there are too few outputs to fill them */
    bool windows; /* the cells of a band are 2x2 windows, so that a store may pool */
    struct band_layout band;
    size_t packed_bytes, worker_bytes;
    size_t staged_at, lines_at, taps_at, sources_at, targets_at, sums_at; /* in worker scratch */
};

bool direct_can_be_thin(const struct correlation *c);
struct direct_plan direct_plan_of(const struct kernels *kernels,
                                  const struct bfloat16_kernels *bfloat16,
                                  const struct correlation *c, bool thin, bool windows);
void direct_pack(const struct direct_plan *plan, struct pool *pool, const float *weights,
                 float *packed);
void direct_run(const struct direct_plan *plan, const struct conv_team *team, const float *packed,
                const float *input, int count, const struct conv_store *store);
