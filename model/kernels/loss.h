/* The losses, each with its gradient in the same pass. */
#pragma once

#include "model/kernels/elementwise.h"

struct loss_terms {
    enum loss loss;
    const float *outputs;
    const float *targets; /* where there are no labels */
    const float *weights; /* of each of those, or NULL */
    const int32_t *labels;
    int classes;
    const float *class_weights; /* or NULL */
    float smoothing;            /* the part of a label that is spread over all classes */
    float scale;                /* of the gradient: 1 over the number of terms in the mean */
    struct gradient_sink sink;
};

struct loss_sum {
    double loss;
    int correct;
};

struct loss_kernels {
    /* Sums terms first to end - 1: examples under a softmax, elements otherwise. */
    struct loss_sum (*sum)(const struct loss_terms *terms, size_t first, size_t end);
};
