/* The losses of a mask: a softmax at each pixel, under cross-entropy and Dice. */
#pragma once

#include "base/measures.h"
#include "model/kernels/elementwise.h"

struct pixel_terms {
    const float *logits;   /* [pixels, classes] */
    const int32_t *labels; /* [pixels]; negative where a pixel is ignored */
    int classes;

    /* For `finish`. A pixel of class t has the cross-entropy
     *     -own[t] log p[t] - sum over c of shared[c] log p[c],
     * and its Dice loss has the slope any[c] in each p[c], and hit[t] more in p[t]. */
    float own[MAX_MASK_CLASSES], shared[MAX_MASK_CLASSES];
    float any[MAX_MASK_CLASSES], hit[MAX_MASK_CLASSES];
    struct gradient_sink sink;
};

/* Over labelled pixels: how many are of the class, the sum of its probability at those, and at all.
 */
struct class_overlap {
    double pixels, shared, predicted;
};

/* Both take the pixels from `first` to `end` - 1. */
struct pixel_loss_kernels {
    /* Adds to `sums`, [classes]. */
    void (*overlap)(const struct pixel_terms *terms, size_t first, size_t end,
                    struct class_overlap *sums);
    /* Sends the gradient of both losses to the sink, and returns the sum of the cross-entropies. */
    double (*finish)(const struct pixel_terms *terms, size_t first, size_t end);
};
