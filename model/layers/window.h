/* Where a sliding window lies on an image, by TensorFlow's rules for padding. */
#pragma once

#include "model/layers/layer.h"

struct window_axis {
    int outputs; /* 0 if the window does not fit */
    int padding; /* cells before the first; an odd cell goes after the last */
};

static inline struct window_axis window_axis(int inputs, int size, int stride, enum padding padding)
{
    if (padding == PADDING_VALID)
        return (struct window_axis){inputs < size ? 0 : (inputs - size) / stride + 1, 0};
    int outputs = (inputs - 1) / stride + 1;
    int missing = (outputs - 1) * stride - inputs + size;
    return (struct window_axis){outputs, missing > 0 ? missing / 2 : 0};
}

static inline struct layer_reach window_reach(const struct layer_options *options,
                                              struct extent size)
{
    struct extent half = {size.height / 2, size.width / 2};
    return (struct layer_reach){.down = options->stride,
                                .border =
                                    options->padding == PADDING_SAME ? half : (struct extent){0}};
}
