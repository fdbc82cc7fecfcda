/* Describes examples by a few hundred numbers that owe as little as possible to their labels. */
#pragma once

#include "base/buffer.h"
#include "model/network.h"

enum { MAX_FEATURES = 1024 };

enum feature_origin {
    FEATURES_PRETRAINED, /* the means of the backbone's last two stages, with its first weights */
    FEATURES_FINE_TUNED, /* the same with the trained weights, as the first are not to be had */
    FEATURES_TRAINED,    /* there is no backbone: what the last layer with weights reads */
    FEATURES_INPUT,      /* and that is the input */
};

/* Zero-initialise it, and do not move it. */
struct features {
    enum feature_origin origin;
    size_t count;
    size_t output_count; /* more than MAX_FEATURES are added up in turn, to give that many */
    struct model_options options;
    struct layer_options *layers;
    int from[4];
    struct model *model;
    struct network *network;
};

/* Close `out` whatever the result. */
enum td_status features_open(const struct model *trained, struct engine *engine,
                             struct features *out, struct td_error *err);
/* Appends `count` floats. */
void features_append(const struct features *features, const float *input, struct buffer *out);
void features_close(struct features *features);
