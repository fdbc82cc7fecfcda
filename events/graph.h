/* Draws a training step as the TensorFlow graph that would compute it. */
#pragma once

#include "events/event_log.h"
#include "events/graph_builder.h"

/* The names of a layer's nodes and tensors, as they become known. */
struct layer_names {
    const char *op, *output, *gradient_op, *update;
    const char *variables[MAX_LAYER_VARIABLES], *variable_gradients[MAX_LAYER_VARIABLES];
    const char **input_gradients; /* [from_count]; NULL where the backward pass ends */
};

struct drawing {
    struct graph_builder graph;
    const struct graph_description *job;
    const struct topology *topology;
    struct layer_names *layers;
    const char *dequeue, *inputs, *targets, *loss_scope, *loss_op, *loss, *loss_gradient;
    const char *gradients_scope;
};

/* False if memory ran out. Either way, follow it with graph_free. */
bool graph_draw(struct drawing *d, const struct graph_description *job);
