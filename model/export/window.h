/* ONNX nodes that slide a window with TensorFlow's padding. Values are [n, channels, h, w]. */
#pragma once

#include "model/export/graph.h"

struct onnx_window {
    const char *op; /* Conv, MaxPool or AveragePool */
    struct extent size, stride;
    enum padding padding;
    struct extent input; /* 0 by 0 if it is free */
};

/* `inputs` are the op's; the first is the image. */
const char *onnx_slide(struct onnx_graph *graph, const struct onnx_window *window,
                       const char *const *inputs, int count);

const char *onnx_conv_transpose(struct onnx_graph *graph, const struct layer_options *layer,
                                const char *const *inputs, int count);
