/* The factors of products: floats, or with KERNEL_BFLOAT16 the words of bfloat16.h. The code that
 * multiplies and that makes factors is written over these, and compiled for both. */
#pragma once

#include "model/kernels/vec.h"

#ifdef KERNEL_BFLOAT16

#include "model/kernels/simd/bfloat16/instructions.h"

enum { TERMS_IN_A_WORD = 2 };

KERNEL_INLINE vec factors_multiply_add(float a, vec b, vec sum)
{
    return vec_dot_pairs(vec_broadcast_word(a), b, sum);
}

KERNEL_INLINE void factors_store(float *to, vec terms)
{
    halves rounded = vec_round(terms);
    memcpy(to, &rounded, sizeof rounded);
}

#else

enum { TERMS_IN_A_WORD = 1 };

KERNEL_INLINE vec factors_multiply_add(float a, vec b, vec sum)
{
    return vec_fma(vec_broadcast(a), b, sum);
}

KERNEL_INLINE void factors_store(float *to, vec terms)
{
    vec_store(to, terms);
}

#endif
