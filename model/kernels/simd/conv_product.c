/* The two inner products of convolution: vectors across outputs, or along the sum. */
#include "model/kernels/simd/conv.h"
#include "model/kernels/simd/conv_tiles.h"

/* Rows past the end repeat the last one. */
KERNEL_INLINE void find_rows(const float **starts, int rows, const float *a,
                             const ptrdiff_t *offsets, int count)
{
    UNROLL
    for (int r = 0; r < rows; r++)
        starts[r] = a + offsets[r < count ? r : count - 1];
}

/* A product, with what all its tiles share. */
struct panel {
    struct conv_product product;
    struct conv_store store; /* without the bias, which the sums start from */
    enum store_kind kind;
    int last_lanes;
    _Alignas(vec) float bias[WIDEST_PANEL];
};

KERNEL_INLINE void store_tile(const struct panel *panel, enum store_kind kind,
                              const struct tile *tile, int first, int rows, int vectors)
{
    const struct conv_product *p = &panel->product;
    UNROLL
    for (int r = 0; r < rows; r++) {
        if (first + r >= p->row_count)
            break;
        ptrdiff_t at = p->targets[first + r] + p->first_channel;
        UNROLL
        for (int v = 0; v < vectors; v++)
            store_vector(&panel->store, kind, at + v * VEC_WIDTH, tile->sums[r * vectors + v],
                         v < vectors - 1 || !VEC_MASKS ? VEC_WIDTH : panel->last_lanes);
    }
}

KERNEL_INLINE void multiply_tile(const struct panel *panel, int first, int rows, int vectors)
{
    const struct conv_product *p = &panel->product;
    int count = p->row_count - first;
    const float *a[TALL_ROWS];
    find_rows(a, rows, p->a, p->rows + first, count);
    struct tile tile;
    tile_load(&tile, rows, vectors, panel->bias, 0);
    for (ptrdiff_t k = 0; k < p->depth; k += LOOKAHEAD_DEPTH) {
        lookahead_step(p->ahead);
        tile_multiply_indexed(&tile, rows, vectors, a, p->steps + k, p->b + k * vectors * VEC_WIDTH,
                              vectors * VEC_WIDTH, smaller(LOOKAHEAD_DEPTH, p->depth - k));
    }

    if (panel->kind == STORE_LINEAR) {
        store_tile(panel, STORE_LINEAR, &tile, first, rows, vectors);
    } else if (panel->kind == STORE_RELU) {
        store_tile(panel, STORE_RELU, &tile, first, rows, vectors);
    } else if (panel->kind == STORE_THROUGH_RELU) {
        store_tile(panel, STORE_THROUGH_RELU, &tile, first, rows, vectors);
    } else if (panel->kind == STORE_THROUGH_SLOPE) {
        store_tile(panel, STORE_THROUGH_SLOPE, &tile, first, rows, vectors);
    } else if (panel->kind == STORE_ADD) {
        store_tile(panel, STORE_ADD, &tile, first, rows, vectors);
    } else if (panel->kind == STORE_ADD_RELU) {
        store_tile(panel, STORE_ADD_RELU, &tile, first, rows, vectors);
    } else if (panel->kind == STORE_HARD_SWISH) {
        store_tile(panel, STORE_HARD_SWISH, &tile, first, rows, vectors);
    } else {
        _Alignas(vec) float sums[TILE_SUMS * VEC_WIDTH];
        tile_store(&tile, rows, vectors, sums, vectors * VEC_WIDTH);
        PER_SET(conv_store)
        (&panel->store, p->targets + first, count < rows ? count : rows, p->first_channel,
         p->columns, sums, vectors * VEC_WIDTH);
    }
}

KERNEL_INLINE void multiply_panel(const struct conv_product *p, int vectors)
{
    struct panel panel;
    panel.product = *p;
    panel.store = *p->store;
    panel.store.bias = NULL;
    panel.last_lanes = p->columns - (vectors - 1) * VEC_WIDTH;
    panel.kind = store_kind_of(p->store, VEC_MASKS ? VEC_WIDTH : panel.last_lanes);
    UNROLL
    for (int j = 0; j < vectors * VEC_WIDTH; j += VEC_WIDTH)
        vec_store(panel.bias + j, store_bias(p->store, p->first_channel + j, p->columns - j));

    for (int first = 0; first < panel.product.row_count;) {
        if (takes_full_tile(panel.product.row_count - first, vectors)) {
            multiply_tile(&panel, first, full_tile_rows(vectors), vectors);
            first += full_tile_rows(vectors);
        } else {
            multiply_tile(&panel, first, SHORT_ROWS, vectors);
            first += SHORT_ROWS;
        }
    }
}

void PER_SET(conv_multiply)(const struct conv_product *product)
{
    int vectors = (product->columns + VEC_WIDTH - 1) / VEC_WIDTH;
    WITH_PANEL_VECTORS(vectors, multiply_panel, product);
}

KERNEL_INLINE void add_products(vec *sums, const float *const *a, ptrdiff_t at, const float *b,
                                int lanes)
{
    vec weights = vec_load_first(b, lanes);
    UNROLL
    for (int r = 0; r < TALL_ROWS; r++)
        sums[r] = vec_fma(vec_load_first(a[r] + at, lanes), weights, sums[r]);
}

void PER_SET(conv_dot)(const struct conv_dots *d)
{
    for (int first = 0; first < d->row_count; first += TALL_ROWS) {
        lookahead_step(d->ahead);
        int count = d->row_count - first;
        const float *a[TALL_ROWS];
        find_rows(a, TALL_ROWS, d->a, d->rows + first, count);
        struct tile tile;
        tile_zero(&tile, TALL_ROWS, 1);
        for (int run = 0; run < d->runs; run++) {
            const float *b = d->b + (ptrdiff_t)run * d->length;
            int k = 0;
            for (; k + VEC_WIDTH <= d->length; k += VEC_WIDTH)
                add_products(tile.sums, a, run * d->a_run + k, b + k, VEC_WIDTH);
            if (k < d->length)
                add_products(tile.sums, a, run * d->a_run + k, b + k, d->length - k);
        }
        UNROLL
        for (int r = 0; r < TALL_ROWS; r++)
            if (r < count)
                d->c[(first + r) * d->c_row] = vec_sum(tile.sums[r]);
    }
}
