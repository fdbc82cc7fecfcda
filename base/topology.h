/* A plain description of a network and of one step's cost, which the model fills and the events
 * draw. */
#pragma once

#include <stdint.h>

#include "base/shape.h"

enum { TOPOLOGY_INPUT = -1, MAX_LAYER_VARIABLES = 4 };

struct dimensions {
    int rank; /* 0 for a scalar */
    int64_t sizes[4];
};

struct topology_variable {
    const char *name; /* within its layer: "weights" */
    struct dimensions dimensions;
    bool trained;
};

struct topology_layer {
    const char *name;
    const char *op;            /* TensorFlow's name for it: "Conv2D" */
    const char *activation_op; /* "Relu", or NULL */
    const int *from;           /* earlier layers, or TOPOLOGY_INPUT */
    int from_count;
    struct shape output;
    struct topology_variable variables[MAX_LAYER_VARIABLES];
    int variable_count;
    bool has_gradient;  /* the backward pass reaches it */
    bool follows_input; /* its output grows with the network's input */
};

struct topology {
    struct shape input;
    const struct topology_layer *layers;
    int layer_count;
    const char *loss_op;      /* "SparseSoftmaxCrossEntropyWithLogits" */
    const char *optimizer_op; /* "ApplyAdam" */
    bool l2, moving_average;
};

struct span {
    double start_seconds, end_seconds; /* monotonic; both 0 if it did not run */
    size_t memory_bytes;
};

struct layer_trace {
    struct span forward, backward, update;
};

struct step_trace {
    struct span input, loss;
    struct layer_trace *layers; /* [layer_count] */
};
