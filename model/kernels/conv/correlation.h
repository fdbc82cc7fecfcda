/* The linear map under every convolution pass, and its adjoint.
 *
 * Along each axis, tap k joins cell i of the small side to cell i * stride + k * dilation - padding
 * of the large side. A plain correlation reads the large side and a transposed one writes it. Each
 * is the other's input gradient, so one description serves conv2d and conv2d_transpose, both ways.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct conv_axis {
    int inputs, outputs; /* cells read and written */
    int taps, stride, padding, dilation;
};

/* A weight lies at origin + y * row + x * column + g * group + i * input + o * output. Flipping or
 * transposing a filter changes these numbers and moves no data. */
struct filter_layout {
    ptrdiff_t origin, row, column, group, input, output;
};

struct correlation {
    struct conv_axis y, x;
    int groups;                          /* of neighbouring channels, which meet no others */
    int input_channels, output_channels; /* of one group */
    bool transposed; /* never with both strides 1: that is a plain one with the filter flipped */
    struct filter_layout filter;
};

/* Channels in a pixel. */
static inline ptrdiff_t input_pixel(const struct correlation *c)
{
    return (ptrdiff_t)c->groups * c->input_channels;
}

static inline ptrdiff_t output_pixel(const struct correlation *c)
{
    return (ptrdiff_t)c->groups * c->output_channels;
}

/* A plain correlation whose filter is [y, x, input within the group, output]. The channels are
 * those of all groups. */
struct correlation correlation_of(struct conv_axis y, struct conv_axis x, int input_channels,
                                  int output_channels, int groups);
struct correlation correlation_adjoint(const struct correlation *c);
/* The same filter, seen with inputs and outputs exchanged. Only for describing its gradient. */
struct correlation correlation_exchanged(const struct correlation *c);
/* What the 2x2 windows of a plain correlation of stride 1 read: a window is one output here. */
struct correlation correlation_of_windows(const struct correlation *c);
/* Whether it has neither groups nor dilation. */
bool correlation_is_dense(const struct correlation *c);
/* Per example, counting those with padding. */
double correlation_multiply_adds(const struct correlation *c);
/* How many of those an example's time is worth, with its outputs padded and its tensors moved. */
double correlation_work(const struct correlation *c, ptrdiff_t padded_outputs);

/* The outputs whose index leaves the same remainder by the stride form a phase. To them a
 * transposed correlation is a plain one of stride 1 over some of the taps, so no inserted zero
 * is ever multiplied. A plain correlation has one phase. */
struct phase {
    int outputs;
    int taps;                /* may be 0 */
    int first_tap, tap_step; /* in the filter, by ascending input */
    int first_input;         /* of the phase's first output; negative in the padding */
    int input_step;          /* from one tap to the next */
    int taps_before;         /* a place for these taps when the filter is sorted by phase */
};

struct phase phase_of(const struct conv_axis *axis, bool transposed, int index);

/* What all phases of an axis have in common. Cell j stands for output j of each phase. */
struct phase_grid {
    int phases, cells;
    int step;        /* inputs from one cell to the next */
    int first_input; /* cell 0 reads from here on ... */
    int reach;       /* ... within this many inputs */
};

struct phase_grid phase_grid_of(const struct conv_axis *axis, bool transposed);
