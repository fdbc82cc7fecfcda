/* Rounding floats to bfloat16, and putting them in the pairs that a product needs. */
#include <assert.h>

#include "model/kernels/simd/bfloat16/entry_points.h"
#include "model/kernels/simd/bfloat16/instructions.h"
#include "model/kernels/simd/winograd_filter.h"

/* Of `count` floats, which may be more than two vectors hold. */
KERNEL_INLINE vec load_neighbours(const float *from, int count)
{
    vec upper =
        count > VEC_WIDTH ? vec_load_first(from + VEC_WIDTH, count - VEC_WIDTH) : vec_zero();
    return vec_pair_neighbours(vec_load_first(from, count), upper);
}

/* One long row instead of many short ones, if they follow each other on both sides. */
KERNEL_INLINE struct pairing join_rows(struct pairing p, int columns_to_a_word)
{
    if (p.from_row == p.columns && p.to_row * columns_to_a_word == p.columns &&
        (int64_t)p.rows * p.columns <= INT32_MAX) {
        p.columns *= p.rows;
        p.rows = 1;
    }
    return p;
}

/* Pixels of three colours, eight at a time. Returns how many were done. */
static int pair_colours(float *to, const float *from, int pixels)
{
    int done = 0;
    for (; done + 8 <= pixels; done += 8, from += 3 * 8, to += VEC_WIDTH) {
        paired_halves h = (paired_halves)load_neighbours(from, 3 * 8); /* the last are zero */
        vec_store(to, (vec)__builtin_shufflevector(h, h, 0, 1, 2, 31, 3, 4, 5, 31, 6, 7, 8, 31, 9,
                                                   10, 11, 31, 12, 13, 14, 31, 15, 16, 17, 31, 18,
                                                   19, 20, 31, 21, 22, 23, 31));
    }
    return done;
}

void PER_SET(pair_columns)(const struct pairing *pairing, const float *from)
{
    struct pairing p = join_rows(*pairing, 2);
    if (p.columns == 3 && p.from_row == 3 && p.to_row == 2) {
        int done = pair_colours(p.to, from, p.rows);
        p.rows -= done;
        p.to += done * p.to_row;
        from += done * p.from_row;
    }
    for (int r = 0; r < p.rows; r++, p.to += p.to_row, from += p.from_row) {
        int j = 0;
        for (; j + 2 * VEC_WIDTH <= p.columns; j += 2 * VEC_WIDTH)
            vec_store(p.to + j / 2, load_neighbours(from + j, 2 * VEC_WIDTH));
        if (j < p.columns)
            vec_store_first(p.to + j / 2, load_neighbours(from + j, p.columns - j),
                            divide_up(p.columns - j, 2));
    }
}

KERNEL_INLINE void pair_vectors(float *to, const float *first, const float *second, ptrdiff_t at,
                                int lanes)
{
    vec partner = second ? vec_load_first(second + at, lanes) : vec_zero();
    vec_store_first(to, vec_pair_lanes(vec_load_first(first + at, lanes), partner), lanes);
}

void PER_SET(pair_matrices)(const struct pairing *pairing, const float *first, const float *second)
{
    assert(first);
    struct pairing p = join_rows(*pairing, 1);
    for (ptrdiff_t r = 0; r < p.rows; r++, p.to += p.to_row) {
        int j = 0;
        for (; j + VEC_WIDTH <= p.columns; j += VEC_WIDTH)
            pair_vectors(p.to + j, first, second, r * p.from_row + j, VEC_WIDTH);
        if (j < p.columns)
            pair_vectors(p.to + j, first, second, r * p.from_row + j, p.columns - j);
    }
}

/* Up to 32 rows and 16 columns of a matrix that is stored by columns. */
KERNEL_INLINE void pair_turned_square(float *to, ptrdiff_t to_row, const float *from,
                                      ptrdiff_t from_column, int rows, int columns)
{
    vec square[VEC_WIDTH];
    UNROLL
    for (int j = 0; j < VEC_WIDTH; j++)
        square[j] = j < columns ? load_neighbours(from + j * from_column, rows) : vec_zero();
    transpose_words(square);
    UNROLL
    for (int r = 0; r < VEC_WIDTH; r++)
        if (2 * r < rows)
            vec_store_first(to + r * to_row, square[r], columns);
}

void PER_SET(pair_rows)(float *to, ptrdiff_t to_row, struct matrix_view from, int rows, int columns)
{
    if (from.column == 1) {
        ptrdiff_t pairs = rows / 2, step = 2 * from.row;
        if (pairs > 0)
            PER_SET(pair_matrices)
        (&(struct pairing){to, to_row, step, pairs, columns}, from.values, from.values + from.row);
        if (rows % 2)
            PER_SET(pair_matrices)
        (&(struct pairing){to + pairs * to_row, to_row, step, 1, columns},
         from.values + pairs * step, NULL);
        return;
    }
    for (int j = 0; j < columns; j += VEC_WIDTH) {
        for (int r = 0; r < rows; r += 2 * VEC_WIDTH) {
            float *square = to + r / 2 * to_row + j;
            const float *corner = from.values + j * from.column + r;
            if (r + 2 * VEC_WIDTH <= rows && j + VEC_WIDTH <= columns)
                pair_turned_square(square, to_row, corner, from.column, 2 * VEC_WIDTH, VEC_WIDTH);
            else
                pair_turned_square(square, to_row, corner, from.column, rows - r, columns - j);
        }
    }
}

void PER_SET(pair_again)(const struct pairing *pairing, const float *from)
{
    struct pairing p = *pairing;
    for (int left = p.rows; left > 1; left -= 2, p.to += p.to_row, from += 2 * p.from_row)
        for (int j = 0; j < p.columns; j += VEC_WIDTH)
            vec_store(p.to + j, (vec)(load_halves(from + j / 2) |
                                      load_halves(from + p.from_row + j / 2) << 16));
    for (int j = 0; p.rows % 2 && j < p.columns; j += VEC_WIDTH)
        vec_store(p.to + j, (vec)load_halves(from + j / 2));
}

KERNEL_INLINE void pair_filters(const struct small_filters *from, int side, struct spectra to)
{
    for (int t = 0; t < from->count; t += 2, to.values += to.row) {
        for (int c = 0; c < from->channels; c += VEC_WIDTH) {
            const float *filter = from->values + t * from->row + c;
            vec first[WINOGRAD_POINTS], second[WINOGRAD_POINTS];
            expand_filter(filter, from->tap, side, (float *)first, VEC_WIDTH);
            if (t + 1 < from->count)
                expand_filter(filter + from->row, from->tap, side, (float *)second, VEC_WIDTH);
            else
                memset(second, 0, sizeof second);
            float *point = to.values + c;
            UNROLL
            for (int i = 0; i < WINOGRAD_POINTS; i++, point += to.point)
                vec_store(point, vec_pair_lanes(first[i], second[i]));
        }
    }
}

void PER_SET(pair_winograd_filters)(const struct small_filters *from, struct spectra to)
{
    if (from->side == 3)
        pair_filters(from, 3, to);
    else
        pair_filters(from, 5, to);
}
