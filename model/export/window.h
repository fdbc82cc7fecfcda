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

/* Lengthens an axis at its end, by its mirror image, until it differs from `trained` by a multiple
 * of `alignment`. */
const char *onnx_mirror_out(struct onnx_graph *graph, const char *value, int axis, int trained,
                            int alignment);
/* Keeps the height and width that `original` has. Both have their channels last. */
const char *onnx_cut_back(struct onnx_graph *graph, const char *value, const char *original);
