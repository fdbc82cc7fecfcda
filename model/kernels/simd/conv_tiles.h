/* How a panel (conv/panels.h) of 1 to TILE_VECTORS + 1 vectors is covered with register tiles. */
#pragma once

#include "model/kernels/tile.h"

enum {
    TALL_ROWS = 8,  /* the fewest sums that hide the latency of a multiply-add */
    SHORT_ROWS = 4, /* with TILE_ROWS, makes up any even count */
    WIDEST_PANEL = (TILE_VECTORS + 1) * VEC_WIDTH,
};

KERNEL_INLINE int full_tile_rows(int vectors)
{
    return vectors == 1 ? TALL_ROWS : vectors <= TILE_VECTORS ? TILE_ROWS : SHORT_ROWS;
}

/* With `left` rows to go: whether a full tile wastes less than short ones. */
KERNEL_INLINE bool takes_full_tile(int left, int vectors)
{
    int rows = full_tile_rows(vectors);
    return rows == SHORT_ROWS || left > 2 * SHORT_ROWS || (left > SHORT_ROWS && left <= rows);
}

/* Calls function(arguments..., vectors) with a constant for `vectors`. */
#define WITH_PANEL_VECTORS(vectors, function, ...)                                                 \
    do {                                                                                           \
        if ((vectors) == TILE_VECTORS)                                                             \
            function(__VA_ARGS__, TILE_VECTORS);                                                   \
        else if ((vectors) == TILE_VECTORS + 1)                                                    \
            function(__VA_ARGS__, TILE_VECTORS + 1);                                               \
        else if ((vectors) == 1)                                                                   \
            function(__VA_ARGS__, 1);                                                              \
        else if (TILE_VECTORS > 2 && (vectors) == 2)                                               \
            function(__VA_ARGS__, 2);                                                              \
        else if (TILE_VECTORS > 3)                                                                 \
            function(__VA_ARGS__, 3);                                                              \
    } while (0)
