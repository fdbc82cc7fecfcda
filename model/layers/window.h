/* Where a sliding window lies on an image, by TensorFlow's rules for padding. */
#pragma once

#include "base/shape.h"
#include "base/status.h"
#include "model/options.h"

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
