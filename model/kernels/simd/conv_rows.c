/* Moving rows of channels into and out of a convolution's working memory. */
#include "model/kernels/simd/conv.h"
#include "model/kernels/simd/lanes.h"

typedef float quad __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float))));

static void transpose_4x4(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_row)
{
    quad a = *(const quad *)from, b = *(const quad *)(from + from_row);
    quad c = *(const quad *)(from + 2 * from_row), d = *(const quad *)(from + 3 * from_row);
    quad ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
    quad cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
    *(quad *)to = __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5);
    *(quad *)(to + to_row) = __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7);
    *(quad *)(to + 2 * to_row) = __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5);
    *(quad *)(to + 3 * to_row) = __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7);
}

static void copy_transposed(float *to, ptrdiff_t to_row, const float *from, ptrdiff_t from_column,
                            int rows, int columns)
{
    int whole_rows = rows & ~3, whole_columns = columns & ~3;
    for (int r = 0; r < whole_rows; r += 4)
        for (int j = 0; j < whole_columns; j += 4)
            transpose_4x4(to + r * to_row + j, to_row, from + j * from_column + r, from_column);
    for (int r = 0; r < rows; r++)
        for (int j = r < whole_rows ? whole_columns : 0; j < columns; j++)
            to[r * to_row + j] = from[j * from_column + r];
}

void PER_SET(conv_copy)(float *to, ptrdiff_t to_row, struct matrix_view from, int rows, int columns)
{
    if (from.column != 1) {
        copy_transposed(to, to_row, from.values, from.column, rows, columns);
        return;
    }
    for (int r = 0; r < rows; r++, to += to_row, from.values += from.row) {
        int j = 0;
        for (; j + VEC_WIDTH <= columns; j += VEC_WIDTH)
            vec_store(to + j, vec_load(from.values + j));
        if (j < columns)
            vec_store_first(to + j, vec_load_first(from.values + j, columns - j), columns - j);
    }
}

/* Only the last vector may be short. */
KERNEL_INLINE void add_columns(float *to, const float *from, ptrdiff_t from_row, ptrdiff_t rows,
                               bool accumulate, int vectors, int last_lanes)
{
    vec sums[4] = {0};
    for (ptrdiff_t r = 0; r < rows; r++, from += from_row) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            sums[v] +=
                vec_load_first(from + v * VEC_WIDTH, v < vectors - 1 ? VEC_WIDTH : last_lanes);
    }
    UNROLL
    for (int v = 0; v < vectors; v++, to += VEC_WIDTH) {
        int lanes = v < vectors - 1 ? VEC_WIDTH : last_lanes;
        vec_store_first(to, accumulate ? sums[v] + vec_load_first(to, lanes) : sums[v], lanes);
    }
}

void PER_SET(conv_add_rows)(float *to, const float *from, ptrdiff_t from_row, ptrdiff_t rows,
                            int columns, bool accumulate)
{
    enum { BAND = 64 }; /* rows that stay in cache while their columns take turns */
    for (ptrdiff_t first = 0; first == 0 || first < rows; first += BAND, accumulate = true) {
        ptrdiff_t count = rows - first < BAND ? rows - first : BAND;
        const float *band = from + first * from_row;
        int j = 0;
        for (; j + 4 * VEC_WIDTH <= columns; j += 4 * VEC_WIDTH)
            add_columns(to + j, band + j, from_row, count, accumulate, 4, VEC_WIDTH);
        for (; j + VEC_WIDTH < columns; j += 2 * VEC_WIDTH)
            add_columns(to + j, band + j, from_row, count, accumulate, 2, columns - j - VEC_WIDTH);
        if (j < columns)
            add_columns(to + j, band + j, from_row, count, accumulate, 1, columns - j);
    }
}

KERNEL_INLINE void pool_column(struct conv_store store, const ptrdiff_t *pixels, int count,
                               int channel, int lanes, const float *sums, ptrdiff_t sums_row)
{
    vec bias = store_bias(&store, channel, lanes);
    for (int r = 0; r < count; r++) {
        vec cells[WINDOW_CELLS];
        UNROLL
        for (int i = 0; i < WINDOW_CELLS; i++, sums += sums_row)
            cells[i] = vec_load(sums);
        store_window(&store, pixels[r] + channel, cells, bias, lanes);
    }
}

KERNEL_INLINE void store_column(struct conv_store store, const ptrdiff_t *pixels, int count,
                                int channel, int lanes, const float *sums, ptrdiff_t sums_row)
{
    vec bias = store_bias(&store, channel, lanes);
    for (int r = 0; r < count; r++)
        store_vector(&store, STORE_ANY, pixels[r] + channel, vec_load(sums + r * sums_row) + bias,
                     lanes);
}

KERNEL_INLINE void store_whole_columns(struct conv_store store, const ptrdiff_t *pixels, int count,
                                       int first_channel, int channels, const float *sums,
                                       ptrdiff_t sums_row)
{
    for (int j = 0; j < channels; j += VEC_WIDTH)
        store_column(store, pixels, count, first_channel + j, VEC_WIDTH, sums + j, sums_row);
}

void PER_SET(conv_store)(const struct conv_store *given, const ptrdiff_t *pixels, int count,
                         int first_channel, int channels, const float *sums, ptrdiff_t sums_row)
{
    struct conv_store store = *given;
    if (store.pools) {
        for (int j = 0; j < channels; j += VEC_WIDTH)
            pool_column(store, pixels, count, first_channel + j, channels - j, sums + j, sums_row);
        return;
    }
    int whole = channels - channels % VEC_WIDTH;
    WITH_CONSTANT_FORWARD(store.activation, store_whole_columns(store, pixels, count, first_channel,
                                                                whole, sums, sums_row));
    if (whole < channels)
        store_column(store, pixels, count, first_channel + whole, channels - whole, sums + whole,
                     sums_row);
}
