/* The vector code that the convolution algorithms are made of, once per instruction set
 * (simd/conv_*.c). Offsets and strides count floats. "Padded" means that each row has room up to a
 * whole number of vectors; the extra lanes never affect the others. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "model/options.h"

/* How sums become results: (activation(sum + bias) + the old value, if accumulating) times the
 * derivative of `through` at `gate`. */
struct conv_store {
    float *values;
    const float *bias; /* or NULL */
    enum activation activation;
    bool accumulate;
    enum activation through;
    const float *gate; /* laid out like `values` */
};

/* c[r][j] = sum over k of a[rows[r] + steps[k]] * b[k][j], in the order of k. The two tables
 * stand in for an im2col matrix: pixels and taps for a correlation, taps and pixels for its weight
 * gradient. b and c are padded. */
struct conv_product {
    const float *a;
    const ptrdiff_t *rows, *steps;
    int row_count, depth;
    const float *b;
    ptrdiff_t b_row;
    int columns; /* at most a tile's */
    float *c;
    ptrdiff_t c_row;
    bool accumulate; /* adds the finished sums to c */
};

/* c[r * c_row] = sum over s and k of a[rows[r] + s * a_run + k] * b[s * length + k]. */
struct conv_dots {
    const float *a;
    const ptrdiff_t *rows;
    int row_count, runs, length;
    ptrdiff_t a_run;
    const float *b;
    float *c;
    ptrdiff_t c_row;
};

/* Element [r][j] is values[r * row + j * column]. */
struct matrix_view {
    const float *values;
    ptrdiff_t row, column;
};

enum { WINOGRAD_SIDE = 6, WINOGRAD_POINTS = WINOGRAD_SIDE * WINOGRAD_SIDE };

/* A square of an image. Only rows top to bottom - 1 and columns left to right - 1 lie within it. */
struct patch {
    ptrdiff_t offset; /* of the square's corner, which may lie outside */
    int top, bottom, left, right;
};

/* Some channels of some squares of an image tensor. */
struct patches {
    const struct patch *items;
    int count, side;
    ptrdiff_t row, pixel; /* the tensor's strides */
    int first_channel, channels;
};

/* Transformed squares: point p of square t is the padded row at values + p * point + t * row. */
struct spectra {
    float *values;
    ptrdiff_t point, row;
};

/* Square filters: tap [y][x] of filter t is the padded row at values + t * row + (y * side + x) *
 * tap. */
struct small_filters {
    float *values;
    ptrdiff_t row, tap;
    int count, side, channels;
};

struct conv_kernels {
    void (*multiply)(const struct conv_product *product);
    void (*dot)(const struct conv_dots *dots);

    /* Writes exactly rows x columns floats. One of the view's strides is 1. */
    void (*copy)(float *to, ptrdiff_t to_row, struct matrix_view from, int rows, int columns);
    /* to[j] = the sum of from[r * from_row + j] over the rows, for exactly `columns` of j. */
    void (*add_rows)(float *to, const float *from, ptrdiff_t from_row, ptrdiff_t rows, int columns);
    /* Stores padded row r of `sums` as the given channels of the pixel at offset pixels[r]. */
    void (*store)(const struct conv_store *store, const ptrdiff_t *pixels, int count,
                  int first_channel, int channels, const float *sums, ptrdiff_t sums_row);

    /* Winograd's transforms; winograd.h has the formulas. `zeros` is as long as a patch's row. */
    void (*winograd_input)(const float *image, const struct patches *patches, const float *zeros,
                           struct spectra to);
    void (*winograd_output)(struct spectra from, const struct patches *patches,
                            const struct conv_store *store);
    void (*winograd_output_adjoint)(const float *image, const struct patches *patches,
                                    const float *zeros, struct spectra to);
    void (*winograd_filter)(const struct small_filters *from, struct spectra to);
    void (*winograd_filter_adjoint)(struct spectra from, const struct small_filters *to);
};
