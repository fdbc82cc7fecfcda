/* The two inner products of convolution: vectors across outputs, or along the sum. */
#include "model/kernels/simd/conv.h"
#include "model/kernels/tile.h"

enum { SHORT_ROWS = 4 }; /* with TILE_ROWS, makes up any even count */

/* Rows past the end repeat the last one. */
KERNEL_INLINE void find_rows(const float **starts, int rows, const float *a,
                             const ptrdiff_t *offsets, int count)
{
    UNROLL
    for (int r = 0; r < rows; r++)
        starts[r] = a + offsets[r < count ? r : count - 1];
}

KERNEL_INLINE void multiply_tile(const struct conv_product *p, int first, int rows, int vectors)
{
    int count = p->row_count - first;
    const float *a[TILE_ROWS];
    find_rows(a, rows, p->a, p->rows + first, count);
    struct tile tile;
    tile_zero(&tile, rows, vectors);
    tile_multiply_indexed(&tile, rows, vectors, a, p->steps, p->b, p->b_row, p->depth);

    float *c = p->c + first * p->c_row;
    UNROLL
    for (int r = 0; r < rows; r++, c += p->c_row) {
        if (r >= count)
            break;
        vec *sums = &tile.sums[r * vectors];
        if (p->accumulate) {
            UNROLL
            for (int v = 0; v < vectors; v++)
                sums[v] += vec_load(c + v * VEC_WIDTH);
        }
        UNROLL
        for (int v = 0; v < vectors; v++)
            vec_store(c + v * VEC_WIDTH, sums[v]);
    }
}

KERNEL_INLINE void multiply_panel(const struct conv_product *p, int vectors)
{
    for (int first = 0; first < p->row_count;) {
        int left = p->row_count - first;
        if (left > 2 * SHORT_ROWS || (left > SHORT_ROWS && left <= TILE_ROWS)) {
            multiply_tile(p, first, TILE_ROWS, vectors);
            first += TILE_ROWS;
        } else {
            multiply_tile(p, first, SHORT_ROWS, vectors);
            first += SHORT_ROWS;
        }
    }
}

void PER_SET(conv_multiply)(const struct conv_product *product)
{
    int vectors = (product->columns + VEC_WIDTH - 1) / VEC_WIDTH;
    if (vectors == TILE_VECTORS)
        multiply_panel(product, TILE_VECTORS);
    else if (vectors == 1)
        multiply_panel(product, 1);
    else if (TILE_VECTORS > 2 && vectors == 2)
        multiply_panel(product, 2);
    else if (TILE_VECTORS > 3)
        multiply_panel(product, 3);
}

KERNEL_INLINE void add_products(vec *sums, const float *const *a, ptrdiff_t at, const float *b,
                                int lanes)
{
    vec weights = vec_load_first(b, lanes);
    UNROLL
    for (int r = 0; r < TILE_ROWS; r++)
        sums[r] = vec_fma(vec_load_first(a[r] + at, lanes), weights, sums[r]);
}

void PER_SET(conv_dot)(const struct conv_dots *d)
{
    for (int first = 0; first < d->row_count; first += TILE_ROWS) {
        int count = d->row_count - first;
        const float *a[TILE_ROWS];
        find_rows(a, TILE_ROWS, d->a, d->rows + first, count);
        struct tile tile;
        tile_zero(&tile, TILE_ROWS, 1);
        for (int run = 0; run < d->runs; run++) {
            const float *b = d->b + (ptrdiff_t)run * d->length;
            int k = 0;
            for (; k + VEC_WIDTH <= d->length; k += VEC_WIDTH)
                add_products(tile.sums, a, run * d->a_run + k, b + k, VEC_WIDTH);
            if (k < d->length)
                add_products(tile.sums, a, run * d->a_run + k, b + k, d->length - k);
        }
        UNROLL
        for (int r = 0; r < TILE_ROWS; r++)
            if (r < count)
                d->c[(first + r) * d->c_row] = vec_sum(tile.sums[r]);
    }
}
