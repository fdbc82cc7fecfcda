/* A model: its layers' shapes and its variables. A network (network.h) computes with them. */
#pragma once

#include "base/status.h"
#include "base/topology.h"
#include "model/options.h"

enum variable_role {
    VARIABLE_PARAMETER, /* weights, biases, gamma, beta; frozen ones too */
    VARIABLE_STATISTIC, /* moving_mean, moving_variance */
    VARIABLE_AVERAGE,   /* NAME/ExponentialMovingAverage */
    VARIABLE_SLOT,      /* the optimizer's: NAME/Adam, NAME/Momentum, beta1_power, ... */
};

/* Exactly what a checkpoint holds: TensorFlow's name and layout, and no padding. */
struct variable {
    const char *name; /* "conv1/weights" */
    enum variable_role role;
    int layer; /* -1 for none */
    struct dimensions dimensions;
    size_t count;
    float *values;
};

struct model_request {
    const struct model_options *options; /* must outlive the model */
    struct shape input;
    struct shape target; /* what the last layer must give: a vector of `classes` for a classifier */
    bool training;       /* with optimizer slots */
};

struct model;

/* Shapes that do not fit, and variables beyond the memory allowed, are TD_BAD_JOB. Variables are
 * zero until initialised or filled by the caller. */
enum td_status model_create(const struct model_request *request, struct model **out,
                            struct td_error *err);
void model_destroy(struct model *model);

/* Draws the parameters from the seed, and resets the rest. */
void model_initialize(struct model *model);
/* Sets each moving average to its parameter: for after replacing parameters in a new model. */
void model_reset_averages(struct model *model);

/* The options that it was created from, but with each pretrained layer replaced by its parts.
 * Layers are numbered as they are here. */
const struct model_options *model_options(const struct model *model);
const struct topology *model_topology(const struct model *model);
/* Values may be read and written between steps. */
const struct variable *model_variables(const struct model *model, int *count);
/* What inference uses for a layer's variable ("weights"): its moving average if it has one.
 * NULL if the layer has no such variable. */
const struct variable *model_inference_variable(const struct model *model, int layer,
                                                const char *name);

/* Fills each layer's output shape for another input size. TD_BAD_JOB if the layers do not fit it.
 */
enum td_status model_shapes_for(const struct model *model, struct shape input,
                                struct shape *outputs, struct td_error *err);
/* No dense layer or global pooling: images of any size can pass. */
bool model_is_fully_convolutional(const struct model *model);
/* Per example, in a forward pass of the layer done the plain way. */
double model_multiply_adds(const struct model *model, int layer);

/* The rate for the update that follows `step` earlier ones. */
double schedule_rate(const struct schedule_options *schedule, int64_t step);
