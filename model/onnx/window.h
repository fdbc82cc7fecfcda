/* ONNX nodes for layers, and for those that slide a window with TensorFlow's padding. */
#pragma once

#include "model/onnx/graph.h"
#include "model/options.h"

/* How a layer's nodes take their inputs and give their output. We keep channels last, and ONNX's
 * image operators want them first. FORM_FLAT_OR_FIRST is flat where the first input is. */
enum onnx_form { FORM_CHANNELS_FIRST, FORM_CHANNELS_LAST, FORM_FLAT, FORM_FLAT_OR_FIRST };

struct onnx_layer {
    struct onnx_graph *graph;
    const struct layer_options *options;
    const char *const *inputs; /* the layer's, and then its variables */
    int count;
    struct extent input; /* the first one's size; 0 by 0 if it is free */
};

/* One node that takes all the inputs. */
const char *onnx_operator(const struct onnx_layer *layer, const char *op);
/* `op` is Conv, MaxPool or AveragePool. `size` is from the window's first cell to its last. */
const char *onnx_slide(const struct onnx_layer *layer, const char *op, struct extent size);
const char *onnx_conv_transpose(const struct onnx_layer *layer);

/* Lengthens an axis at its end, by its mirror image, until it differs from `trained` by a multiple
 * of `alignment`. */
const char *onnx_mirror_out(struct onnx_graph *graph, const char *value, int axis, int trained,
                            int alignment);
/* Keeps the height and width that `original` has, times `factor`. Both have their channels last. */
const char *onnx_cut_back(struct onnx_graph *graph, const char *value, const char *original,
                          struct extent factor);
