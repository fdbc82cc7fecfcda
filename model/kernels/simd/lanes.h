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
