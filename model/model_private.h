/* The inside of a model, for the files of this folder. */
#pragma once

#include "base/arena.h"
#include "model/layers/layer.h"
#include "model/model.h"

/* A layer's variable, and those that go with it (or NULL). */
struct variable_family {
    struct variable *own, *slots[2], *average;
};

struct model_layer {
    struct layer_description description;
    struct variable_family variables[MAX_LAYER_VARIABLES];
    bool used;         /* the last layer depends on it */
    bool learns;       /* used, with variables that are not frozen */
    bool has_gradient; /* used, and it or a layer that it depends on learns */
};

struct model {
    struct arena arena;
    const struct model_options *options;
    struct shape target; /* as requested */
    bool training;
    struct model_layer *layers;
    struct topology topology;
    struct variable *variables;
    int variable_count;
    struct variable *beta_powers[2]; /* Adam's, or NULL */
};

/* Fills a description for each layer. */
enum td_status describe_layers(const struct model_options *options, struct shape input,
                               struct layer_description *descriptions, struct td_error *err);
enum td_status check_target(const struct model_options *options, struct shape output,
                            struct shape target, struct td_error *err);

/* Whether the optimizer is Muon, and the layer's variable a matrix that is wide enough for it. */
bool muon_takes(const struct model *model, int layer, int variable);

static inline bool is_parameter(enum variable_kind kind)
{
    return kind != KIND_MOVING_MEAN && kind != KIND_MOVING_VARIANCE;
}
