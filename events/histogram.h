/* Histograms with exactly TensorFlow's buckets, at a few cycles a value. Any thread.
 *
 * The limits are 1e-12 * 1.1^k below 1e20, then DBL_MAX, mirrored about a limit of 0. A value
 * counts under the first limit that is strictly above it. NaN and infinity are left out. */
#pragma once

#include <stddef.h>

enum { HISTOGRAM_BUCKETS = 1551 };

struct moments {
    double count, sum, sum_squares, min, max;
};

struct histogram {
    struct moments moments;
    /* A run of empty buckets is one bucket, with the run's last limit. */
    size_t size;
    double limits[HISTOGRAM_BUCKETS], counts[HISTOGRAM_BUCKETS];
};

void histogram_compute(struct histogram *out, const float *values, size_t count);
