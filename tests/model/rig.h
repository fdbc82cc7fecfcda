/* A small model with its network and one made-up batch. */
#pragma once

#include "base/arena.h"
#include "model/engine.h"
#include "model/network.h"
#include "tests/support/scratch.h"

enum { RIG_MAX_LAYERS = 16 };

/* Layers for designs. A layer reads the one before unless it says FROM. */
#define FROM(...)                                                                                  \
    .from = (const int[]){__VA_ARGS__}, .from_count = COUNT_OF(((const int[]){__VA_ARGS__}))
#define DENSE(n) .type = LAYER_DENSE, .units = (n), .bias = true
#define CONV(n, k, s)                                                                              \
    .type = LAYER_CONV2D, .filters = (n), .kernel = {k, k}, .stride = {s, s}, .bias = true
#define UPCONV(n, k, s)                                                                            \
    .type = LAYER_CONV2D_TRANSPOSE, .filters = (n), .kernel = {k, k}, .stride = {s, s}, .bias = true
#define POOL(kind, k, s) .type = (kind), .size = {k, k}, .stride = {s, s}
#define DROPOUT(p) .type = LAYER_DROPOUT, .keep_probability = (p)
#define BATCH_NORM .type = LAYER_BATCH_NORM, .decay = 0.9, .epsilon = 1e-3
#define LAYER_NORM .type = LAYER_LAYER_NORM, .epsilon = 1e-2
#define PAD(n) .padding = PADDING_EXPLICIT, .pad = {n, n}
#define LAYERS(...)                                                                                \
    .layers = (const struct layer_options[]){__VA_ARGS__},                                         \
    .layer_count = COUNT_OF(((const struct layer_options[]){__VA_ARGS__}))

struct design {
    struct model_options options; /* layers are named l0, l1, ... and trainable unless frozen */
    struct shape input, target;
    int batch_size;
    bool repeats;    /* as a large network does, to save memory */
    unsigned frozen; /* a bit for each layer */
};

struct rig {
    struct arena arena;
    struct layer_options layers[RIG_MAX_LAYERS];
    int previous[RIG_MAX_LAYERS];
    char names[RIG_MAX_LAYERS][4];
    struct model_options options;
    struct engine *engine;
    struct model *model;
    struct network *network;
    struct batch batch;
    int64_t step;
    enum precision precision; /* of the networks that replace its first */
};

/* Fills in `options` alone. */
void rig_describe(struct rig *rig, const struct design *design);
/* `kernels` is NULL for the best set. With `ranks`, the batch is this rank's share. */
void rig_open(struct rig *rig, const struct design *design, const struct kernels *kernels,
              int threads, struct collective *ranks);
void rig_close(struct rig *rig);

struct step_result rig_step(struct rig *rig, const struct step_observer *observer);
/* Replaces the network by one for inference. */
void rig_switch_to_inference(struct rig *rig, struct shape input, int max_batch);

/* NULL if the model has none of that name. */
const struct variable *rig_find(const struct rig *rig, const char *name);
/* Uniform in [-1, 1). */
float *rig_random(struct rig *rig, size_t count, uint64_t key);
/* A tolerance of 0 asks for the same bits. */
void assert_same_variables(const struct rig *a, const struct rig *b, double tolerance);

/* Two networks that have every type of layer between them, large enough to be cut into many tasks.
 */
extern const struct design every_layer, mobile_blocks;
