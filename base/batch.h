/* What the pipeline hands to the model: scaled examples, borrowed from whoever assembled them. */
#pragma once

#include <stdint.h>

#include "base/shape.h"

struct batch {
    int size;        /* examples here: this rank's share, which may be none */
    int global_size; /* examples over all ranks */
    int first;       /* where this share starts in the global batch */
    struct shape input_shape, target_shape;
    const float *inputs;   /* [size, input_shape] */
    const float *targets;  /* [size, target_shape], or NULL for a classifier */
    const int32_t *labels; /* [size], or NULL */
    /* [size], or NULL: for each example, what the network's fixed layers make of its input. With
     * these, `inputs` may be NULL. */
    float *const *features;
};
