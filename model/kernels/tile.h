/* The register tile: the one inner loop under every matrix product and convolution.
 *
 * A tile holds `rows` x `vectors` vectors of sums. Both counts must be constants where these
 * functions are inlined, with vectors <= TILE_VECTORS + 1 and rows * vectors <= TILE_SUMS; the sums
 * then never leave their registers. TILE_ROWS x TILE_VECTORS is the shape that loads least.
 *
 * Every sum takes its terms one by one in the order given, whatever the tile's shape and its own
 * place in it. So how a product is cut into tiles never changes its bits. */
#pragma once

#include <stddef.h>

#include "model/kernels/factors.h"

enum {
    TILE_ROWS = 6,
    TILE_VECTORS = VEC_REGISTERS / 8, /* leaves registers for a row of b and an element of a */
    TILE_COLUMNS = TILE_VECTORS * VEC_WIDTH,
    TILE_SUMS = TILE_ROWS * TILE_VECTORS,
};

struct tile {
    vec sums[TILE_SUMS]; /* row r, vector v is sums[r * vectors + v] */
};

KERNEL_INLINE void tile_zero(struct tile *tile, int rows, int vectors)
{
    UNROLL
    for (int i = 0; i < rows * vectors; i++)
        tile->sums[i] = vec_zero();
}

/* Row r starts at c + r * c_row. Whole vectors are read. */
KERNEL_INLINE void tile_load(struct tile *tile, int rows, int vectors, const float *c,
                             ptrdiff_t c_row)
{
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            tile->sums[r * vectors + v] = vec_load(c + r * c_row + v * VEC_WIDTH);
    }
}

/* Row r starts at c + r * c_row. Whole vectors are written. */
KERNEL_INLINE void tile_store(const struct tile *tile, int rows, int vectors, float *c,
                              ptrdiff_t c_row)
{
    UNROLL
    for (int r = 0; r < rows; r++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            vec_store(c + r * c_row + v * VEC_WIDTH, tile->sums[r * vectors + v]);
    }
}

KERNEL_INLINE void tile_add_row(struct tile *tile, int r, int vectors, float a, const vec *b)
{
    UNROLL
    for (int v = 0; v < vectors; v++)
        tile->sums[r * vectors + v] = factors_multiply_add(a, b[v], tile->sums[r * vectors + v]);
}

/* sum[r][j] += a[r * a_row + k * a_step] * b[k * b_step + j], for k from 0 to depth - 1.
 * `a` is read an element at a time, so it can lie in any order, transposed too. Each row of `b` is
 * read as whole vectors, which must exist; lanes beyond a matrix's edge affect no others. */
KERNEL_INLINE void tile_multiply(struct tile *tile, int rows, int vectors, const float *a,
                                 ptrdiff_t a_row, ptrdiff_t a_step, const float *b,
                                 ptrdiff_t b_step, ptrdiff_t depth)
{
    for (ptrdiff_t k = 0; k < depth; k++, a += a_step, b += b_step) {
        vec b_row[TILE_VECTORS + 1];
        UNROLL
        for (int v = 0; v < vectors; v++)
            b_row[v] = vec_load(b + v * VEC_WIDTH);
        UNROLL
        for (int r = 0; r < rows; r++)
            tile_add_row(tile, r, vectors, a[r * a_row], b_row);
    }
}

/* As tile_multiply, with the elements of `a` found through tables: a[r][steps[k]]. */
KERNEL_INLINE void tile_multiply_indexed(struct tile *tile, int rows, int vectors,
                                         const float *const *a, const ptrdiff_t *steps,
                                         const float *b, ptrdiff_t b_step, ptrdiff_t depth)
{
    for (ptrdiff_t k = 0; k < depth; k++, b += b_step) {
        vec b_row[TILE_VECTORS + 1];
        UNROLL
        for (int v = 0; v < vectors; v++)
            b_row[v] = vec_load(b + v * VEC_WIDTH);
        UNROLL
        for (int r = 0; r < rows; r++)
            tile_add_row(tile, r, vectors, a[r][steps[k]], b_row);
    }
}
