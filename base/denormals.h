/* Flushes denormal numbers to zero on the calling thread: they slow arithmetic a hundredfold. */
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
#include <xmmintrin.h>

enum { FLUSH_DENORMALS = 0x8040 }; /* MXCSR: flush to zero, denormals are zero */

static inline uint64_t float_mode(void)
{
    return _mm_getcsr();
}

static inline void float_mode_set(uint64_t mode)
{
    _mm_setcsr((unsigned)mode);
}
#elif defined(__aarch64__)
enum { FLUSH_DENORMALS = 1 << 24 }; /* FPCR.FZ */

static inline uint64_t float_mode(void)
{
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void float_mode_set(uint64_t mode)
{
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
}
#else
enum { FLUSH_DENORMALS = 0 }; /* other processors keep their denormals */

static inline uint64_t float_mode(void)
{
    return 0;
}

static inline void float_mode_set(uint64_t mode)
{
    (void)mode;
}
#endif

/* Returns the mode to give to denormals_restore. */
static inline uint64_t denormals_flush(void)
{
    uint64_t mode = float_mode();
    if ((mode & FLUSH_DENORMALS) != FLUSH_DENORMALS)
        float_mode_set(mode | FLUSH_DENORMALS);
    return mode;
}

static inline void denormals_restore(uint64_t mode)
{
    if ((mode & FLUSH_DENORMALS) != FLUSH_DENORMALS)
        float_mode_set(mode);
}
