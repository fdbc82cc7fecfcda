/* A correlation whose groups have one input and one output each. Vectors run along the groups, and
 * both the input and the filter are read in place, a row of the output at a time. With a pending
 * norm, the input is instead made from the norm's, a few rows at a time. */
#pragma once

#include "model/kernels/conv/gradient_sums.h"

struct depthwise_plan {
    const struct kernels *kernels;
    struct correlation forward, adjoint;
    struct gradient_sums sums;
    const struct pending_norm *norm; /* or NULL */
    ptrdiff_t staged_rows, staged_pixel;
    size_t staged_at, norm_sums_at, norm_part_at;
    size_t shared_bytes, worker_bytes;
};

bool depthwise_applies(const struct correlation *c);
bool depthwise_can_finish_norm(const struct correlation *c);
/* `shared_bytes` is for the gradients of the variables. With a `norm`, the passes ignore their
 * `input`, and the backward pass must give all gradients. */
struct depthwise_plan depthwise_plan_of(const struct kernels *kernels, const struct correlation *c,
                                        const struct pending_norm *norm, int max_batch);

void depthwise_forward(const struct depthwise_plan *plan, const struct conv_team *team,
                       const float *weights, const float *input, int count,
                       const struct conv_store *output);
/* One sweep gives all gradients. `input_gradient`, or `targets->weights`, may be NULL. */
void depthwise_backward(const struct depthwise_plan *plan, const struct conv_team *team,
                        const float *weights, const float *input, int count,
                        const struct conv_store *input_gradient,
                        const struct gradient_targets *targets);
