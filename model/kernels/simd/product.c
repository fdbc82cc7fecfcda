/* A block of c is summed in scratch, a patch at a time, and then leaves in long runs. A patch is
 * done in panels one tile wide. A panel of b is copied, a slice of its depth at a time, to where it
 * is contiguous and padded, and every row of the patch passes over it in the first-level cache. */
#include "model/kernels/product_bfloat16.h"
#include "model/kernels/simd/transpose.h"
#include "model/kernels/tile.h"

extern const struct elementwise_kernels PER_SET(elementwise_kernels);
extern const struct update_kernels PER_SET(update_kernels);

enum {
    /* Enough sums in one row to hide the latency of a multiply-add. */
    SKIPPING_VECTORS = 8,
    SKIPPING_COLUMNS = SKIPPING_VECTORS * VEC_WIDTH,
    SLICE_FLOATS = 6656, /* 26 KB */
    DEEPEST_SLICE = 256,
    PATCH_COLUMNS = 128,
    PATCH_FLOATS = 22 * TILE_ROWS * PATCH_COLUMNS,
};

struct scratch {
    float sums[PATCH_FLOATS];
    union {
        struct {
            float b[SLICE_FLOATS], transposed_sums[PATCH_FLOATS];
        };
        struct paired_slice paired;
    };
};

struct patch {
    int row, rows, column, columns;
    float *sums;
    int stride; /* of `sums`: whole panels */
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

static int round_up(int count, int unit)
{
    return (count + unit - 1) / unit * unit;
}

/* The size of the fewest equal pieces of at most `most`, in whole units. */
static int even_piece(int size, int most, int unit)
{
    int pieces = (size - 1) / (most / unit * unit) + 1;
    return round_up((size - 1) / pieces + 1, unit);
}

static int panel_columns(const struct product *p)
{
    return p->skips_zeros ? SKIPPING_COLUMNS : TILE_COLUMNS;
}

KERNEL_INLINE void pack(const struct slice *slice, int width, int padded_width, float *packed)
{
    const float *b = slice->b;
    const ptrdiff_t step = slice->b_step;
    for (int k = slice->depth; k > 0; k--, b += step, packed += padded_width) {
        UNROLL
        for (int j = 0; j < padded_width; j += VEC_WIDTH)
            vec_store(packed + j, j < width ? vec_load_first(b + j, width - j) : vec_zero());
    }
}

/* Says where the tiles find the slice. A copy that only one tile would read is not worth making. */
KERNEL_INLINE void place_slice(const struct product *p, bool one_tile, int padded_width,
                               struct slice *slice, float *packed)
{
    bool whole = slice->width == padded_width;
    if (p->b_transposed) {
        if (!whole)
            memset(packed, 0, sizeof(float) * slice->depth * padded_width);
        transpose(p->b + (ptrdiff_t)slice->column * p->depth + slice->first, packed,
                  (struct strided){slice->width, slice->depth, p->depth, padded_width});
    } else {
        slice->b = p->b + (ptrdiff_t)slice->first * p->columns + slice->column;
        slice->b_step = p->columns;
        if (p->b_panel) {
            slice->b = p->b + slice->column / SKIPPING_COLUMNS * p->b_panel +
                       (ptrdiff_t)slice->first * SKIPPING_COLUMNS +
                       slice->column % SKIPPING_COLUMNS;
            slice->b_step = SKIPPING_COLUMNS;
            whole = true;
            one_tile |= padded_width == SKIPPING_COLUMNS;
        }
        if (whole && one_tile)
            return;
        if (whole)
            pack(slice, padded_width, padded_width, packed);
        else
            pack(slice, slice->width, padded_width, packed);
    }
    slice->b = packed;
    slice->b_step = padded_width;
}

/* With constant steps and the loop unrolled, few instructions are left but loads and multiply-adds.
 * That counts where two threads share a core. */
KERNEL_INLINE void multiply_packed(struct tile *tile, const float *a, ptrdiff_t a_row,
                                   ptrdiff_t a_step, const float *b, size_t depth)
{
#pragma GCC unroll 4
    for (const float *end = b + depth * TILE_COLUMNS; b != end; a += a_step, b += TILE_COLUMNS)
        tile_multiply(tile, TILE_ROWS, TILE_VECTORS, a, a_row, 0, b, 0, 1);
}

KERNEL_INLINE void run_tile(const struct product *p, const struct patch *patch,
                            const struct slice *slice, int row, int rows, int vectors)
{
    float *sums = patch->sums + row * patch->stride + (slice->column - patch->column);
    const float *a = p->a + (patch->row + row) * p->a_row + slice->first * p->a_step;
    struct tile tile;
    if (slice->first == 0)
        tile_zero(&tile, rows, vectors);
    else
        tile_load(&tile, rows, vectors, sums, patch->stride);
    bool usual = rows == TILE_ROWS && vectors == TILE_VECTORS && slice->b_step == TILE_COLUMNS;
    if (usual && p->a_step == 1)
        multiply_packed(&tile, a, p->a_row, 1, slice->b, slice->depth);
    else if (usual && p->a_row == 1)
        multiply_packed(&tile, a, 1, p->a_step, slice->b, slice->depth);
    else
        tile_multiply(&tile, rows, vectors, a, p->a_row, p->a_step, slice->b, slice->b_step,
                      slice->depth);
    tile_store(&tile, rows, vectors, sums, patch->stride);
}

KERNEL_INLINE void run_tiles(const struct product *p, const struct patch *patch,
                             const struct slice *slice, int vectors)
{
    int row = 0;
    for (; row + TILE_ROWS <= patch->rows; row += TILE_ROWS)
        run_tile(p, patch, slice, row, TILE_ROWS, vectors);
    UNROLL
    for (int rows = 4; rows > 0; rows /= 2) {
        if (row + rows <= patch->rows) {
            run_tile(p, patch, slice, row, rows, vectors);
            row += rows;
        }
    }
}

__attribute__((noinline)) static void
add_all_terms(const struct product *p, const struct patch *patch, struct slice slice, float *packed)
{
    place_slice(p, patch->rows <= TILE_ROWS, TILE_COLUMNS, &slice, packed);
    UNROLL
    for (int vectors = 1; vectors <= TILE_VECTORS; vectors++)
        if (round_up(slice.width, VEC_WIDTH) == vectors * VEC_WIDTH)
            run_tiles(p, patch, &slice, vectors);
}

/* Of at most 64 elements. A NaN is not zero. */
KERNEL_INLINE uint64_t nonzero_bits(const float *a, int count)
{
    uint64_t bits = 0;
    int k = 0;
#pragma GCC unroll 8
    for (; k + VEC_WIDTH <= count; k += VEC_WIDTH)
        bits |= (uint64_t)vec_bits(vec_load(a + k) != 0) << k;
    if (k < count)
        bits |= (uint64_t)vec_bits(vec_load_first(a + k, count - k) != 0) << k;
    return bits;
}

KERNEL_INLINE void add_marked_terms(vec sums[SKIPPING_VECTORS], uint64_t marks, const float *a,
                                    const float *b, size_t b_step)
{
    for (; marks != 0; marks &= marks - 1) {
        size_t k = (unsigned)__builtin_ctzll(marks);
        const float *row = b + k * b_step;
        UNROLL
        for (int v = 0; v < SKIPPING_VECTORS; v++, row += VEC_WIDTH)
            sums[v] = vec_fma(vec_broadcast(a[k]), vec_load(row), sums[v]);
    }
}

KERNEL_INLINE void run_skipping_tile(const struct slice *slice, const float *a, size_t b_step,
                                     float *c)
{
    vec sums[SKIPPING_VECTORS];
    UNROLL
    for (int v = 0; v < SKIPPING_VECTORS; v++)
        sums[v] = slice->first == 0 ? vec_zero() : vec_load(c + v * VEC_WIDTH);
    const float *b = slice->b;
    for (int left = slice->depth; left > 0; left -= 64, a += 64, b += 64 * b_step)
        add_marked_terms(sums, left >= 64 ? nonzero_bits(a, 64) : nonzero_bits(a, left), a, b,
                         b_step);
    UNROLL
    for (int v = 0; v < SKIPPING_VECTORS; v++)
        vec_store(c + v * VEC_WIDTH, sums[v]);
}

__attribute__((noinline)) static void add_nonzero_terms(const struct product *p,
                                                        const struct patch *patch,
                                                        struct slice slice, float *packed)
{
    place_slice(p, patch->rows <= 2, SKIPPING_COLUMNS, &slice, packed);
    const ptrdiff_t a_row = p->a_row, c_row = patch->stride;
    const float *a = p->a + patch->row * a_row + slice.first;
    float *c = patch->sums + (slice.column - patch->column);
    for (int left = patch->rows; left > 0; left--, a += a_row, c += c_row) {
        if (slice.b == packed)
            run_skipping_tile(&slice, a, SKIPPING_COLUMNS, c);
        else
            run_skipping_tile(&slice, a, slice.b_step, c);
    }
}

static void sum_patch(const struct product *p, const struct patch *patch, float *packed)
{
    const int panel = panel_columns(p), end = patch->column + patch->columns;
    const int depth = even_piece(p->depth, smaller(SLICE_FLOATS / panel, DEEPEST_SLICE), 8);
    for (int first = 0; first < p->depth; first += depth) {
        for (int column = patch->column; column < end; column += panel) {
            struct slice slice = {.column = column,
                                  .width = smaller(panel, end - column),
                                  .first = first,
                                  .depth = smaller(depth, p->depth - first)};
            (p->skips_zeros ? add_nonzero_terms : add_all_terms)(p, patch, slice, packed);
        }
    }
}

static void add_biases(const struct patch *patch, const float *biases)
{
    for (int j = 0; j < patch->columns; j += VEC_WIDTH) {
        vec bias = vec_load_first(biases + patch->column + j, patch->columns - j);
        float *sum = patch->sums + j;
        for (int row = patch->rows, stride = patch->stride; row > 0; row--, sum += stride)
            vec_store(sum, vec_load(sum) + bias);
    }
}

static void finish_patch(const struct product *p, const struct patch *patch, float *spare)
{
    const float *sums = patch->sums;
    size_t first = (size_t)patch->row * p->columns + patch->column;
    struct strided runs = {patch->rows, patch->columns, patch->stride, p->columns};
    if (p->biases)
        add_biases(patch, p->biases);
    if (p->c_transposed) {
        runs.to_stride = round_up(patch->rows, VEC_WIDTH);
        transpose(sums, spare, runs);
        sums = spare;
        first = (size_t)patch->column * p->rows + patch->row;
        runs = (struct strided){patch->columns, patch->rows, runs.to_stride, p->rows};
    }
    if (runs.width == runs.from_stride && runs.width == runs.to_stride)
        runs = one_run(runs.rows * runs.width);
    if (p->end == PRODUCT_UPDATE)
        PER_SET(update_kernels).apply(p->update, &p->target, sums, first, runs);
    else if (p->end == PRODUCT_SEND)
        PER_SET(elementwise_kernels).send(sums, p->sink, first, runs);
    else
        PER_SET(elementwise_kernels).activate(p->activation, sums, p->output + first, runs);
}

/* A patch is long in the direction in which c will be stored. */
static void multiply(const struct product *p, struct product_block block, void *memory)
{
    struct scratch *scratch = memory;
    const int panel = panel_columns(p), height = block.end_row - block.first_row;
    const int width = block.end_column - block.first_column;
    if (height == 0 || width == 0)
        return;
    const int columns = p->c_transposed ? panel : even_piece(width, PATCH_COLUMNS, panel);
    const int rows =
        even_piece(height, PATCH_FLOATS / columns, p->c_transposed ? VEC_WIDTH : TILE_ROWS);
    for (int row = block.first_row; row < block.end_row; row += rows) {
        for (int column = block.first_column; column < block.end_column; column += columns) {
            struct patch patch = {row,           smaller(rows, block.end_row - row),
                                  column,        smaller(columns, block.end_column - column),
                                  scratch->sums, columns};
            if (p->bfloat16)
                product_sum_in_bfloat16(
                    p,
                    (struct product_block){row, row + patch.rows, column, column + patch.columns},
                    patch.sums, patch.stride, &scratch->paired);
            else
                sum_patch(p, &patch, scratch->b);
            finish_patch(p, &patch, scratch->transposed_sums);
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
    .skipping_columns = SKIPPING_COLUMNS,
    .multiply = multiply,
    .transpose = transpose,
    .exercise = exercise,
};
