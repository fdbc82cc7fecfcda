/* Winograd's transforms along one axis, at the points 0, a, -a, b, -b and infinity, in that order.
 * With a = 1 / sqrt 2 and b = sqrt 2, no power of a point that occurs is above 4 or below 1 / 4,
 * where the customary 1 and 2 reach 16; the rounding error is several times smaller for it. */
#pragma once

#include "model/kernels/vec.h"

#define POINT_A 0.70710678118654752f
#define POINT_B 1.41421356237309505f

KERNEL_INLINE vec scaled_add(float scale, vec x, vec y)
{
    return vec_fma(vec_broadcast(scale), x, y);
}

/* B^T: six inputs. */
KERNEL_INLINE void transform_inputs(const vec *d, vec *out)
{
    vec even_a = scaled_add(-2, d[2], d[4]), odd_a = scaled_add(-2, d[1], d[3]);
    vec even_b = scaled_add(-0.5f, d[2], d[4]), odd_b = scaled_add(-0.5f, d[1], d[3]);
    out[0] = scaled_add(-2.5f, d[2], d[0] + d[4]);
    out[1] = scaled_add(POINT_A, odd_a, even_a);
    out[2] = scaled_add(-POINT_A, odd_a, even_a);
    out[3] = scaled_add(POINT_B, odd_b, even_b);
    out[4] = scaled_add(-POINT_B, odd_b, even_b);
    out[5] = scaled_add(-2.5f, d[3], d[1] + d[5]);
}

/* The even or odd half of a polynomial, by Horner's rule in the square of a point. */
KERNEL_INLINE vec every_other_term(const vec *c, int count, int lowest, float square)
{
    int highest = count - 1 - (count - 1 - lowest) % 2;
    vec sum = c[highest];
    UNROLL
    for (int i = highest - 2; i >= 0; i -= 2)
        sum = scaled_add(square, sum, c[i]);
    return sum;
}

/* A: the values of the polynomial with 2 to 5 coefficients `c`. */
KERNEL_INLINE void evaluate(const vec *c, int count, vec *out)
{
    vec even_a = every_other_term(c, count, 0, 0.5f), odd_a = every_other_term(c, count, 1, 0.5f);
    vec even_b = every_other_term(c, count, 0, 2), odd_b = every_other_term(c, count, 1, 2);
    out[0] = c[0];
    out[1] = scaled_add(POINT_A, odd_a, even_a);
    out[2] = scaled_add(-POINT_A, odd_a, even_a);
    out[3] = scaled_add(POINT_B, odd_b, even_b);
    out[4] = scaled_add(-POINT_B, odd_b, even_b);
    out[5] = c[count - 1];
}

/* A^T: out[j] is the sum of the six values, each times its point to the power j. */
KERNEL_INLINE void collect(const vec *m, int count, vec *out)
{
    vec sum_a = m[1] + m[2], difference_a = m[1] - m[2];
    vec sum_b = m[3] + m[4], difference_b = m[3] - m[4];
    const float powers_a[] = {1, POINT_A, 0.5f, POINT_A / 2, 0.25f};
    const float powers_b[] = {1, POINT_B, 2, POINT_B * 2, 4};
    out[0] = m[0] + (sum_a + sum_b);
    UNROLL
    for (int j = 1; j < count; j++) {
        vec a = j % 2 ? difference_a : sum_a, b = j % 2 ? difference_b : sum_b;
        vec rest = j == count - 1 ? scaled_add(powers_b[j], b, m[5]) : powers_b[j] * b;
        out[j] = scaled_add(powers_a[j], a, rest);
    }
}

/* G is A followed by this: each value over the product of its point's distances from the others. */
KERNEL_INLINE void divide_by_distances(vec *values)
{
    values[1] *= -2.f / 3;
    values[2] *= -2.f / 3;
    values[3] *= 1.f / 6;
    values[4] *= 1.f / 6;
}
