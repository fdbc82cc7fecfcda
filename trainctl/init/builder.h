/* Writes layers into a recipe, and follows the shape through them. */
#pragma once

#include "trainctl/init/choose.h"

struct builder {
    struct recipe *recipe;
    struct shape shape;
    bool sound;      /* windows are one row high */
    const char *why; /* for the next layer */
};

int builder_shorter_side(const struct builder *b);
bool builder_divides(const struct builder *b, int by);
/* Such as "conv2". */
const char *builder_name(struct builder *b, const char *stem, int number);

/* Each of these begins a layer. */
void builder_layer(struct builder *b, const char *name, const char *type);
void builder_conv(struct builder *b, const char *name, int filters, int kernel, int stride);
void builder_conv_relu(struct builder *b, const char *name, int filters, int kernel, int stride);
void builder_norm(struct builder *b, const char *name);
void builder_transpose(struct builder *b, const char *name, int filters, int times);
void builder_upsample(struct builder *b, const char *name, int times);
void builder_pool(struct builder *b, const char *name, int size);
void builder_dense(struct builder *b, const char *name, int units);
void builder_join(struct builder *b, const char *name, const char *type, const char *first,
                  const char *second);
/* `pace` is its share of the learning rate. At a rate of 0.0008, ConvNeXt forgets all it knew. */
void builder_backbone(struct builder *b, const struct backbone *backbone, double pace);

/* These add to the last. */
void builder_number(struct builder *b, const char *key, double value);
void builder_from(struct builder *b, const char *layer);
void builder_relu(struct builder *b);

/* The networks of the designs. */
network_builder build_perceptron, build_small, build_scene, build_inspector, build_listener,
    build_unet, build_denoiser, build_enlarger, build_segmenter;
network_builder build_head_on_backbone, build_segmenter_on_backbone;
