/* Winograd's minimal filtering for stride 1: F(4x4, 3x3) and F(2x2, 5x5).
 *
 * A 6x6 patch d of the input and a filter g give a square of the output,
 *     y = A^T [(G g G^T) . (B^T d B)] A,
 * where . multiplies point by point. Summed over the input channels, that is 36 matrix products:
 * 36 multiplications for a pair of channels, instead of 144 or 100.
 *
 * The backward pass runs the adjoint correlation, whose d is a patch of the layer's output
 * gradient. The same B^T d B also gives the weight gradient: with x the square of the layer's input
 * that lies under y, it is the sum over all squares of G^T [(A x A^T) . (B^T d B)] G.
 *
 * In bfloat16 the transforms are still made in float32, and their results are rounded. */
#pragma once

#include "model/kernels/bfloat16.h"
#include "model/kernels/conv/gradient_sums.h"

struct winograd_plan {
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* or NULL */
    struct correlation correlation;
    int side, squares_y, squares_x; /* the output's squares */
    int block_squares;              /* transformed together */
    int slice_channels, slices;     /* of the output: the most that one task computes */
    int padded_inputs;
    ptrdiff_t filter_point, block_point, gradient_point; /* floats from one point to the next */
    bool learns;
    struct gradient_sums sums;
    size_t packed_bytes, shared_bytes, worker_bytes;
    size_t patches_at, zeros_at, spectra_at, squares_at, gradient_at,
        pairs_at; /* in worker scratch */
    struct {
        int tasks; /* in each loop; 0 unless it runs in stages (winograd_stages.h) */
        size_t inputs_at, products_at, layer_inputs_at, gradients_at; /* in shared scratch */
    } stages;
};

bool winograd_applies(const struct correlation *c);
/* With `learns`, `c` is the adjoint of a layer, whose gradients each run then gives too. */
struct winograd_plan winograd_plan_of(const struct kernels *kernels,
                                      const struct bfloat16_kernels *bfloat16,
                                      const struct correlation *c, bool learns, int max_batch);
void winograd_pack(const struct winograd_plan *plan, struct pool *pool, const float *weights,
                   float *packed);

struct winograd_packing {
    const struct winograd_plan *plan;
    const float *weights;
    float *packed;
    int task_inputs; /* set by winograd_pack_loop */
};

/* What winograd_pack runs. */
struct pool_loop winograd_pack_loop(struct winograd_packing *packing, const struct pool *pool);

/* A batch's squares are cut into parts, which each have sums of their own, and those into blocks.
 */
int winograd_count_parts(const struct winograd_plan *plan, int count);
ptrdiff_t winograd_count_blocks(const struct winograd_plan *plan, struct range part);

struct winograd_pass {
    const float *filter, *input; /* the filter as packed */
    int count;
    const struct conv_store *store; /* NULL if only the gradients are wanted */
    /* If the plan learns: */
    const float *layer_input;
    const struct gradient_targets *targets;
};

void winograd_run(const struct winograd_plan *plan, const struct conv_team *team,
                  const struct winograd_pass *pass);
