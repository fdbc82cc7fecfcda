/* Where a layer's sliding window lies on an image. `same` and `valid` follow TensorFlow's rules for
 * padding, and a number follows PyTorch's. */
#pragma once

#include "model/layers/layer.h"

struct window_axis {
    int outputs; /* 0 if the window does not fit */
    int padding; /* cells before the first; an odd cell goes after the last */
};

struct window {
    struct window_axis y, x;
};

static inline struct window_axis window_axis(int inputs, int size, int stride, enum padding padding)
{
    if (padding != PADDING_SAME)
        return (struct window_axis){inputs < size ? 0 : (inputs - size) / stride + 1, 0};
    int outputs = (inputs - 1) / stride + 1;
    int missing = (outputs - 1) * stride - inputs + size;
    return (struct window_axis){outputs, missing > 0 ? missing / 2 : 0};
}

/* `size` is from the window's first cell to its last. */
static inline struct window window_on(struct shape image, const struct layer_options *options,
                                      struct extent size)
{
    struct extent stride = options->stride, pad = options->pad;
    struct window window = {
        window_axis(image.height + 2 * pad.height, size.height, stride.height, options->padding),
        window_axis(image.width + 2 * pad.width, size.width, stride.width, options->padding)};
    window.y.padding += pad.height;
    window.x.padding += pad.width;
    return window;
}

static inline struct layer_reach window_reach(const struct layer_options *options,
                                              struct extent size)
{
    struct extent half = {size.height / 2, size.width / 2};
    return (struct layer_reach){.down = options->stride,
                                .border = options->padding == PADDING_SAME ? half : options->pad};
}

/* For the message that a window does not fit. */
static inline const char *padding_words(const struct layer_options *options)
{
    return options->padding == PADDING_VALID ? "padding = valid" : "so little padding";
}
