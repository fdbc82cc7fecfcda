/* Activations on vectors. Fused and separate passes share them, and so give the same bits.
 * A NaN stays a NaN. */
#pragma once

#include "model/kernels/vec.h"
#include "model/options.h"

typedef uint32_t uvec __attribute__((vector_size(sizeof(vec))));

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

/* 2 to the power x, for |x| <= 125, in half the operations of vec_exp. The polynomial has the least
 * relative error on [-1/2, 1/2], which is 1e-7. */
KERNEL_INLINE vec vec_exp2(vec x)
{
    const float round_to_integer = 0x1.8p23f;
    vec shifted = x + round_to_integer, r = x - (shifted - round_to_integer);
    vec sum = vec_fma(r, vec_broadcast(0.00132647269f), vec_broadcast(0.00967151266f));
    sum = vec_fma(sum, r, vec_broadcast(0.0555073374f));
    sum = vec_fma(sum, r, vec_broadcast(0.240222421f));
    sum = vec_fma(sum, r, vec_broadcast(0.693146978f));
    sum = vec_fma(sum, r, vec_broadcast(1));
    return (vec)((uvec)sum + ((uvec)shifted << 23));
}

KERNEL_INLINE vec vec_clamp(vec x, float low, float high)
{
    return vec_min(vec_broadcast(high), vec_max(vec_broadcast(low), x));
}

/* x times the normal distribution's integral up to x. The tail beyond |x| is the density times a
 * polynomial, within 7.5e-8: Abramowitz and Stegun, Handbook of Mathematical Functions, 26.2.17. */
KERNEL_INLINE vec vec_gelu(vec x, vec *slope)
{
    const float half_log2_e = 0.721347520f, log2_of_peak = -1.32574806f; /* 1 / sqrt(2 pi) */
    vec size = vec_min(vec_broadcast(12), (vec)((ivec)x & INT32_MAX));
    vec density = vec_exp2(vec_fma(size * -half_log2_e, size, vec_broadcast(log2_of_peak)));
    vec t = 1 / vec_fma(size, vec_broadcast(0.2316419f), vec_broadcast(1));
    vec sum = vec_fma(t, vec_broadcast(1.330274429f), vec_broadcast(-1.821255978f));
    sum = vec_fma(sum, t, vec_broadcast(1.781477937f));
    sum = vec_fma(sum, t, vec_broadcast(-0.356563782f));
    sum = vec_fma(sum, t, vec_broadcast(0.319381530f));
    vec tail = sum * t * density, integral = vec_select(x < 0, tail, 1 - tail);
    *slope = vec_fma(x, density, integral);
    return x * integral;
}

KERNEL_INLINE vec vec_silu(vec x, vec *slope)
{
    vec sigmoid = 1 / (1 + vec_exp2(vec_clamp(x * -1.44269504f, -125, 125))), y = x * sigmoid;
    *slope = vec_fma(y, 1 - sigmoid, sigmoid);
    return y;
}

KERNEL_INLINE vec vec_hard_sigmoid(vec x)
{
    return vec_clamp(x + 3, 0, 6) * (1.f / 6);
}

KERNEL_INLINE vec vec_hard_swish(vec x, vec *slope)
{
    vec ramp = vec_hard_sigmoid(x);
    *slope = ramp + vec_select((x > -3) & (x < 3), x * (1.f / 6), vec_zero());
    return x * ramp;
}

/* Only for an activation that keeps slopes. */
KERNEL_INLINE vec vec_activate_with_slope(enum activation activation, vec x, vec *slope)
{
    return activation == ACTIVATION_GELU   ? vec_gelu(x, slope)
           : activation == ACTIVATION_SILU ? vec_silu(x, slope)
                                           : vec_hard_swish(x, slope);
}

KERNEL_INLINE vec vec_activate(enum activation activation, vec x)
{
    vec slope;
    switch (activation) {
    case ACTIVATION_RELU:
        return vec_max(vec_zero(), x);
    case ACTIVATION_LEAKY_RELU:
        return vec_max(x * LEAKY_RELU_ALPHA, x);
    case ACTIVATION_SIGMOID:
        return 1 / (1 + vec_exp(-x));
    case ACTIVATION_TANH:
        return vec_tanh(x);
    case ACTIVATION_GELU:
    case ACTIVATION_SILU:
    case ACTIVATION_HARD_SWISH:
        return vec_activate_with_slope(activation, x, &slope);
    case ACTIVATION_HARD_SIGMOID:
        return vec_hard_sigmoid(x);
    case ACTIVATION_RELU6:
        return vec_clamp(x, 0, 6);
    default:
        return x;
    }
}

/* The gradient before an activation, from the gradient after it. `y` is the activation's output, or
 * its slope if it keeps slopes. */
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
    case ACTIVATION_GELU:
    case ACTIVATION_SILU:
    case ACTIVATION_HARD_SWISH:
        return gradient * y;
    case ACTIVATION_HARD_SIGMOID:
        return vec_select((y > 0) & (y < 1), gradient * (1.f / 6), vec_zero());
    case ACTIVATION_RELU6:
        return vec_select((y > 0) & (y < 6), gradient, vec_zero());
    default:
        return gradient;
    }
}
