/* The passes of batch normalization. A tensor is seen as rows of `period` elements, a whole number
 * of pixels, so that any count of channels fills the vectors. Coefficients and sums have `period`
 * elements. A range starts on a row and may end within one. */
#pragma once

#include "model/kernels/elementwise.h"

struct normalization {
    size_t period;
    const float *x;
    const float *center; /* d = x - center */
    const float *scale, *offset, *slope;
};

struct normalization_kernels {
    /* sums += g and products += g * d. With `g` NULL, d takes its place. */
    void (*sum)(const struct normalization *n, const float *g, float *sums, float *products,
                size_t first, size_t end);
    /* y = f(d * scale + offset) */
    void (*forward)(const struct normalization *n, enum activation f, float *y, size_t first,
                    size_t end);
    /* Sends dy * scale + d * slope + offset. */
    void (*backward)(const struct normalization *n, const float *dy, struct gradient_sink dx,
                     size_t first, size_t end);
};
