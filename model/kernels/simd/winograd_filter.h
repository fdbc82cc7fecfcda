/* Winograd's transform of a vector of filters. */
#pragma once

#include "model/kernels/conv/primitives.h"
#include "model/kernels/simd/winograd_points.h"

enum { SIDE = WINOGRAD_SIDE };

KERNEL_INLINE void expand_filter(const float *from, ptrdiff_t tap, int side, float *to,
                                 ptrdiff_t point)
{
    vec rows[SIDE][SIDE], taps[SIDE], out[SIDE];
    UNROLL
    for (int y = 0; y < side; y++) {
        UNROLL
        for (int x = 0; x < side; x++)
            taps[x] = vec_load(from + (y * side + x) * tap);
        evaluate(taps, side, rows[y]);
        divide_by_distances(rows[y]);
    }
    UNROLL
    for (int j = 0; j < SIDE; j++) {
        UNROLL
        for (int y = 0; y < side; y++)
            taps[y] = rows[y][j];
        evaluate(taps, side, out);
        divide_by_distances(out);
        UNROLL
        for (int i = 0; i < SIDE; i++)
            vec_store(to + (i * SIDE + j) * point, out[i]);
    }
}
