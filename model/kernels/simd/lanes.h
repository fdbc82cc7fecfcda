/* Loops over runs that need not be whole vectors:
 *
 *     for (size_t i = 0; i < count; i += VEC_WIDTH) {
 *         int lanes = lanes_left(i, count);
 */
#pragma once

#include "model/kernels/elementwise.h"
#include "model/kernels/simd/activation.h"

KERNEL_INLINE int lanes_left(size_t position, size_t end)
{
    return __builtin_expect(end - position >= VEC_WIDTH, 1) ? VEC_WIDTH : (int)(end - position);
}

/* The elements of a run that are in whole vectors. */
KERNEL_INLINE size_t whole_vectors(size_t count)
{
    return count - count % VEC_WIDTH;
}

KERNEL_INLINE void sink_store(struct gradient_sink sink, size_t at, vec g, int lanes)
{
    if (sink.accumulate)
        g += vec_load_first(sink.gradient + at, lanes);
    if (sink.through != ACTIVATION_NONE)
        g = vec_activation_gradient(sink.through, g, vec_load_first(sink.values + at, lanes));
    vec_store_first(sink.gradient + at, g, lanes);
}

/* Makes `call`, of an inline function, with the variable `f` a constant if it is a cheap
 * activation. Choosing between activations for each vector would cost more than those do. */
#define WITH_CONSTANT_ACTIVATION(f, call)                                                          \
    ((f) == ACTIVATION_NONE   ? ((f) = ACTIVATION_NONE, (call))                                    \
     : (f) == ACTIVATION_RELU ? ((f) = ACTIVATION_RELU, (call))                                    \
                              : (call))

/* The same for an activation that keeps slopes. */
#define WITH_CONSTANT_SLOPED(f, call)                                                              \
    ((f) == ACTIVATION_GELU   ? ((f) = ACTIVATION_GELU, (call))                                    \
     : (f) == ACTIVATION_SILU ? ((f) = ACTIVATION_SILU, (call))                                    \
                              : ((f) = ACTIVATION_HARD_SWISH, (call)))

#define WITH_CONSTANT_FORWARD(f, call)                                                             \
    (activation_keeps_slopes(f) ? WITH_CONSTANT_SLOPED(f, call) : WITH_CONSTANT_ACTIVATION(f, call))

/* Calls `step(..., i, lanes)` for each vector of a run, with `lanes` a constant in all but the
 * last. */
#define EACH_LANES(count, step, ...)                                                               \
    do {                                                                                           \
        size_t i_ = 0;                                                                             \
        for (; i_ < whole_vectors(count); i_ += VEC_WIDTH)                                         \
            step(__VA_ARGS__, i_, VEC_WIDTH);                                                      \
        if (i_ < (count))                                                                          \
            step(__VA_ARGS__, i_, (int)((count)-i_));                                              \
    } while (0)
