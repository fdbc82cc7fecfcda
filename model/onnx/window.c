#include "model/onnx/window.h"

enum { HEIGHT_AXIS = 2, WIDTH_AXIS = 3 };

static int at_least_zero(int value)
{
    return value > 0 ? value : 0;
}

/* The cells that SAME adds along one axis. The smaller half goes before. */
static int same_padding(int input, int size, int stride)
{
    return at_least_zero(size - 1 - (input - 1) % stride);
}

static void set_pads(struct onnx_graph *graph, struct extent total)
{
    onnx_set_ints(graph, "pads",
                  INTS(total.height / 2, total.width / 2, total.height - total.height / 2,
                       total.width - total.width / 2));
}

const char *onnx_operator(const struct onnx_layer *layer, const char *op)
{
    return onnx_node(layer->graph, op, layer->inputs, layer->count);
}

static bool is_dilated(const struct layer_options *options)
{
    return options->dilation.height > 1 || options->dilation.width > 1;
}

static const char *add_op(const struct onnx_layer *layer, const char *op, struct extent stride)
{
    const struct layer_options *options = layer->options;
    struct extent cells = options->size.height ? options->size : options->kernel;
    const char *output = onnx_operator(layer, op);
    onnx_set_ints(layer->graph, "kernel_shape", INTS(cells.height, cells.width));
    onnx_set_ints(layer->graph, "strides", INTS(stride.height, stride.width));
    if (is_dilated(options))
        onnx_set_ints(layer->graph, "dilations",
                      INTS(options->dilation.height, options->dilation.width));
    if (options->groups > 1)
        onnx_set_int(layer->graph, "group", options->groups);
    if (options->padding == PADDING_EXPLICIT)
        set_pads(layer->graph, (struct extent){2 * options->pad.height, 2 * options->pad.width});
    return output;
}

/* From the windows at every position, keeps those that SAME would have taken at this stride. Where
 * they start depends on the length modulo the stride, which is known only when the graph runs. */
static const char *take_strided(struct onnx_graph *graph, const char *value, int axis, int size,
                                int stride)
{
    int64_t *starts = arena_alloc(&graph->arena, (size_t)stride, sizeof *starts);
    if (!starts || stride == 1)
        return value;
    for (int rest = 0; rest < stride; rest++)
        starts[rest] = (size - 1) / 2 - same_padding(stride + rest, size, stride) / 2;
    const char *table = onnx_integers(graph, starts, stride);
    const char *axes = onnx_integers(graph, INTS(axis)), *step = onnx_integers(graph, INTS(stride));
    const char *shape = onnx_node(graph, "Shape", NAMES(value));
    const char *length = onnx_node(graph, "Gather", NAMES(shape, axes));
    const char *rest = onnx_node(graph, "Mod", NAMES(length, step));
    const char *start = onnx_node(graph, "Gather", NAMES(table, rest));
    return onnx_node(graph, "Slice", NAMES(value, start, length, axes, step));
}

static bool needs_length(int size, int stride)
{
    return size > 1 && stride > 1;
}

const char *onnx_slide(const struct onnx_layer *layer, const char *op, struct extent size)
{
    struct onnx_graph *graph = layer->graph;
    struct extent stride = layer->options->stride, input = layer->input;
    if (layer->options->padding != PADDING_SAME)
        return add_op(layer, op, stride);

    if (!needs_length(size.height, stride.height) && !needs_length(size.width, stride.width))
        input = (struct extent){1, 1};
    if (input.height) {
        const char *output = add_op(layer, op, stride);
        set_pads(graph, (struct extent){same_padding(input.height, size.height, stride.height),
                                        same_padding(input.width, size.width, stride.width)});
        return output;
    }
    /* ONNX's own rule is TensorFlow's, except that it lets the padding go negative. ONNX Runtime
     * lacks it for dilation. */
    if (!is_dilated(layer->options) && size.height >= stride.height && size.width >= stride.width) {
        const char *output = add_op(layer, op, stride);
        onnx_set_string(graph, "auto_pad", "SAME_UPPER");
        return output;
    }
    const char *all = add_op(layer, op, (struct extent){1, 1});
    set_pads(graph, (struct extent){size.height - 1, size.width - 1});
    const char *rows = take_strided(graph, all, HEIGHT_AXIS, size.height, stride.height);
    return take_strided(graph, rows, WIDTH_AXIS, size.width, stride.width);
}

const char *onnx_conv_transpose(const struct onnx_layer *layer)
{
    struct onnx_graph *graph = layer->graph;
    struct extent size = layer->options->kernel, stride = layer->options->stride;
    const char *output = add_op(layer, "ConvTranspose", stride);
    if (layer->options->padding == PADDING_EXPLICIT)
        return output;
    onnx_set_ints(
        graph, "output_padding",
        INTS(at_least_zero(stride.height - size.height), at_least_zero(stride.width - size.width)));
    if (layer->options->padding == PADDING_SAME)
        set_pads(graph, (struct extent){at_least_zero(size.height - stride.height),
                                        at_least_zero(size.width - stride.width)});
    return output;
}

static const char *scalar(struct onnx_graph *graph, int64_t value)
{
    const char *vector = onnx_integers(graph, INTS(value));
    return onnx_node(graph, "Squeeze", NAMES(vector));
}

const char *onnx_mirror_out(struct onnx_graph *graph, const char *value, int axis, int trained,
                            int alignment)
{
    if (alignment == 1)
        return value;
    const char *zero = scalar(graph, 0), *one = scalar(graph, 1), *which = scalar(graph, axis);
    const char *own = scalar(graph, trained), *step = scalar(graph, alignment);
    const char *size = onnx_binary(graph, "Gather", onnx_node(graph, "Shape", NAMES(value)), which);
    const char *extra = onnx_binary(graph, "Mod", onnx_binary(graph, "Sub", own, size), step);
    const char *padded = onnx_binary(graph, "Add", size, extra);
    const char *period = onnx_binary(graph, "Add", size, size);
    const char *places = onnx_node(graph, "Range", NAMES(zero, padded, one));
    const char *ahead = onnx_binary(graph, "Mod", places, period);
    const char *back = onnx_binary(graph, "Sub", onnx_binary(graph, "Sub", period, one), ahead);
    const char *output =
        onnx_binary(graph, "Gather", value, onnx_binary(graph, "Min", ahead, back));
    onnx_set_int(graph, "axis", axis);
    return output;
}

const char *onnx_cut_back(struct onnx_graph *graph, const char *value, const char *original,
                          struct extent factor)
{
    const char *starts = onnx_integers(graph, INTS(0, 0)), *axes = onnx_integers(graph, INTS(1, 2));
    const char *ends =
        onnx_binary(graph, "Gather", onnx_node(graph, "Shape", NAMES(original)), axes);
    ends = onnx_binary(graph, "Mul", ends, onnx_integers(graph, INTS(factor.height, factor.width)));
    return onnx_node(graph, "Slice", NAMES(value, starts, ends, axes));
}
