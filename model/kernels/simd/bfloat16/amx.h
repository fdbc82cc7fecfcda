/* The instructions of AMX, or without KERNEL_AVX512 a model of them, as in instructions.h.
 *
 * There are eight tiles, which a literal number names. All are configured as 16 rows of one vector.
 * These are not the compiler's intrinsics, because GCC's do not say which memory they read. */
#pragma once

#include <assert.h>
#include <stddef.h>

#include "model/kernels/simd/bfloat16/instructions.h"

enum { AMX_TILES = 8, AMX_ROWS = 16 };

struct amx_config {
    uint8_t palette, start_row, reserved[14];
    uint16_t row_bytes[16];
    uint8_t rows[16];
};

_Static_assert(sizeof(struct amx_config) == 64, "as LDTILECFG reads it");

#ifdef KERNEL_AVX512

#define AMX_LOAD_CONFIG(config) __asm__ volatile("ldtilecfg %0" : : "m"(config) : "memory")
#define AMX_STORE_CONFIG(config) __asm__ volatile("sttilecfg %0" : "=m"(config))
#define AMX_ZERO(tile) __asm__ volatile("tilezero %%tmm" #tile : :)
#define AMX_LOAD(tile, from, row)                                                                  \
    __asm__ volatile("tileloadd (%0,%1,4), %%tmm" #tile                                            \
                     :                                                                             \
                     : "r"(from), "r"((ptrdiff_t)(row))                                            \
                     : "memory")
#define AMX_STORE(tile, to, row)                                                                   \
    __asm__ volatile("tilestored %%tmm" #tile ", (%0,%1,4)"                                        \
                     :                                                                             \
                     : "r"(to), "r"((ptrdiff_t)(row))                                              \
                     : "memory")
/* sums += a b */
#define AMX_MULTIPLY(sums, a, b)                                                                   \
    __asm__ volatile("tdpbf16ps %%tmm" #b ", %%tmm" #a ", %%tmm" #sums : :)

#else

static _Thread_local struct {
    struct amx_config config;
    vec tiles[AMX_TILES][AMX_ROWS];
} amx_model;

static inline vec *model_tile(int tile)
{
    const struct amx_config *config = &amx_model.config;
    assert(config->palette == 1 && config->start_row == 0 && tile < AMX_TILES);
    assert(config->rows[tile] == AMX_ROWS && config->row_bytes[tile] == sizeof(vec));
    return amx_model.tiles[tile];
}

static inline void model_load(int tile, const float *from, ptrdiff_t row)
{
    for (int r = 0; r < AMX_ROWS; r++)
        model_tile(tile)[r] = vec_load(from + r * row);
}

static inline void model_store(int tile, float *to, ptrdiff_t row)
{
    for (int r = 0; r < AMX_ROWS; r++)
        vec_store(to + r * row, model_tile(tile)[r]);
}

/* TDPBF16PS sums the first and the second halves apart, and adds both at the end. */
static inline void model_multiply(int sums, int a, int b)
{
    assert(sums != a && sums != b && a != b);
    vec firsts[AMX_ROWS], seconds[AMX_ROWS];
    for (int k = 0; k < AMX_ROWS; k++) {
        firsts[k] = model_first(model_tile(b)[k]);
        seconds[k] = model_second(model_tile(b)[k]);
    }
    for (int r = 0; r < AMX_ROWS; r++) {
        vec a_first = model_first(model_tile(a)[r]), a_second = model_second(model_tile(a)[r]);
        vec first = vec_zero(), second = vec_zero();
        for (int k = 0; k < AMX_ROWS; k++) {
            first += a_first[k] * firsts[k];
            second += a_second[k] * seconds[k];
        }
        model_tile(sums)[r] = model_flush(model_tile(sums)[r] + (first + second));
    }
}

#define AMX_LOAD_CONFIG(from) (amx_model.config = (from))
#define AMX_STORE_CONFIG(to) ((to) = amx_model.config)
#define AMX_ZERO(tile) memset(model_tile(tile), 0, sizeof amx_model.tiles[0])
#define AMX_LOAD(tile, from, row) model_load(tile, from, row)
#define AMX_STORE(tile, to, row) model_store(tile, to, row)
#define AMX_MULTIPLY(sums, a, b) model_multiply(sums, a, b)

#endif

/* Each thread has a configuration of its own. Looking at it is far cheaper than loading it. */
KERNEL_INLINE void amx_configure(void)
{
    static const struct amx_config wanted = {
        .palette = 1,
        .row_bytes = {64, 64, 64, 64, 64, 64, 64, 64},
        .rows = {16, 16, 16, 16, 16, 16, 16, 16},
    };
    struct amx_config current;
    AMX_STORE_CONFIG(current);
    if (memcmp(&current, &wanted, sizeof wanted) != 0)
        AMX_LOAD_CONFIG(wanted);
}
