#include "model/kernels/conv/correlation.h"

#include "model/kernels/conv/integers.h"

struct correlation correlation_of(struct conv_axis y, struct conv_axis x, int input_channels,
                                  int output_channels, int groups)
{
    ptrdiff_t tap = (ptrdiff_t)(input_channels / groups) * output_channels;
    return (struct correlation){
        .y = y,
        .x = x,
        .groups = groups,
        .input_channels = input_channels / groups,
        .output_channels = output_channels / groups,
        .filter = {.row = x.taps * tap,
                   .column = tap,
                   .group = output_channels / groups,
                   .input = output_channels,
                   .output = 1},
    };
}

static struct conv_axis reversed(struct conv_axis axis)
{
    return (struct conv_axis){axis.outputs, axis.inputs,  axis.taps,
                              axis.stride,  axis.padding, axis.dilation};
}

static void flip(struct conv_axis *axis, ptrdiff_t *origin, ptrdiff_t *tap_stride)
{
    axis->padding = (axis->taps - 1) * axis->dilation - axis->padding;
    *origin += (axis->taps - 1) * *tap_stride;
    *tap_stride = -*tap_stride;
}

struct correlation correlation_adjoint(const struct correlation *c)
{
    struct correlation adjoint = {
        .y = reversed(c->y),
        .x = reversed(c->x),
        .groups = c->groups,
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
    return (struct conv_axis){axis.inputs, axis.outputs / 2, axis.taps + 1, 2, axis.padding, 1};
}

struct correlation correlation_of_windows(const struct correlation *c)
{
    return correlation_of(in_pairs(c->y), in_pairs(c->x), c->input_channels, c->output_channels, 1);
}

bool correlation_is_dense(const struct correlation *c)
{
    return c->groups == 1 && c->y.dilation == 1 && c->x.dilation == 1;
}

double correlation_multiply_adds(const struct correlation *c)
{
    double cells =
        c->transposed ? (double)c->y.inputs * c->x.inputs : (double)c->y.outputs * c->x.outputs;
    return cells * c->y.taps * c->x.taps * c->input_channels * output_pixel(c);
}

static int greatest_common_divisor(int a, int b)
{
    while (b > 0) {
        int rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

double correlation_work(const struct correlation *c, ptrdiff_t padded_outputs)
{
    const double multiply_adds_per_float = 16;
    double floats = (double)c->y.inputs * c->x.inputs * (double)input_pixel(c) +
                    (double)c->y.outputs * c->x.outputs * (double)output_pixel(c);
    return correlation_multiply_adds(c) * (double)padded_outputs / c->output_channels +
           multiply_adds_per_float * floats;
}

struct phase phase_of(const struct conv_axis *axis, bool transposed, int index)
{
    if (!transposed)
        return (struct phase){.outputs = axis->outputs,
                              .taps = axis->taps,
                              .tap_step = 1,
                              .first_input = -axis->padding,
                              .input_step = axis->dilation};
    int stride = axis->stride, common = greatest_common_divisor(stride, axis->dilation);
    int period = stride / common, lowest_tap = 0;
    while (lowest_tap < axis->taps &&
           (index + axis->padding - lowest_tap * axis->dilation) % stride)
        lowest_tap++;
    int taps = divide_up(axis->taps - lowest_tap, period);
    int first_tap = taps > 0 ? lowest_tap + (taps - 1) * period : 0;
    return (struct phase){
        .outputs = index < axis->outputs ? divide_up(axis->outputs - index, stride) : 0,
        .taps = taps,
        .first_tap = first_tap,
        .tap_step = -period,
        .first_input = (index + axis->padding - first_tap * axis->dilation) / stride,
        .input_step = axis->dilation / common,
        .taps_before =
            taps > 0 ? lowest_tap * (axis->taps / period) + smaller(lowest_tap, axis->taps % period)
                     : 0,
    };
}

struct phase_grid phase_grid_of(const struct conv_axis *axis, bool transposed)
{
    int reach = (axis->taps - 1) * axis->dilation + 1;
    if (!transposed)
        return (struct phase_grid){1, axis->outputs, axis->stride, -axis->padding, reach};
    int stride = axis->stride;
    int first = -((reach - 1 - axis->padding) / stride);
    int last = (stride - 1 + axis->padding) / stride;
    return (struct phase_grid){smaller(stride, axis->outputs), divide_up(axis->outputs, stride), 1,
                               first, last - first + 1};
}
