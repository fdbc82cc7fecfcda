/* Kernels that treat each element of a tensor alike. An element's bits never depend on where a
 * range begins or ends. A result may overwrite an operand. */
#pragma once

#include <stddef.h>

#include "model/options.h"

/* Where a gradient g goes: gradient = (g + (accumulate ? gradient : 0)) * f'(values), with f the
 * activation `through`, which made `values`. If f keeps slopes, `values` are those. */
struct gradient_sink {
    float *gradient;
    const float *values;
    bool accumulate;
    enum activation through;
};

struct dropout_mask {
    uint64_t key;
    uint64_t first_position; /* of element 0 in the whole batch */
    double keep_probability;
};

/* `rows` runs of `width` elements, which lie `from_stride` and `to_stride` apart. */
struct strided {
    size_t rows, width, from_stride, to_stride;
};

struct elementwise_kernels {
    /* y = f(x) */
    void (*activate)(enum activation f, const float *x, float *y, struct strided runs);
    /* x = f(x), for an activation that keeps slopes. Both are laid out by `from_stride`. */
    void (*activate_with_slopes)(enum activation f, float *x, float *slopes, struct strided runs);
    /* Sends g to the sink, starting at its element `first`. */
    void (*send)(const float *g, struct gradient_sink sink, size_t first, struct strided runs);
    /* y = f(a + b) */
    void (*add)(enum activation f, const float *a, const float *b, float *y, size_t count);
    /* Sends x[row][i] * factors[i] to the sink, starting at its element `first`. */
    void (*multiply)(const float *x, const float *factors, struct gradient_sink sink, size_t first,
                     size_t rows, size_t width);
    /* sums[i] = the sum of a[row][i] * b[row][i] */
    void (*sum_products)(const float *a, const float *b, float *sums, size_t rows, size_t width);
    /* totals[i] = the sum of x[row][i], in the order of the rows */
    void (*total)(const float *x, double *totals, size_t rows, size_t width);
    /* Sends x[first..end) to the same elements of the sink: dropped, or scaled up. */
    void (*dropout)(const struct dropout_mask *mask, const float *x, struct gradient_sink sink,
                    size_t first, size_t end);
    double (*sum_of_squares)(const float *x, size_t count);
};

static inline struct strided one_run(size_t count)
{
    return (struct strided){.rows = 1, .width = count};
}
