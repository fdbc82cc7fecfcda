/* Writes a serialized GraphDef, a node at a time. Zero-initialise it. A failed allocation sticks,
 * and shows in the result of graph_finish. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/topology.h"

/* TensorBoard shows a trace only for a device named like this. */
#define GRAPH_DEVICE "/job:localhost/replica:0/task:0/device:CPU:0"

struct graph_builder {
    struct arena arena; /* names and shapes */
    struct buffer bytes;

    /* the node in the making */
    const char *name, *op;
    struct buffer inputs, outputs; /* arrays of pointers */
};

/* A name that lasts until graph_free; never NULL. */
const char *graph_name(struct graph_builder *graph, const char *format, ...) TD_PRINTF(2, 3);

/* Begins a node, and returns its name. The calls below add to the latest node. */
const char *graph_node(struct graph_builder *graph, const char *name, const char *op);
/* `tensor` is "node", or "node:1" for a later output. */
void graph_input(struct graph_builder *graph, const char *tensor);
void graph_control_input(struct graph_builder *graph, const char *node);
/* Returns the tensor's name. */
const char *graph_output(struct graph_builder *graph, struct dimensions dimensions);

/* Completes `bytes` with the last node; false if memory ran out on the way. */
bool graph_finish(struct graph_builder *graph);
void graph_free(struct graph_builder *graph);
