/* The passes of batch normalization and layer normalization. */
#pragma once

#include "model/kernels/elementwise.h"

/* For batch normalization, a tensor is seen as rows of `period` elements, a whole number
 * of pixels, so that any count of channels fills the vectors. Coefficients and sums have `period`
 * elements. A range starts on a row and may end within one. */
struct normalization {
    size_t period;
    const float *x;
    const float *center; /* d = x - center */
    const float *scale, *offset, *slope;
};

/* A batch norm that has measured its input and leaves the rest to its reader, which can do it piece
 * by piece in cache. The reader's input is activation(d * scale + offset). Going back, it takes
 * the gradient through the activation, and adds it up as `sum` does. */
struct pending_norm {
    struct normalization normalization;
    enum activation activation;
    double *totals; /* [2, channels]: for the sums and the products */
};

struct pixel_statistics {
    float mean, inverse_deviation;
};

struct layer_normalization {
    size_t channels;
    float epsilon;
    const float *x, *gamma, *beta;
    struct pixel_statistics *statistics; /* for each pixel; NULL if no gradient will follow */
};

struct normalization_kernels {
    /* sums += g and products += g * d. With `g` NULL, d takes its place. */
    void (*sum)(const struct normalization *n, const float *g, float *sums, float *products,
                size_t first, size_t end);
    /* The same, after g *= f'(d * scale + offset), for an activation that keeps slopes. */
    void (*sum_through)(const struct normalization *n, enum activation f, float *g, float *sums,
                        float *products, size_t first, size_t end);
    /* y = f(d * scale + offset) */
    void (*forward)(const struct normalization *n, enum activation f, float *y, size_t first,
                    size_t end);
    /* Sends dy * scale + d * slope + offset. */
    void (*backward)(const struct normalization *n, const float *dy, struct gradient_sink dx,
                     size_t first, size_t end);

    /* These take ranges of pixels. */
    void (*layer_forward)(const struct layer_normalization *n, float *y, size_t first, size_t end);
    /* Adds the gradients of gamma and then of beta to `sums`. dx.gradient may be NULL. */
    void (*layer_backward)(const struct layer_normalization *n, const float *dy,
                           struct gradient_sink dx, float *sums, size_t first, size_t end);
};
