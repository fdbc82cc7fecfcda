/* Max and average pooling over any window. Padding never wins a max and is not counted in an
 * average. The first of equal cells wins, and a NaN beats any number. */
#pragma once

#include "base/shape.h"
#include "model/kernels/elementwise.h"

struct pooling {
    bool average;
    struct shape input, output;
    struct extent size, stride, padding; /* padding: before the first cell */
    int32_t *winners; /* like the output: y * input.width + x. NULL if no gradient will follow */
    /* A maximum that is not positive has no winner. That takes the gradient through a ReLU before
     * the pool, without a second look at its values. */
    bool rectified;
};

/* Rows are numbered through the whole batch. */
struct pooling_kernels {
    void (*forward)(const struct pooling *pooling, const float *x, float *y,
                    size_t first_output_row, size_t end_output_row);
    void (*backward)(const struct pooling *pooling, const float *dy, struct gradient_sink dx,
                     size_t first_input_row, size_t end_input_row);
};
