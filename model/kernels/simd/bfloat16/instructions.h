/* The instructions of AVX-512 BF16, or without KERNEL_AVX512 a model of them in plain C, so that
 * any CPU can test the kernels. The model follows Intel's Software Developer's Manual, volume 2. */
#pragma once

#include "model/kernels/vec.h"

_Static_assert(VEC_WIDTH == 16, "a vector is a row of a tile");

typedef uint32_t words __attribute__((vector_size(sizeof(vec))));
typedef uint16_t halves __attribute__((vector_size(sizeof(vec) / 2)));
typedef uint16_t paired_halves __attribute__((vector_size(sizeof(vec))));

#ifndef KERNEL_AVX512
/* All these instructions take denormal numbers for zero, and give none. */
KERNEL_INLINE vec model_flush(vec v)
{
    return (vec)((words)v & ((words)(((words)v & 0x7f800000) != 0) | 0x80000000));
}

KERNEL_INLINE vec model_first(vec pairs)
{
    return model_flush((vec)((words)pairs << 16));
}

KERNEL_INLINE vec model_second(vec pairs)
{
    return model_flush((vec)((words)pairs & 0xffff0000));
}
#endif

/* VCVTNEPS2BF16: to the nearest, ties to even. A NaN stays one. */
KERNEL_INLINE halves vec_round(vec v)
{
#ifdef KERNEL_AVX512
    return (halves)_mm512_cvtneps_pbh(v);
#else
    words bits = (words)model_flush(v), is_nan = (words)((bits & INT32_MAX) > 0x7f800000);
    words rounded = bits + 0x7fff + (bits >> 16 & 1);
    return __builtin_convertvector(((is_nan & (bits | 1 << 22)) | (~is_nan & rounded)) >> 16,
                                   halves);
#endif
}

/* VCVTNE2PS2BF16: the 32 floats in their order, so that neighbours share a word. */
KERNEL_INLINE vec vec_pair_neighbours(vec lower, vec upper)
{
#ifdef KERNEL_AVX512
    return (vec)_mm512_cvtne2ps_pbh(upper, lower);
#else
    halves both[] = {vec_round(lower), vec_round(upper)};
    vec pairs;
    memcpy(&pairs, both, sizeof pairs);
    return pairs;
#endif
}

/* Word i holds lane i of each. */
KERNEL_INLINE vec vec_pair_lanes(vec first, vec second)
{
    paired_halves both = (paired_halves)vec_pair_neighbours(first, second);
    return (vec)__builtin_shufflevector(both, both, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22,
                                        7, 23, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30,
                                        15, 31);
}

/* Sixteen halves, each in the lower half of a word. */
KERNEL_INLINE words load_halves(const float *from)
{
    halves h;
    memcpy(&h, from, sizeof h);
#ifdef KERNEL_AVX512
    return (words)_mm512_cvtepu16_epi32((__m256i)h);
#else
    return __builtin_convertvector(h, words);
#endif
}

/* No arithmetic may touch a word, which can look like a denormal float. */
KERNEL_INLINE vec vec_broadcast_word(float word)
{
    uint32_t bits;
    memcpy(&bits, &word, sizeof bits);
    return (vec)((words){0} + bits);
}

/* VDPBF16PS: adds the product of the second halves, and then that of the first. A product of two
 * halves is exact as a float. */
KERNEL_INLINE vec vec_dot_pairs(vec a, vec b, vec sum)
{
#ifdef KERNEL_AVX512
    return _mm512_dpbf16_ps(sum, (__m512bh)a, (__m512bh)b);
#else
    sum = model_flush(model_flush(sum) + model_second(a) * model_second(b));
    return model_flush(sum + model_first(a) * model_first(b));
#endif
}

/* `v` with `count` floats in the lanes from `first` on. Touches no other floats. */
KERNEL_INLINE vec vec_load_lanes(vec v, const float *from, int first, int count)
{
#ifdef KERNEL_AVX512
    return _mm512_mask_loadu_ps(v, (__mmask16)(((1u << count) - 1) << first), from - first);
#else
    memcpy((float *)&v + first, from, (size_t)count * sizeof(float));
    return v;
#endif
}

/* Each round interleaves the two halves of the matrix, which rotates the bits of an index by one.
 */
KERNEL_INLINE void transpose_words(vec rows[VEC_WIDTH])
{
    UNROLL
    for (int round = 0; round < 4; round++) {
        vec mixed[VEC_WIDTH];
        UNROLL
        for (int i = 0; i < VEC_WIDTH / 2; i++) {
            vec a = rows[i], b = rows[i + VEC_WIDTH / 2];
            mixed[2 * i] = __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21,
                                                   6, 22, 7, 23);
            mixed[2 * i + 1] = __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28,
                                                       13, 29, 14, 30, 15, 31);
        }
        UNROLL
        for (int i = 0; i < VEC_WIDTH; i++)
            rows[i] = mixed[i];
    }
}
