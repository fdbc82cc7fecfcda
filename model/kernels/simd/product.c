/* A block of c is done in panels one tile wide. A panel of b is copied, a slice of its depth at a
 * time, into scratch where it is contiguous and padded, and every row of the block passes over it.
 */
#include "model/kernels/product.h"
#include "model/kernels/simd/lanes.h"
#include "model/kernels/tile.h"

extern const struct elementwise_kernels PER_SET(elementwise_kernels);
extern const struct update_kernels PER_SET(update_kernels);

enum { SLICE_DEPTH = 256, PANEL_ROWS = 44 * TILE_ROWS, FLOATS_PER_LINE = 16 };

struct scratch {
    float b[SLICE_DEPTH * TILE_COLUMNS];
    float sums[PANEL_ROWS * TILE_COLUMNS]; /* carried from one slice to the next */
};

/* Some depth of one panel of b. */
struct slice {
    int column, width, first, depth;
    const float *b;
    ptrdiff_t b_step;
};

static int smaller(int a, int b)
{
    return a < b ? a : b;
}

static void pack(const struct product *p, const struct slice *slice, float *packed)
{
    const float *b = p->b + (ptrdiff_t)slice->first * p->columns + slice->column;
    const int depth = slice->depth, width = slice->width, columns = p->columns;
    for (int k = 0; k < depth; k++, b += columns, packed += TILE_COLUMNS) {
        UNROLL
        for (int j = 0; j < TILE_COLUMNS; j += VEC_WIDTH)
            if (j < width)
                vec_store(packed + j, vec_load_first(b + j, width - j));
    }
}

/* Interleaving the first half of the rows with the second, log2(width) times, transposes. */
KERNEL_INLINE void transpose(vec square[VEC_WIDTH])
{
    UNROLL
    for (int round = 0; round < __builtin_ctz(VEC_WIDTH); round++) {
        vec mixed[VEC_WIDTH];
        UNROLL
        for (int i = 0; i < VEC_WIDTH; i++)
            mixed[i] = vec_interleave(square[i / 2], square[i / 2 + VEC_WIDTH / 2], i % 2);
        UNROLL
        for (int i = 0; i < VEC_WIDTH; i++)
            square[i] = mixed[i];
    }
}

static void pack_transposed(const struct product *p, const struct slice *slice, float *packed)
{
    const int depth = slice->depth, width = slice->width;
    const ptrdiff_t stride = p->depth;
    for (int j = 0; j < width; j += VEC_WIDTH) {
        const float *b = p->b + (slice->column + j) * stride + slice->first;
        for (int k = 0; k < depth; k += VEC_WIDTH) {
            vec square[VEC_WIDTH];
            UNROLL
            for (int i = 0; i < VEC_WIDTH; i++)
                square[i] =
                    j + i < width ? vec_load_first(b + i * stride + k, depth - k) : vec_zero();
            transpose(square);
            UNROLL
            for (int i = 0; i < VEC_WIDTH; i++)
                vec_store(packed + (k + i) * TILE_COLUMNS + j, square[i]);
        }
    }
}

/* Says where the tiles find the slice. A copy that only one tile would read is not worth making. */
static void place_slice(const struct product *p, int rows, struct slice *slice, float *packed)
{
    slice->b = packed;
    slice->b_step = TILE_COLUMNS;
    if (p->b_transposed) {
        pack_transposed(p, slice, packed);
    } else if (rows > TILE_ROWS || slice->width % VEC_WIDTH != 0) {
        pack(p, slice, packed);
    } else {
        slice->b = p->b + (ptrdiff_t)slice->first * p->columns + slice->column;
        slice->b_step = p->columns;
    }
}

KERNEL_INLINE void run_tile(const struct product *p, const struct slice *slice, int row, int rows,
                            int vectors, float *sums)
{
    struct tile tile;
    if (slice->first == 0)
        tile_zero(&tile, rows, vectors);
    else
        tile_load(&tile, rows, vectors, sums, TILE_COLUMNS);
    tile_multiply(&tile, rows, vectors, p->a + row * p->a_row + slice->first * p->a_step, p->a_row,
                  p->a_step, slice->b, slice->b_step, slice->depth);
    tile_store(&tile, rows, vectors, sums, TILE_COLUMNS);
}

KERNEL_INLINE int run_tallest_tile(const struct product *p, const struct slice *slice, int row,
                                   int rows_left, int vectors, float *sums)
{
    int rows = rows_left >= TILE_ROWS ? TILE_ROWS : rows_left >= 4 ? 4 : smaller(rows_left, 2);
    if (rows == TILE_ROWS)
        run_tile(p, slice, row, TILE_ROWS, vectors, sums);
    else if (rows == 4)
        run_tile(p, slice, row, 4, vectors, sums);
    else if (rows == 2)
        run_tile(p, slice, row, 2, vectors, sums);
    else
        run_tile(p, slice, row, 1, vectors, sums);
    return rows;
}

/* Adds the slice's terms to the sums of a few rows, and returns how many. */
__attribute__((noinline)) static int run_rows(const struct product *p, const struct slice *slice,
                                              int row, int rows_left, float *sums)
{
    if (slice->width <= VEC_WIDTH)
        return run_tallest_tile(p, slice, row, rows_left, 1, sums);
#if VEC_REGISTERS > 16
    if (slice->width <= 2 * VEC_WIDTH)
        return run_tallest_tile(p, slice, row, rows_left, 2, sums);
    if (slice->width <= 3 * VEC_WIDTH)
        return run_tallest_tile(p, slice, row, rows_left, 3, sums);
#endif
    return run_tallest_tile(p, slice, row, rows_left, TILE_VECTORS, sums);
}

/* Lets what the update needs arrive while the tile multiplies. */
static void prefetch_target(const struct product *p, const struct slice *slice, int row, int rows)
{
    const struct update_target *target = &p->target;
    const float *arrays[] = {target->values, target->slots[0], target->slots[1], target->average};
    for (int i = 0; i < 4; i++) {
        for (int r = row; arrays[i] && r < row + rows; r++) {
            const float *run = arrays[i] + (ptrdiff_t)r * p->columns + slice->column;
            UNROLL
            for (int j = 0; j <= TILE_COLUMNS; j += FLOATS_PER_LINE)
                __builtin_prefetch(run + smaller(j, slice->width - 1), 1);
        }
    }
}

static void finish(const struct product *p, const struct slice *slice, int row, int rows,
                   float *sums)
{
    size_t first = (size_t)row * p->columns + slice->column;
    struct strided runs = {rows, slice->width, TILE_COLUMNS, p->columns};
    if (p->end == PRODUCT_UPDATE) {
        PER_SET(update_kernels).apply(p->update, &p->target, sums, first, runs);
    } else if (p->end == PRODUCT_SEND) {
        PER_SET(elementwise_kernels).send(sums, p->sink, first, runs);
    } else {
        for (int j = 0; p->biases && j < slice->width; j += VEC_WIDTH) {
            vec bias = vec_load_first(p->biases + slice->column + j, slice->width - j);
            for (float *sum = sums + j; sum < sums + rows * TILE_COLUMNS; sum += TILE_COLUMNS)
                vec_store(sum, vec_load(sum) + bias);
        }
        PER_SET(elementwise_kernels).activate(p->activation, sums, p->output + first, runs);
    }
}

static void multiply_panel(const struct product *p, struct product_block panel,
                           struct scratch *scratch)
{
    struct slice slice = {.column = panel.first_column,
                          .width = panel.end_column - panel.first_column};
    for (; slice.first < p->depth; slice.first += slice.depth) {
        slice.depth = smaller(p->depth - slice.first, SLICE_DEPTH);
        bool last = slice.first + slice.depth == p->depth, only = last && slice.first == 0;
        place_slice(p, panel.end_row - panel.first_row, &slice, scratch->b);
        for (int row = panel.first_row, rows; row < panel.end_row; row += rows) {
            float *sums = scratch->sums + (only ? 0 : (row - panel.first_row) * TILE_COLUMNS);
            if (last && p->end == PRODUCT_UPDATE)
                prefetch_target(p, &slice, row, smaller(panel.end_row - row, TILE_ROWS));
            rows = run_rows(p, &slice, row, panel.end_row - row, sums);
            if (last)
                finish(p, &slice, row, rows, sums);
        }
    }
}

static void multiply(const struct product *product, struct product_block block, void *scratch)
{
    for (int row = block.first_row; row < block.end_row; row += PANEL_ROWS) {
        for (int column = block.first_column; column < block.end_column; column += TILE_COLUMNS) {
            struct product_block panel = {row, smaller(row + PANEL_ROWS, block.end_row), column,
                                          smaller(column + TILE_COLUMNS, block.end_column)};
            multiply_panel(product, panel, scratch);
        }
    }
}

static int64_t exercise(int rounds)
{
    volatile float opaque = 0.5f; /* keeps the compiler from knowing or dropping anything */
    struct tile tile;
    UNROLL
    for (int i = 0; i < TILE_SUMS; i++)
        tile.sums[i] = vec_broadcast(opaque);
    vec factor = vec_broadcast(opaque), term = vec_broadcast(opaque);
    for (int round = 0; round < rounds; round++) {
        UNROLL
        for (int i = 0; i < TILE_SUMS; i++)
            tile.sums[i] = vec_fma(tile.sums[i], factor, term);
    }
    UNROLL
    for (int i = 0; i < TILE_SUMS; i++)
        opaque += vec_sum(tile.sums[i]);
    return (int64_t)rounds * TILE_SUMS * VEC_WIDTH;
}

const struct product_kernels PER_SET(product_kernels) = {
    .scratch_bytes = sizeof(struct scratch),
    .multiply = multiply,
    .exercise = exercise,
};
