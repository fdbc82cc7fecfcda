/* What a job says about its network and training, as plain values. Strings are borrowed, and NULL
 * when unset. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/measures.h"

/* A row for each type of layer: its constant, and its name in job files. A file in model/layers
 * defines the rest with DEFINE_LAYER. */
#define LAYER_TYPES(ROW)                                                                           \
    ROW(LAYER_DENSE, dense)                                                                        \
    ROW(LAYER_CONV2D, conv2d)                                                                      \
    ROW(LAYER_CONV2D_TRANSPOSE, conv2d_transpose)                                                  \
    ROW(LAYER_MAX_POOL, max_pool)                                                                  \
    ROW(LAYER_AVG_POOL, avg_pool)                                                                  \
    ROW(LAYER_GLOBAL_MAX_POOL, global_max_pool)                                                    \
    ROW(LAYER_GLOBAL_AVG_POOL, global_avg_pool)                                                    \
    ROW(LAYER_DROPOUT, dropout)                                                                    \
    ROW(LAYER_BATCH_NORM, batch_norm)                                                              \
    ROW(LAYER_ADD, add)                                                                            \
    ROW(LAYER_CONCAT, concat)                                                                      \
    ROW(LAYER_LAYER_NORM, layer_norm)                                                              \
    ROW(LAYER_MULTIPLY, multiply)                                                                  \
    ROW(LAYER_SCALE, scale)                                                                        \
    ROW(LAYER_UPSAMPLE, upsample)                                                                  \
    ROW(LAYER_PIXEL_SHUFFLE, pixel_shuffle)                                                        \
    ROW(LAYER_PRETRAINED, pretrained)

#define LAYER_CONSTANT(constant, name) constant,
enum layer_type { LAYER_TYPES(LAYER_CONSTANT) LAYER_TYPE_COUNT };

enum activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_LEAKY_RELU,
    ACTIVATION_SIGMOID,
    ACTIVATION_TANH,
    ACTIVATION_GELU,
    ACTIVATION_SILU,
    ACTIVATION_HARD_SWISH,
    ACTIVATION_HARD_SIGMOID,
    ACTIVATION_RELU6,
    ACTIVATION_COUNT,
};

#define LEAKY_RELU_ALPHA 0.2f

/* These fall before they rise, so their slope does not follow from their output. The forward pass
 * works it out from their input, and keeps it for the backward pass. */
static inline bool activation_keeps_slopes(enum activation f)
{
    return f == ACTIVATION_GELU || f == ACTIVATION_SILU || f == ACTIVATION_HARD_SWISH;
}

enum padding { PADDING_SAME, PADDING_VALID, PADDING_EXPLICIT };
enum statistics { STATISTICS_BATCH, STATISTICS_STORED };
enum interpolation { INTERPOLATION_NEAREST, INTERPOLATION_BILINEAR };

struct extent {
    int height, width;
};

/* Where a layer lies within a `pretrained` one, which model_create replaces by its parts. */
struct layer_part {
    const struct layer_options *of; /* NULL for a layer of the job's own */
    int stage;                      /* the stride of the feature map that it leads to */
    bool ends_stage;                /* it gives that map */
};

struct layer_options {
    const char *name;
    const char *place; /* "job.conf:12", for messages */
    enum layer_type type;
    const int *from; /* earlier layers, or TOPOLOGY_INPUT; at least one */
    int from_count;
    const int *from_strides; /* the 8 of `from = backbone.8`, else 0; or NULL */
    int units, filters;
    struct extent kernel, size, stride;
    int groups;             /* 0 means 1 */
    struct extent dilation; /* likewise */
    enum padding padding;
    struct extent pad; /* cells at each edge; 0 unless PADDING_EXPLICIT */
    struct extent factor;
    enum interpolation interpolation;
    enum statistics statistics;
    bool bias;
    enum activation activation; /* any type of layer may have one */
    double keep_probability;
    double decay, epsilon;
    bool trainable;
    double learning_rate_scale;
    const char *init_from;
    const char *model, *revision;
    const char *model_path; /* where `model` is if it is a folder */
    int freeze_stride;
    struct layer_part part;
};

/* What the models of a job's pretrained layers turned out to be. */
struct architectures {
    const struct architecture {
        const char *layer, *name; /* "backbone", "resnet18" */
    } * list;
    int count;
};

enum optimizer {
    OPTIMIZER_ADAM,
    OPTIMIZER_SGD,
    OPTIMIZER_MOMENTUM,
    OPTIMIZER_ADAMW,
    OPTIMIZER_MUON
};
enum schedule { SCHEDULE_CONSTANT, SCHEDULE_EXPONENTIAL, SCHEDULE_COSINE };
enum precision { PRECISION_FLOAT32, PRECISION_BFLOAT16 }; /* of the factors in products */
enum weight_init { WEIGHT_INIT_HE, WEIGHT_INIT_TRUNCATED_NORMAL };

/* Muon leaves all but matrices to AdamW. */
static inline bool optimizer_is_adamw(enum optimizer optimizer)
{
    return optimizer == OPTIMIZER_ADAMW || optimizer == OPTIMIZER_MUON;
}

static inline bool optimizer_is_adam(enum optimizer optimizer)
{
    return optimizer == OPTIMIZER_ADAM || optimizer_is_adamw(optimizer);
}

struct class_weights {
    bool balanced; /* count is 0 until the classes have been counted */
    int count;
    const float *values;
};

struct schedule_options {
    enum schedule kind;
    double learning_rate;
    int64_t decay_steps; /* 0 when unset */
    double decay_rate;
    int64_t warmup_steps;
};

struct model_options {
    const struct layer_options *layers;
    int layer_count;
    struct architectures architectures;

    enum loss loss;
    struct class_weights class_weights;
    double label_smoothing;
    enum optimizer optimizer;
    double momentum, beta1, beta2, epsilon, weight_decay;
    double clip_norm;         /* 0 for no clipping */
    enum precision precision; /* wanted for training */
    struct schedule_options schedule;
    double l2;
    double moving_average; /* the decay, or 0 for none */
    enum weight_init weight_init;
    double weight_stddev; /* 0 when unset */
    double bias_init;
    const char *init_from;
    uint64_t seed;
};
