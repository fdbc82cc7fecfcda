/* conv_kernels.multiply on AMX. Sixteen rows at a time keep their sums in tiles 0 to 4, one for
 * each vector of the panel. The others take sixteen words of a's rows, and sixteen rows of b.
 *
 * A tile is loaded from evenly spaced rows of neighbouring words. Where the product's tables do not
 * describe such rows, they are gathered first, one step before they are needed. */
#include "model/kernels/simd/bfloat16/amx.h"
#include "model/kernels/simd/bfloat16/entry_points.h"
#include "model/kernels/simd/conv_tiles.h"

_Static_assert(WIDEST_PANEL == 5 * VEC_WIDTH, "a tile for each vector");

/* Up to sixteen entries of a table. */
struct offsets {
    const ptrdiff_t *values;
    int count;
    uint32_t run_starts; /* bit i is set unless entry i is one more than entry i - 1 */
};

KERNEL_INLINE struct offsets offsets_at(const ptrdiff_t *table, int first, int end)
{
    struct offsets some = {table + first, smaller(end - first, AMX_ROWS), 1};
    if (some.count == AMX_ROWS) {
        ptrdiff_t gaps = 0;
        for (int i = 0; i < AMX_ROWS; i++)
            gaps |= (some.values[i] - i) ^ some.values[0];
        if (gaps == 0)
            return some;
    }
    for (int i = 1; i < some.count; i++)
        some.run_starts |= (uint32_t)(some.values[i] != some.values[i - 1] + 1) << i;
    return some;
}

/* The distance between sixteen evenly spaced entries, else 0. */
static ptrdiff_t spacing_of(struct offsets some)
{
    if (some.count < AMX_ROWS)
        return 0;
    ptrdiff_t spacing = some.values[1] - some.values[0];
    for (int i = 2; i < AMX_ROWS; i++)
        if (some.values[i] - some.values[i - 1] != spacing)
            return 0;
    return spacing;
}

/* Word j of line i is a[outer[i] + inner[j]], or zero past the end of either. */
KERNEL_INLINE void gather(vec lines[AMX_ROWS], const float *a, struct offsets outer,
                          struct offsets inner)
{
    UNROLL
    for (int i = 0; i < AMX_ROWS; i++)
        lines[i] = vec_zero();
    for (uint32_t starts = inner.run_starts; starts != 0;) {
        int first = __builtin_ctz(starts);
        starts &= starts - 1;
        int count = (starts ? __builtin_ctz(starts) : inner.count) - first;
        const float *run = a + inner.values[first];
        UNROLL
        for (int i = 0; i < AMX_ROWS; i++)
            if (i < outer.count)
                lines[i] = vec_load_lanes(lines[i], run + outer.values[i], first, count);
    }
}

struct operand {
    const float *values;
    ptrdiff_t row;
};

/* Sixteen rows of a product. */
struct strip {
    const struct conv_product *product;
    struct offsets rows;
    ptrdiff_t spacing;
    vec gathered[2][AMX_ROWS];
};

/* A correlation has runs along its steps, and its weight gradient along its rows. */
static struct operand find_a(struct strip *strip, int first_step)
{
    const struct conv_product *p = strip->product;
    struct offsets rows = strip->rows, steps = offsets_at(p->steps, first_step, p->depth);
    if (strip->spacing && steps.count == AMX_ROWS && steps.run_starts == 1)
        return (struct operand){p->a + rows.values[0] + steps.values[0], strip->spacing};
    vec lines[AMX_ROWS], *to = strip->gathered[first_step / AMX_ROWS % 2];
    if (__builtin_popcount(steps.run_starts) <= __builtin_popcount(rows.run_starts) + 2) {
        gather(lines, p->a, rows, steps);
    } else {
        gather(lines, p->a, steps, rows);
        transpose_words(lines);
    }
    UNROLL
    for (int i = 0; i < AMX_ROWS; i++)
        to[i] = lines[i];
    return (struct operand){(const float *)to, VEC_WIDTH};
}

struct panel {
    int vectors;
    ptrdiff_t row;
    const float *last_rows; /* those that do not fill a tile, and then zeros */
};

#define ADD_PRODUCT(sums, a_tile, b_tile)                                                          \
    if ((sums) < panel->vectors) {                                                                 \
        AMX_LOAD(b_tile, b + (sums)*VEC_WIDTH, panel->row);                                        \
        AMX_MULTIPLY(sums, a_tile, b_tile);                                                        \
    }

/* A load must wait for the products that still read its tile, so tiles take turns. */
KERNEL_INLINE void add_step(const struct panel *panel, struct operand a, const float *b, bool odd)
{
    if (odd && panel->vectors <= 4) {
        AMX_LOAD(4, a.values, a.row);
        ADD_PRODUCT(0, 4, 6)
        ADD_PRODUCT(1, 4, 7)
        ADD_PRODUCT(2, 4, 6)
        ADD_PRODUCT(3, 4, 7)
    } else {
        AMX_LOAD(5, a.values, a.row);
        ADD_PRODUCT(0, 5, 6)
        ADD_PRODUCT(1, 5, 7)
        ADD_PRODUCT(2, 5, 6)
        ADD_PRODUCT(3, 5, 7)
        ADD_PRODUCT(4, 5, 6)
    }
}

#define EACH_SUMS_TILE(ACTION) ACTION(0) ACTION(1) ACTION(2) ACTION(3) ACTION(4)
#define ZERO_SUMS(tile)                                                                            \
    if ((tile) < panel->vectors)                                                                   \
        AMX_ZERO(tile);
#define STORE_SUMS(tile)                                                                           \
    if ((tile) < panel->vectors)                                                                   \
        AMX_STORE(tile, sums + (tile)*VEC_WIDTH, panel->row);

static void sum_strip(const struct conv_product *p, const struct panel *panel, int first_row,
                      float *sums)
{
    struct strip strip;
    strip.product = p;
    strip.rows = offsets_at(p->rows, first_row, p->row_count);
    strip.spacing = spacing_of(strip.rows);
    EACH_SUMS_TILE(ZERO_SUMS)
    struct operand next = p->depth > 0 ? find_a(&strip, 0) : (struct operand){0};
    for (int k = 0; k < p->depth; k += AMX_ROWS) {
        struct operand a = next;
        lookahead_steps(p->ahead, AMX_ROWS * AMX_ROWS / (TILE_ROWS * LOOKAHEAD_DEPTH));
        if (k + AMX_ROWS < p->depth)
            next = find_a(&strip, k + AMX_ROWS);
        add_step(panel, a, k + AMX_ROWS <= p->depth ? p->b + k * panel->row : panel->last_rows,
                 k / AMX_ROWS % 2);
    }
    EACH_SUMS_TILE(STORE_SUMS)
}

void PER_SET(amx_multiply)(const struct conv_product *p)
{
    _Alignas(vec) float last_rows[AMX_ROWS * WIDEST_PANEL], sums[AMX_ROWS * WIDEST_PANEL];
    struct panel panel = {.vectors = divide_up(p->columns, VEC_WIDTH), .last_rows = last_rows};
    panel.row = panel.vectors * VEC_WIDTH;
    ptrdiff_t left = p->depth % AMX_ROWS;
    if (left > 0) {
        memcpy(last_rows, p->b + (p->depth - left) * panel.row, left * panel.row * sizeof(float));
        memset(last_rows + left * panel.row, 0, (AMX_ROWS - left) * panel.row * sizeof(float));
    }
    amx_configure();
    for (int first = 0; first < p->row_count; first += AMX_ROWS) {
        int rows = smaller(p->row_count - first, AMX_ROWS);
        sum_strip(p, &panel, first, sums);
        PER_SET(conv_store)
        (p->store, p->targets + first, rows, p->first_channel, p->columns, sums, panel.row);
    }
}
