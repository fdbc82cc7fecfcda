/* How Winograd's algorithms (winograd.h) cut a batch: into squares of the output, which are
 * numbered by image, row and column, and the overlapping patches of the input that they need. */
#pragma once

#include "model/kernels/bfloat16.h"
#include "model/kernels/conv/correlation.h"

static inline int square_side(const struct correlation *c)
{
    return WINOGRAD_SIDE + 1 - c->y.taps;
}

static inline ptrdiff_t count_squares(const struct correlation *c, int images)
{
    return images * divide_up(c->y.outputs, square_side(c)) *
           divide_up(c->x.outputs, square_side(c));
}

/* Squares are shared out in pairs, because tiles have an even number of rows. */
static inline struct range squares_share(struct range squares, ptrdiff_t index, ptrdiff_t shares)
{
    struct range pairs = range_share((struct range){0, divide_up(squares.count, 2)}, index, shares);
    ptrdiff_t first = smaller(2 * pairs.first, squares.count);
    return (struct range){squares.first + first, smaller(2 * pairs.count, squares.count - first)};
}

/* The length of the transforms' `zeros`. */
static inline size_t patch_row_bytes(const struct correlation *c)
{
    return WINOGRAD_SIDE * larger(c->input_channels, c->output_channels) * sizeof(float);
}

/* Some squares, with all their channels. */
struct square_list {
    struct patches inputs, outputs;
};

/* `room` takes two items for each square. With `pools`, the outputs are those after the pool. */
struct square_list list_squares(const struct correlation *c, struct range squares, bool pools,
                                struct patch *room);

/* The scratch of multiply_over_squares. */
static inline size_t over_squares_bytes(const struct bfloat16_kernels *bfloat16, int squares,
                                        int rows, int columns)
{
    ptrdiff_t words = odd_lines(rows) + round_up(columns, LINE_FLOATS);
    return bfloat16 ? count_words(bfloat16, squares) * words * sizeof(float) : 0;
}

/* The product of a weight gradient: both factors are spectra, and the depth counts their squares.
 */
void multiply_over_squares(const struct kernels *kernels, const struct bfloat16_kernels *bfloat16,
                           struct point_product product, float *scratch);
