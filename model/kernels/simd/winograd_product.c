/* The matrix product at one of Winograd's points. Its operands are regular, so it needs no tables.
 */
#include "model/kernels/simd/conv.h"
#include "model/kernels/simd/conv_tiles.h"

struct panel {
    const float *b;
    ptrdiff_t b_row;
    float *c;
};

KERNEL_INLINE void multiply_tile(const struct point_product *p, const struct panel *panel,
                                 int first, int rows, int vectors)
{
    lookahead_step(p->ahead);
    struct tile tile;
    float *c = panel->c + first * p->c_row;
    if (p->continues)
        tile_load(&tile, rows, vectors, c, p->c_row);
    else
        tile_zero(&tile, rows, vectors);
    tile_multiply(&tile, rows, vectors, p->a.values + first * p->a.row, p->a.row, p->a.column,
                  panel->b, panel->b_row, p->depth);
    if (p->accumulate) {
        UNROLL
        for (int i = 0; i < rows * vectors; i++)
            tile.sums[i] += vec_load(c + i / vectors * p->c_row + i % vectors * VEC_WIDTH);
    }
    tile_store(&tile, rows, vectors, c, p->c_row);
}

KERNEL_INLINE void multiply_panel(const struct point_product *p, const struct panel *panel,
                                  int vectors)
{
    for (int first = 0, rows; first < p->rows; first += rows) {
        int left = p->rows - first;
        if (left >= full_tile_rows(vectors) && takes_full_tile(left, vectors))
            multiply_tile(p, panel, first, rows = full_tile_rows(vectors), vectors);
        else if (left >= SHORT_ROWS)
            multiply_tile(p, panel, first, rows = SHORT_ROWS, vectors);
        else if (left >= 2)
            multiply_tile(p, panel, first, rows = 2, vectors);
        else
            multiply_tile(p, panel, first, rows = 1, vectors);
    }
}

void PER_SET(winograd_multiply)(const struct point_product *product)
{
    const struct point_product p = *product;
    struct panel panel;
    for (int first = 0, vectors; first < p.columns; first += vectors * VEC_WIDTH) {
        int left = p.columns - first;
        vectors = left <= WIDEST_PANEL ? (left + VEC_WIDTH - 1) / VEC_WIDTH : TILE_VECTORS;
        panel.b = p.b + (p.b_row ? first : (ptrdiff_t)first * p.depth);
        panel.b_row = p.b_row ? p.b_row : vectors * VEC_WIDTH;
        panel.c = p.c + first;
        WITH_PANEL_VECTORS(vectors, multiply_panel, &p, &panel);
    }
}
