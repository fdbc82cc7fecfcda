/* Activations on vectors. Fused and separate passes share them, and so give the same bits.
 * A NaN stays a NaN. */
#pragma once

#include "model/kernels/vec.h"
#include "model/options.h"

/* exp(x) - 1 = scale * fraction + (scale - 1), with x = n ln 2 + r, scale = 2^n and
 * fraction = exp(r) - 1. Arguments are clamped to where exp is a normal number. */
KERNEL_INLINE vec exp_parts(vec x, vec *scale)
{
    const float round_to_integer = 0x1.8p23f, ln2_high = 0x1.62ep-1f, ln2_low = 0x1.0bfbe8p-15f;
    x = vec_min(vec_broadcast(88), vec_max(vec_broadcast(-87), x));
    vec shifted = vec_fma(x, vec_broadcast(1.44269504f), vec_broadcast(round_to_integer));
    vec n = shifted - round_to_integer;
    ivec exponent = ((ivec)shifted & 0xff) + 127; /* masked first: a NaN's bits could overflow */
    *scale = (vec)((exponent & 0xff) << 23);
    vec r = vec_fma(n, vec_broadcast(-ln2_low), vec_fma(n, vec_broadcast(-ln2_high), x));

    /* Taylor's series: with |r| <= ln 2 / 2, the first term left out is below 1e-8. */
    vec sum = vec_fma(r, vec_broadcast(1.f / 5040), vec_broadcast(1.f / 720));
    sum = vec_fma(sum, r, vec_broadcast(1.f / 120));
    sum = vec_fma(sum, r, vec_broadcast(1.f / 24));
    sum = vec_fma(sum, r, vec_broadcast(1.f / 6));
    sum = vec_fma(sum, r, vec_broadcast(1.f / 2));
    return vec_fma(sum, r * r, r);
}

KERNEL_INLINE vec vec_exp(vec x)
{
    vec scale, fraction = exp_parts(x, &scale);
    return vec_fma(scale, fraction, scale);
}

KERNEL_INLINE vec vec_tanh(vec x)
{
    vec scale, fraction = exp_parts(x + x, &scale);
    vec less_one = vec_fma(scale, fraction, scale - 1);
    return vec_select(x > 10, vec_broadcast(1), less_one / (less_one + 2));
}

KERNEL_INLINE vec vec_activate(enum activation activation, vec x)
{
    switch (activation) {
    case ACTIVATION_RELU:
        return vec_max(vec_zero(), x);
    case ACTIVATION_LEAKY_RELU:
        return vec_max(x * LEAKY_RELU_ALPHA, x);
    case ACTIVATION_SIGMOID:
        return 1 / (1 + vec_exp(-x));
    case ACTIVATION_TANH:
        return vec_tanh(x);
    default:
        return x;
    }
}

/* The gradient before an activation, from the gradient after it and its output `y`. */
KERNEL_INLINE vec vec_activation_gradient(enum activation activation, vec gradient, vec y)
{
    switch (activation) {
    case ACTIVATION_RELU:
        return vec_select(y > 0, gradient, vec_zero());
    case ACTIVATION_LEAKY_RELU:
        return vec_select(y > 0, gradient, gradient * LEAKY_RELU_ALPHA);
    case ACTIVATION_SIGMOID:
        return gradient * y * (1 - y);
    case ACTIVATION_TANH:
        return gradient * (1 - y * y);
    default:
        return gradient;
    }
}
