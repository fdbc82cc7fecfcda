/* The vector code that the convolution algorithms are made of, once per instruction set
 * (simd/conv_*.c and simd/winograd_*.c). Offsets and strides count floats. "Padded" means that each
 * row has room up to a whole number of vectors; the extra lanes never affect the others. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "model/kernels/conv/lookahead.h"
#include "model/kernels/normalization.h"

/* How sums become results: activation(sum + bias) times the derivative of `through` at
 * `gate`. The tensors are all laid out like `values`. */
struct conv_store {
    float *values;
    const float *bias; /* or NULL */
    bool accumulates;  /* what `values` holds is part of the sum */
    enum activation activation, through;
    float *slopes; /* of an activation that keeps them, or NULL */
    const float *gate;

    /* Unless it accumulates or keeps slopes: `values` gets the largest result of each 2x2 window.
     * The first of equal cells wins, and a NaN beats any number. */
    bool pools;
    int32_t *winners; /* 2 * y + x within the window; or NULL */
};

enum { WINDOW_CELLS = 4 };

/* Another tensor that a store touches, if any. */
static inline const void *conv_store_companion(const struct conv_store *store)
{
    if (store->pools)
        return store->winners;
    if (store->through != ACTIVATION_NONE)
        return store->gate;
    return store->slopes;
}

/* sum[r][j] = sum over k of a[rows[r] + steps[k]] * b[k][j], in the order of k. The two tables
 * stand in for an im2col matrix: pixels and taps for a correlation, taps and pixels for its weight
 * gradient. The sum is stored at offset targets[r] + first_channel + j. */
struct conv_product {
    const float *a;
    const ptrdiff_t *rows, *steps;
    int row_count, depth;
    const float *b; /* one panel (panels.h) */
    int first_channel, columns;
    const struct conv_store *store; /* does not pool */
    const ptrdiff_t *targets;
    struct lookahead *ahead;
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
    struct lookahead *ahead;
};

/* Element [r][j] is values[r * row + j * column]. */
struct matrix_view {
    const float *values;
    ptrdiff_t row, column;
};

/* The gradients through a max-pool keep at most this many vectors of sums at a time, and take the
 * output channels in groups, one bit for each. */
enum { MOST_SPOTS = 12, WINNER_GROUP = 64, SCATTER_STEP_CELLS = 8 };

struct winner_term {
    uint32_t offset;
    float gradient;
};

/* For each list l and spot s, the vector at c + l * c_row + targets[s] becomes, or gains, the sum
 * over the list's terms of their gradient times the vector at a + spots[s] + their offset. */
struct winner_gather {
    const struct winner_term *terms; /* list l starts at terms + l * capacity ... */
    struct winner_term *const *ends; /* ... and ends here */
    ptrdiff_t capacity;
    int lists;
    const float *a;
    const ptrdiff_t *spots, *targets;
    int spot_count;
    float *c;
    ptrdiff_t c_row;
    bool accumulate;
    struct lookahead *ahead; /* a step for each list */
};

/* A cell before the pool, and the channels of one group in which it gets a gradient. */
struct winner_cell {
    uint64_t channels;
    const float *gradient; /* of its window, from the group's first channel on */
    int32_t target, count; /* an offset; the bits set in `channels` */
};

/* Neighbouring windows of one row, and one group of their channels. */
struct winner_windows {
    const float *gradient;
    const int32_t *winners;
    int count, channels;
    ptrdiff_t pixel;                           /* from one window to the next */
    int32_t target, target_row, target_column; /* of the first cell, and from cell to cell */
};

/* For each cell in turn and each spot s, the vector at c + target + spots[s] gains the sum over the
 * cell's channels o of gradient[o] times vector o * spot_count + s of b. */
struct winner_scatter {
    const struct winner_cell *cells;
    int cell_count;
    const float *b;
    const ptrdiff_t *spots;
    int spot_count;
    float *c;
    struct lookahead *ahead; /* a step for every SCATTER_STEP_CELLS */
};

enum { DEPTHWISE_CELLS = 7, DEPTHWISE_TAPS = 7 }; /* with an input, they fill 15 registers */

/* Up to DEPTHWISE_TAPS taps from a row of the filter. Tap k joins cell i to input i + k. */
struct depthwise_run {
    int taps;
    int begin, end;          /* the inputs that lie within the image */
    ptrdiff_t input, filter; /* offsets of input 0 and tap 0 */
    uint32_t inside;         /* the kernel's own: bit j says whether a tile's input j does */
};

/* Some channels of a row of cells, and the terms of their sums. Each of `rows` rows of the filter
 * has the same runs. */
struct depthwise_line {
    const float *input;
    ptrdiff_t first_input, first_weight; /* what the runs' offsets are added to */
    ptrdiff_t input_row, filter_row, input_step, filter_step;
    struct depthwise_run *runs;
    int rows, run_count;
    int cells, first_channel, channels;
    ptrdiff_t target, target_step; /* the cells' pixels in the output */
    struct lookahead *ahead;
    /* Or NULL: the cells are this norm's gradient, and the store is a plain one. */
    const struct pending_norm *norm;
    float *norm_sums, *norm_products; /* padded; added to */
};

/* Some channels of a pending norm's output, for neighbouring pixels. */
struct depthwise_staging {
    const struct pending_norm *norm;
    ptrdiff_t first_input, input_step, pixels;
    float *staged;
    ptrdiff_t staged_step; /* padded */
    int first_channel, channels;
    struct lookahead *ahead; /* a step for each tile */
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

static inline float *spectrum_at(struct spectra spectra, int point)
{
    return spectra.values + point * spectra.point;
}

/* Square filters: tap [y][x] of filter t is the padded row at values + t * row + (y * side + x) *
 * tap. */
struct small_filters {
    float *values;
    ptrdiff_t row, tap;
    int count, side, channels;
};

/* c = a b, or c += a b, at one of Winograd's points. c is padded. */
struct point_product {
    struct matrix_view a;
    int rows, depth, columns;
    const float *b;
    ptrdiff_t b_row; /* 0 if b is packed in panels */
    float *c;
    ptrdiff_t c_row;
    bool accumulate; /* the finished sums are added to c */
    bool continues;  /* the sums start from c, so a product in pieces has the bits of a whole one */
    struct lookahead *ahead;
};

struct conv_kernels {
    void (*multiply)(const struct conv_product *product);
    void (*dot)(const struct conv_dots *dots);

    /* Writes exactly rows x columns floats. One of the view's strides is 1. */
    void (*copy)(float *to, ptrdiff_t to_row, struct matrix_view from, int rows, int columns);
    /* to[j] becomes, or gains, the sum of from[r * from_row + j] over the rows, for exactly
     * `columns` of j. `to` may be the first row. */
    void (*add_rows)(float *to, const float *from, ptrdiff_t from_row, ptrdiff_t rows, int columns,
                     bool accumulate);
    /* Stores padded row r of `sums` as the given channels of the pixel at offset pixels[r]. If
     * the store pools, each pixel has WINDOW_CELLS rows. */
    void (*store)(const struct conv_store *store, const ptrdiff_t *pixels, int count,
                  int first_channel, int channels, const float *sums, ptrdiff_t sums_row);

    void (*depthwise)(const struct depthwise_line *line, const float *weights,
                      const struct conv_store *store);
    void (*depthwise_stage)(const struct depthwise_staging *staging);
    /* Adds to `sums`, which are laid out like padded weights. */
    void (*depthwise_gradient)(const struct depthwise_line *line, const float *output_gradient,
                               float *sums);

    void (*gather_winners)(const struct winner_gather *gather);
    /* Appends the cells that get any gradient, and returns the new end. Needs room for all. */
    struct winner_cell *(*find_winners)(const struct winner_windows *windows,
                                        struct winner_cell *end);
    void (*scatter_winners)(const struct winner_scatter *scatter);
    /* Writes all cells of the windows: the winners get their gradients, and the others zero. */
    void (*spread_winners)(const struct winner_windows *windows, float *cells);

    void (*winograd_multiply)(const struct point_product *product);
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
