/* What the pipeline hands to the model: scaled examples, borrowed from whoever assembled them. */
#pragma once

#include <stdint.h>

#include "base/shape.h"

/* The part of the stored scale, taken as 0 to 1, that a picture's scaling has put on `range`. */
struct levels {
    float low, span;
};
#define LEVELS_UNCHANGED ((struct levels){0, 1})

struct batch {
    int size;        /* examples here: this rank's share, which may be none */
    int global_size; /* examples over all ranks */
    int first;       /* where this share starts in the global batch */
    struct shape input_shape, target_shape;
    const float *inputs;   /* [size, input_shape] */
    const float *targets;  /* [size, target_shape], or NULL where there are `labels` */
    const int32_t *labels; /* [size]; of masks [size, height, width], -1 if ignored; or NULL */
    const float *weights;  /* like `targets`, or NULL: each value's in the loss, 1 on average */
    const struct levels *levels; /* [size] of the inputs, or NULL if all are unchanged */
    /* [size], or NULL: for each example, what the network's fixed layers make of its input. With
     * these, `inputs` may be NULL. */
    float *const *features;
};

static inline size_t batch_labels_per_example(const struct batch *batch)
{
    return (size_t)batch->target_shape.height * (size_t)batch->target_shape.width;
}
