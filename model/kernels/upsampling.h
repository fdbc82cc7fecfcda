/* Enlarges images: each output lies between two inputs along each axis. */
#pragma once

#include "base/shape.h"
#include "model/kernels/elementwise.h"

/* The value is cell `first` * (1 - weight) + cell `second` * weight. */
struct between {
    int first, second;
    float weight;
};

struct upsampling {
    struct shape input, output;
    const struct between *rows, *columns; /* for each of the output's */
    bool blends;                          /* else every weight is 0 */
};

/* Each makes one row of one example. `x` and `dy` are that example's whole images. */
struct upsampling_kernels {
    void (*forward)(const struct upsampling *u, const float *x, int output_row, float *y);
    void (*backward)(const struct upsampling *u, const float *dy, int input_row, float *dx);
};
