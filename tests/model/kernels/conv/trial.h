/* One convolution layer on seeded data, computed by the kernels and by a plain loop in double. */
#pragma once

#include <stdint.h>

#include "model/kernels/conv/convolution.h"

struct trial_shape {
    int batch, max_batch;
    int height, width, channels; /* of the large side, which conv2d reads */
    int small_channels;
    struct extent kernel, stride;
    enum padding padding;
    bool transposed, bias, accumulate, frozen, first_layer;
    bool pools; /* the layer includes a 2x2 max-pool */
    enum activation activation, through;
    uint64_t seed;
    int groups;             /* 0 for 1 */
    struct extent dilation; /* likewise */
    struct extent margin;   /* zeros on each side, with PADDING_VALID */
    bool rounded;           /* the factors are numbers that bfloat16 holds exactly */
};

/* Floats between guard values. */
struct tensor {
    float *values;
    size_t count;
};

/* OUTPUT is always the one before a pool. */
enum result {
    OUTPUT,
    SLOPES,
    POOLED,
    INPUT_GRADIENT,
    WEIGHT_GRADIENT,
    BIAS_GRADIENT,
    RESULT_COUNT
};

struct trial {
    struct trial_shape shape;
    const struct bfloat16_kernels *bfloat16; /* for the request; NULL until the caller sets it */
    struct correlation plain, forward;       /* large to small; the layer's */
    struct tensor input, weights, biases, output_gradient, old_input_gradient;
    /* With a pool, these are made up, and `output_gradient` follows from them. */
    struct tensor pooled_gradient, winners;
    struct tensor found_winners;         /* by the last run */
    struct tensor results[RESULT_COUNT]; /* of the last run */

    /* Each element's exact value, and the square root of the sum of its squared terms. */
    double *expected[RESULT_COUNT], *scale[RESULT_COUNT];
};

void trial_create(struct trial *trial, const struct trial_shape *shape);
void trial_destroy(struct trial *trial);
struct conv_request trial_request(const struct trial *trial, const struct kernels *kernels);
/* Fails if a guard around a result or around scratch has changed. */
void trial_run(struct trial *trial, const struct kernels *kernels, struct conv_choice choice,
               struct pool *pool);
/* Runs, and fails unless the results are within the tolerances of docs/kernels.md. */
void trial_check(struct trial *trial, const struct kernels *kernels, struct conv_choice choice,
                 struct pool *pool);
