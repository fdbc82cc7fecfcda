/* Values of other types than float, in an ONNX graph. */
#pragma once

#include "model/onnx/graph.h"

/* ONNX's numbers for them, beside ONNX_FLOAT. */
enum {
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_UINT16 = 4,
    ONNX_INT16 = 5,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_UINT32 = 12,
};

void onnx_typed_input(struct onnx_graph *graph, const struct onnx_port *port, int type);
/* Fractions are cut off on the way to an integer. */
const char *onnx_cast(struct onnx_graph *graph, const char *value, int type);
/* A TopK node, whose second output, the int64 indices, goes unused. Returns the values. */
const char *onnx_top_k(struct onnx_graph *graph, const char *vector, const char *count);
