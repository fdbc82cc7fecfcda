/* What a family of networks is written with. Each function adds one ordinary layer, a part, and
 * returns its output.
 *
 * A part is named after timm's module, with slashes for dots: the tensors of `layer1/0/conv1` are
 * `layer1.0.conv1.*`. That is all that finds its weights. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "model/options.h"

struct feature_map {
    int part; /* that gives it, or TOPOLOGY_INPUT */
    int channels;
};

struct builder {
    const struct layer_options *whole; /* the job's layer, whose settings each part inherits */
    struct arena *arena;
    struct buffer parts; /* of struct layer_options */
    char scope[64];

    /* For the family to set. */
    double epsilon;
    bool same_padding; /* TensorFlow's; otherwise (kernel - 1) / 2 on each side */
};

struct family {
    const char *description; /* of its members, for messages */
    /* Adds the parts of timm's `forward_features`. False if the architecture is not a member. */
    bool (*build)(struct builder *builder, const char *architecture);
    const char *head[2]; /* the modules that follow, whose tensors are left out */
};

extern const struct family resnet_family, efficientnet_family, convnext_family;

/* The module in which the next parts lie, such as "layer1/0/". */
void build_in(struct builder *builder, const char *format, ...) TD_PRINTF(2, 3);
/* Marks the latest part as the last feature map of that stride. */
void build_stage_end(struct builder *builder, int stride);

struct conv_part {
    int filters, kernel;
    int stride, groups; /* 0 means 1 */
    bool bias, unpadded;
    enum activation activation;
};

struct feature_map build_conv(struct builder *builder, const char *name, struct feature_map input,
                              struct conv_part conv);
/* A convolution and a batch norm, which takes over the activation. */
struct feature_map build_conv_norm(struct builder *builder, const char *conv_name,
                                   const char *norm_name, struct feature_map input,
                                   struct conv_part conv);
/* A layer_norm or a scale. */
struct feature_map build_simple(struct builder *builder, const char *name, struct feature_map input,
                                enum layer_type type);
/* With a stride of 2. A window of 2 may hang over the far edges; one of 3 is centred. */
struct feature_map build_pool(struct builder *builder, const char *name, struct feature_map input,
                              enum layer_type type, int size);
struct feature_map build_add(struct builder *builder, struct feature_map branch,
                             struct feature_map shortcut, enum activation activation);

/* Squeeze-and-excitation: two dense layers weigh the channels by their means. */
struct excitation {
    const char *reduce_name, *expand_name;
    int units;
    enum activation activation, gate;
};

struct feature_map build_excitation(struct builder *builder, struct feature_map input,
                                    struct excitation excitation);

/* The nearest multiple of 8, but no less than 8, or than `least_share` of `channels`. */
int round_channels(double channels, double least_share);
