#include "model/kernels/conv/correlation.h"

#include "model/kernels/conv/integers.h"

struct correlation correlation_of(struct conv_axis y, struct conv_axis x, int input_channels,
                                  int output_channels)
{
    ptrdiff_t tap = (ptrdiff_t)input_channels * output_channels;
    return (struct correlation){
        .y = y,
        .x = x,
        .input_channels = input_channels,
        .output_channels = output_channels,
        .filter = {.row = x.taps * tap, .column = tap, .input = output_channels, .output = 1},
    };
}

static struct conv_axis reversed(struct conv_axis axis)
{
    return (struct conv_axis){axis.outputs, axis.inputs, axis.taps, axis.stride, axis.padding};
}

static void flip(struct conv_axis *axis, ptrdiff_t *origin, ptrdiff_t *tap_stride)
{
    axis->padding = axis->taps - 1 - axis->padding;
    *origin += (axis->taps - 1) * *tap_stride;
    *tap_stride = -*tap_stride;
}

struct correlation correlation_adjoint(const struct correlation *c)
{
    struct correlation adjoint = {
        .y = reversed(c->y),
        .x = reversed(c->x),
        .input_channels = c->output_channels,
        .output_channels = c->input_channels,
        .filter = c->filter,
    };
    adjoint.filter.input = c->filter.output;
    adjoint.filter.output = c->filter.input;
    if (c->y.stride == 1 && c->x.stride == 1) {
        flip(&adjoint.y, &adjoint.filter.origin, &adjoint.filter.row);
        flip(&adjoint.x, &adjoint.filter.origin, &adjoint.filter.column);
    } else {
        adjoint.transposed = !c->transposed;
    }
    return adjoint;
}

struct correlation correlation_exchanged(const struct correlation *c)
{
    struct correlation exchanged = *c;
    exchanged.input_channels = c->output_channels;
    exchanged.output_channels = c->input_channels;
    exchanged.filter.input = c->filter.output;
    exchanged.filter.output = c->filter.input;
    return exchanged;
}

static struct conv_axis in_pairs(struct conv_axis axis)
{
    return (struct conv_axis){axis.inputs, axis.outputs / 2, axis.taps + 1, 2, axis.padding};
}

struct correlation correlation_of_windows(const struct correlation *c)
{
    return correlation_of(in_pairs(c->y), in_pairs(c->x), c->input_channels, c->output_channels);
}

double correlation_multiply_adds(const struct correlation *c)
{
    double cells =
        c->transposed ? (double)c->y.inputs * c->x.inputs : (double)c->y.outputs * c->x.outputs;
    return cells * c->y.taps * c->x.taps * c->input_channels * c->output_channels;
}

struct phase phase_of(const struct conv_axis *axis, bool transposed, int index)
{
    if (!transposed)
        return (struct phase){.outputs = axis->outputs,
                              .taps = axis->taps,
                              .tap_step = 1,
                              .first_input = -axis->padding};
    int stride = axis->stride, lowest_tap = (index + axis->padding) % stride;
    int taps = lowest_tap < axis->taps ? divide_up(axis->taps - lowest_tap, stride) : 0;
    return (struct phase){
        .outputs = index < axis->outputs ? divide_up(axis->outputs - index, stride) : 0,
        .taps = taps,
        .first_tap = lowest_tap + (taps - 1) * stride,
        .tap_step = -stride,
        .first_input = (index + axis->padding) / stride - (taps - 1),
        .taps_before =
            lowest_tap * (axis->taps / stride) + smaller(lowest_tap, axis->taps % stride),
    };
}

struct phase_grid phase_grid_of(const struct conv_axis *axis, bool transposed)
{
    if (!transposed)
        return (struct phase_grid){1, axis->outputs, axis->stride, -axis->padding, axis->taps};
    int stride = axis->stride;
    int first = -((axis->taps - 1 - axis->padding) / stride);
    int last = (stride - 1 + axis->padding) / stride;
    return (struct phase_grid){smaller(stride, axis->outputs), divide_up(axis->outputs, stride), 1,
                               first, last - first + 1};
}
