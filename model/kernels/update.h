/* One step of an optimizer, with clipping, L2 and weight decay before it and the moving average
 * after it. */
#pragma once

#include "model/kernels/elementwise.h"

/* The same for every variable of a layer in a step. */
struct update {
    enum optimizer optimizer;
    float rate; /* for Adam, with the correction for bias */
    float momentum, beta1, beta2, epsilon;
    float gradient_scale; /* below 1 to clip */
    float l2;
    float decay;        /* the part of each weight that goes */
    float average_rate; /* 1 - decay */
};

struct update_target {
    float *values;
    float *slots[2]; /* as many as the optimizer has */
    float *average;  /* or NULL */
    bool regularized;
};

struct update_kernels {
    /* Updates the target, starting at its element `first`. */
    void (*apply)(const struct update *update, const struct update_target *target,
                  const float *gradient, size_t first, struct strided runs);
};
