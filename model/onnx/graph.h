/* Builds an ONNX graph node by node. A failed allocation sticks: build freely, and onnx_graph_pack
 * reports it. Strings and data are borrowed until then. Zero-initialise the graph. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/topology.h"

enum { ONNX_OPSET = 13, ONNX_FLOAT = 1 /* the number of the type */ };

struct export_property {
    const char *key, *value; /* UTF-8 */
};

struct onnx_graph {
    const char *scope; /* goes before the names of new values */
    int opset;         /* that some node needs, if above ONNX_OPSET */
    int named;         /* values so far; it makes their names unique */
    struct arena arena;
    struct buffer nodes, constants, inputs, outputs; /* of pointers to messages */
};

/* Each returns the name of the value that it adds. */
const char *onnx_node(struct onnx_graph *graph, const char *op, const char *const *inputs,
                      int count);
const char *onnx_binary(struct onnx_graph *graph, const char *op, const char *a, const char *b);
const char *onnx_float(struct onnx_graph *graph, float value);
const char *onnx_floats(struct onnx_graph *graph, const char *name, const float *values,
                        struct dimensions dimensions);
/* A vector. The values are copied. */
const char *onnx_integers(struct onnx_graph *graph, const int64_t *values, int count);

/* These add an attribute to the newest node. */
void onnx_set_float(struct onnx_graph *graph, const char *name, float value);
void onnx_set_int(struct onnx_graph *graph, const char *name, int64_t value);
void onnx_set_string(struct onnx_graph *graph, const char *name, const char *value);
void onnx_set_ints(struct onnx_graph *graph, const char *name, const int64_t *values, int count);

/* Expand to the last two arguments of those functions. */
#define NAMES(...)                                                                                 \
    (const char *const[]){__VA_ARGS__}, COUNT_OF(((const char *const[]){__VA_ARGS__}))
#define INTS(...) (const int64_t[]){__VA_ARGS__}, COUNT_OF(((const int64_t[]){__VA_ARGS__}))

/* A float tensor at the edge of the graph. */
struct onnx_port {
    const char *name;
    struct dimensions dimensions;
    const char *free_names[4]; /* for each axis of free size, else NULL */
};

void onnx_input(struct onnx_graph *graph, const struct onnx_port *port);
void onnx_output(struct onnx_graph *graph, const struct onnx_port *port, const char *value);

enum td_status onnx_graph_pack(struct onnx_graph *graph, const struct export_property *metadata,
                               int metadata_count, struct buffer *out, struct td_error *err);
void onnx_graph_free(struct onnx_graph *graph);
