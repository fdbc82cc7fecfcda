/* The vector type that kernels are written in. Only files in simd/ include this: CMake compiles
 * them once per instruction set, defining KERNEL_SET (its name), VEC_WIDTH (floats in a vector) and
 * VEC_REGISTERS. Only this file and two in simd/bfloat16/ know an instruction set's intrinsics.
 *
 * + - * / and comparisons work on vectors, and accept a scalar on one side. The compiler never
 * fuses a multiplication with an addition, so the rounding is the same wherever a function is
 * inlined: write vec_fma. No pointer needs to be aligned. */
#pragma once

#include <stdint.h>
#include <string.h>

#if defined(KERNEL_AVX512) || defined(KERNEL_AVX2)
#include <immintrin.h>
#elif defined(KERNEL_NEON)
#include <arm_neon.h>
#endif

/* The name of a function or table that exists once per set: PER_SET(f) is f_avx2 and so on. */
#define PER_SET(name) PER_SET_EXPAND(name, KERNEL_SET)
#define PER_SET_EXPAND(name, set) PER_SET_PASTE(name, set)
#define PER_SET_PASTE(name, set) name##_##set

/* For functions whose loop bounds must become constants, and for those loops. */
#if defined(__OPTIMIZE__)
#define KERNEL_INLINE static inline __attribute__((always_inline))
#else
#define KERNEL_INLINE static inline /* no constant would be folded, so each copy would be whole */
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define UNROLL /* instrumenting the unrolled loops takes minutes */
#elif defined(__clang__)
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("GCC unroll 32")
#endif

/* Makes the compiler forget what it knows of an integer. It would else compute all the offsets of
 * an unrolled loop beforehand, which are too many for the registers. */
#define FORGET(variable) __asm__ volatile("" : "+r"(variable))

/* Whether part of a vector is loaded and stored as quickly as all of it. */
#if defined(KERNEL_AVX512)
enum { VEC_MASKS = 1 };
#else
enum { VEC_MASKS = 0 };
#endif

typedef float vec __attribute__((vector_size(VEC_WIDTH * sizeof(float))));
/* Also what a comparison gives: -1 where it holds, else 0. */
typedef int32_t ivec __attribute__((vector_size(VEC_WIDTH * sizeof(float))));

KERNEL_INLINE vec vec_zero(void)
{
    return (vec){0};
}

KERNEL_INLINE vec vec_broadcast(float value)
{
    return value - vec_zero();
}

KERNEL_INLINE vec vec_load(const float *from)
{
    typedef vec unaligned __attribute__((aligned(sizeof(float))));
    return *(const unaligned *)from;
}

KERNEL_INLINE void vec_store(float *to, vec v)
{
    typedef vec unaligned __attribute__((aligned(sizeof(float))));
    *(unaligned *)to = v;
}

/* 0, 1, 2, ... */
KERNEL_INLINE ivec vec_lanes(void)
{
    ivec lanes = {0};
    UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        lanes[i] = i;
    return lanes;
}

/* The first `count` floats, then zeros. Touches no others. `count` is at least 0, and may exceed
 * the width. */
KERNEL_INLINE vec vec_load_first(const float *from, int count)
{
    if (count >= VEC_WIDTH)
        return vec_load(from);
#if defined(KERNEL_AVX512)
    return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#elif defined(KERNEL_AVX2)
    return _mm256_maskload_ps(from, (__m256i)(vec_lanes() < count));
#elif VEC_WIDTH == 4
    return (vec){count > 0 ? from[0] : 0, count > 1 ? from[1] : 0, count > 2 ? from[2] : 0, 0};
#else
    vec v = vec_zero();
    memcpy(&v, from, (size_t)count * sizeof(float));
    return v;
#endif
}

/* Stores the first `count` lanes, under the same rules. */
KERNEL_INLINE void vec_store_first(float *to, vec v, int count)
{
    if (count >= VEC_WIDTH) {
        vec_store(to, v);
        return;
    }
#if defined(KERNEL_AVX512)
    _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), v);
#else
    /* In pieces of constant size. AVX2's masked store is microcoded on AMD's processors. */
    const float *lanes = (const float *)&v;
    UNROLL
    for (int piece = VEC_WIDTH / 2; piece > 0; piece /= 2) {
        if (count & piece) {
            memcpy(to, lanes, (size_t)piece * sizeof(float));
            to += piece;
            lanes += piece;
        }
    }
#endif
}

/* a * b + c, rounded once where the set has an instruction for it. */
KERNEL_INLINE vec vec_fma(vec a, vec b, vec c)
{
#if defined(KERNEL_AVX512)
    return _mm512_fmadd_ps(a, b, c);
#elif defined(KERNEL_AVX2)
    return _mm256_fmadd_ps(a, b, c);
#elif defined(KERNEL_NEON)
    return vfmaq_f32(c, a, b);
#else
    return a * b + c;
#endif
}

KERNEL_INLINE vec vec_select(ivec condition, vec then, vec otherwise)
{
    return (vec)((condition & (ivec)then) | (~condition & (ivec)otherwise));
}

/* a > b ? a : b, so `b` when either is NaN. */
KERNEL_INLINE vec vec_max(vec a, vec b)
{
#if defined(KERNEL_AVX512)
    return _mm512_max_ps(a, b);
#elif defined(KERNEL_AVX2)
    return _mm256_max_ps(a, b);
#else
    return vec_select(a > b, a, b);
#endif
}

/* a < b ? a : b, so `b` when either is NaN. */
KERNEL_INLINE vec vec_min(vec a, vec b)
{
#if defined(KERNEL_AVX512)
    return _mm512_min_ps(a, b);
#elif defined(KERNEL_AVX2)
    return _mm256_min_ps(a, b);
#else
    return vec_select(a < b, a, b);
#endif
}

KERNEL_INLINE vec vec_sqrt(vec v)
{
#if defined(KERNEL_AVX512)
    return _mm512_sqrt_ps(v);
#elif defined(KERNEL_AVX2)
    return _mm256_sqrt_ps(v);
#elif defined(KERNEL_NEON)
    return vsqrtq_f32(v);
#else
    for (int i = 0; i < VEC_WIDTH; i++)
        v[i] = __builtin_sqrtf(v[i]);
    return v;
#endif
}

/* The sum of the lanes. */
KERNEL_INLINE float vec_sum(vec v)
{
    typedef float quad __attribute__((vector_size(4 * sizeof(float))));
    quad parts[VEC_WIDTH / 4];
    memcpy(parts, &v, sizeof v);
    UNROLL
    for (int i = VEC_WIDTH / 4 - 1; i > 0; i--)
        parts[(i - 1) / 2] += parts[i];
    return (parts[0][0] + parts[0][2]) + (parts[0][1] + parts[0][3]);
}

/* Bit i is set where a comparison holds in lane i. */
KERNEL_INLINE uint32_t vec_bits(ivec condition)
{
#if defined(KERNEL_AVX512)
    return _mm512_movepi32_mask((__m512i)condition);
#elif defined(KERNEL_AVX2)
    return (uint32_t)_mm256_movemask_ps((__m256)condition);
#elif defined(KERNEL_NEON)
    return (uint32_t)vaddvq_s32(condition & (1 << vec_lanes()));
#else
    uint32_t bits = 0;
    UNROLL
    for (int i = 0; i < VEC_WIDTH; i++)
        bits |= (uint32_t)condition[i] & 1u << i;
    return bits;
#endif
}
