/* Winograd's algorithm (winograd.h) for filters whose transform is too large for a cache.
 *
 * That transform is never stored whole. Instead the patches of some dozens of squares are
 * transformed first, for all tasks to share. A task then transforms the weights of a few outputs, a
 * piece at a time, as it multiplies. Outputs have the same bits as those of winograd.h.
 *
 * Weights that do not change are packed, untransformed, in the order in which they are read. With
 * few squares, fetching them is much of the work. */
#pragma once

#include "model/kernels/conv/winograd.h"

struct winograd_large_plan {
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* or NULL */
    struct correlation correlation;
    bool learns;
    int columns;                                       /* outputs in a task */
    ptrdiff_t input_point, square_point, filter_point; /* floats from one point to the next */
    size_t packed_bytes, shared_bytes, worker_bytes;
    size_t patches_at, zeros_at, inputs_at;                       /* in shared scratch */
    size_t taps_at, filter_at, products_at, squares_at, pairs_at; /* in worker scratch */
};

/* The arguments are those of winograd_plan_of, but for `packs`. */
bool winograd_large_applies(const struct correlation *c, bool learns);
struct winograd_large_plan winograd_large_plan_of(const struct kernels *kernels,
                                                  const struct bfloat16_kernels *bfloat16,
                                                  const struct correlation *c, bool learns,
                                                  bool packs, int max_batch);
void winograd_large_pack(const struct winograd_large_plan *plan, struct pool *pool,
                         const float *weights, float *packed);
/* `pass->filter` is the weights themselves, unless the plan packs them. */
void winograd_large_run(const struct winograd_large_plan *plan, const struct conv_team *team,
                        const struct winograd_pass *pass);
