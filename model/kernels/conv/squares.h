/* How Winograd's algorithms (winograd.h) cut a batch: into squares of the output, which are
 * numbered by image, row and column, and the overlapping patches of the input that they need. */
#pragma once

#include "model/kernels/conv/correlation.h"
#include "model/kernels/conv/primitives.h"

static inline int square_side(const struct correlation *c)
{
    return WINOGRAD_SIDE + 1 - c->y.taps;
}

static inline ptrdiff_t count_squares(const struct correlation *c, int images)
{
    return images * divide_up(c->y.outputs, square_side(c)) *
           divide_up(c->x.outputs, square_side(c));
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
