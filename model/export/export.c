#include "model/export/export.h"

#include "model/export/window.h"

/* We keep channels last, and ONNX's image operators want them first. */
enum form { FORM_CHANNELS_LAST, FORM_CHANNELS_FIRST, FORM_FLAT, FORM_COUNT };

/* The input, or a layer's output, in each form that has been asked for. */
struct tensor {
    struct shape shape;
    enum form made_as;
    const char *names[FORM_COUNT];
};

struct exporter {
    const struct model *model;
    bool free_size;
    struct extent alignment;
    struct onnx_graph graph;
    struct tensor *tensors; /* by layer, from TOPOLOGY_INPUT */
};

/* Whether the layer's output grows with the input. Its first source stands for all of them. */
static bool follows_input(const struct model_options *options, int layer)
{
    for (; layer != TOPOLOGY_INPUT; layer = options->layers[layer].from[0])
        if (options->layers[layer].type == LAYER_GLOBAL_AVG_POOL ||
            options->layers[layer].type == LAYER_DENSE)
            return false;
    return true;
}

bool export_has_free_size(const struct export_request *request)
{
    const struct model_options *options = model_options(request->model);
    const struct topology *topology = model_topology(request->model);
    for (int i = 0; i < options->layer_count; i++) {
        const struct layer_options *layer = &options->layers[i];
        bool grows = follows_input(options, layer->from[0]);
        if (grows && layer->type == LAYER_DENSE)
            return false;
        for (int j = 1; j < layer->from_count; j++)
            if (follows_input(options, layer->from[j]) != grows)
                return false;
    }
    int last = options->layer_count - 1;
    bool image_target =
        request->target.rank > 1 && shape_equal(request->target, topology->layers[last].output);
    return topology->input.rank > 1 && (image_target || !follows_input(options, last));
}

static const char *transpose(struct onnx_graph *graph, const char *value, enum form to)
{
    const char *output = onnx_node(graph, "Transpose", NAMES(value));
    if (to == FORM_CHANNELS_FIRST)
        onnx_set_ints(graph, "perm", INTS(0, 3, 1, 2));
    else
        onnx_set_ints(graph, "perm", INTS(0, 2, 3, 1));
    return output;
}

static const char *channels_last(struct onnx_graph *graph, struct tensor *tensor)
{
    const char **name = &tensor->names[FORM_CHANNELS_LAST];
    if (!*name && tensor->made_as == FORM_CHANNELS_FIRST)
        *name = transpose(graph, tensor->names[FORM_CHANNELS_FIRST], FORM_CHANNELS_LAST);
    if (!*name) {
        struct shape shape = tensor->shape;
        const char *sizes =
            onnx_integers(graph, INTS(0, shape.height, shape.width, shape.channels));
        *name = onnx_node(graph, "Reshape", (const char *[]){tensor->names[FORM_FLAT], sizes}, 2);
    }
    return *name;
}

static const char *in_form(struct onnx_graph *graph, struct tensor *tensor, enum form form)
{
    if (tensor->names[form])
        return tensor->names[form];
    const char *last = channels_last(graph, tensor);
    if (form == FORM_FLAT)
        tensor->names[form] = onnx_node(graph, "Flatten", NAMES(last));
    else if (form == FORM_CHANNELS_FIRST)
        tensor->names[form] = transpose(graph, last, form);
    return tensor->names[form];
}

/* Both kinds of filter go from TensorFlow's [h, w, a, b] to ONNX's [b, a, h, w]. */
static const char *add_filters(struct onnx_graph *graph, const struct variable *weights)
{
    const int64_t *sizes = weights->dimensions.sizes;
    size_t cells = (size_t)(sizes[0] * sizes[1]), rows = (size_t)sizes[2],
           columns = (size_t)sizes[3];
    float *turned = arena_alloc(&graph->arena, weights->count, sizeof *turned);
    for (size_t i = 0; turned && i < weights->count; i++)
        turned[(i % columns * rows + i / columns % rows) * cells + i / columns / rows] =
            weights->values[i];
    return onnx_floats(graph, "weights", turned,
                       (struct dimensions){4, {sizes[3], sizes[2], sizes[0], sizes[1]}});
}

/* Appends the layer's variables to `names`, in the order that ONNX's operators take them. */
static int add_variables(struct exporter *exporter, int layer, const char **names)
{
    static const char *const order[] = {"weights", "biases",      "gamma",
                                        "beta",    "moving_mean", "moving_variance"};
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(order); i++) {
        const struct variable *variable =
            model_inference_variable(exporter->model, layer, order[i]);
        if (variable)
            names[count++] = variable->dimensions.rank == 4
                                 ? add_filters(&exporter->graph, variable)
                                 : onnx_floats(&exporter->graph, order[i], variable->values,
                                               variable->dimensions);
    }
    return count;
}

/* The form in which the layer takes its inputs and gives its output. */
static enum form form_of(const struct layer_options *layer, const struct tensor *source)
{
    bool any = layer->type == LAYER_DROPOUT || layer->type == LAYER_BATCH_NORM ||
               layer->type == LAYER_ADD || layer->type == LAYER_CONCAT;
    return layer->type == LAYER_DENSE || (any && source->made_as == FORM_FLAT)
               ? FORM_FLAT
               : FORM_CHANNELS_FIRST;
}

static const char *add_window(struct exporter *exporter, const struct layer_options *layer,
                              const char *op, const char *const *inputs, int count)
{
    struct shape input = exporter->tensors[layer->from[0]].shape;
    struct onnx_window window = {
        .op = op,
        .size = layer->type == LAYER_CONV2D ? layer->kernel : layer->size,
        .stride = layer->stride,
        .padding = layer->padding,
    };
    if (!exporter->free_size)
        window.input = (struct extent){input.height, input.width};
    return onnx_slide(&exporter->graph, &window, inputs, count);
}

static const char *add_operator(struct exporter *exporter, const struct layer_options *layer,
                                const char *const *inputs, int count)
{
    struct onnx_graph *graph = &exporter->graph;
    const char *output = inputs[0];
    switch (layer->type) {
    case LAYER_DENSE:
        return onnx_node(graph, "Gemm", inputs, count);
    case LAYER_CONV2D:
        return add_window(exporter, layer, "Conv", inputs, count);
    case LAYER_CONV2D_TRANSPOSE:
        return onnx_conv_transpose(graph, layer, inputs, count);
    case LAYER_MAX_POOL:
        return add_window(exporter, layer, "MaxPool", inputs, count);
    case LAYER_AVG_POOL:
        return add_window(exporter, layer, "AveragePool", inputs, count);
    case LAYER_GLOBAL_AVG_POOL:
        return onnx_node(graph, "GlobalAveragePool", inputs, count);
    case LAYER_BATCH_NORM:
        output = onnx_node(graph, "BatchNormalization", inputs, count);
        onnx_set_float(graph, "epsilon", (float)layer->epsilon);
        break;
    case LAYER_ADD:
        for (int i = 1; i < count; i++)
            output = onnx_node(graph, "Add", NAMES(output, inputs[i]));
        break;
    case LAYER_CONCAT:
        output = onnx_node(graph, "Concat", inputs, count);
        onnx_set_int(graph, "axis", 1);
        break;
    case LAYER_DROPOUT:
    case LAYER_TYPE_COUNT:
        break;
    }
    return output;
}

static const char *add_activation(struct onnx_graph *graph, enum activation activation,
                                  const char *value)
{
    static const char *const ops[] = {
        [ACTIVATION_RELU] = "Relu",
        [ACTIVATION_LEAKY_RELU] = "LeakyRelu",
        [ACTIVATION_SIGMOID] = "Sigmoid",
        [ACTIVATION_TANH] = "Tanh",
    };
    if (activation != ACTIVATION_NONE)
        value = onnx_node(graph, ops[activation], NAMES(value));
    if (activation == ACTIVATION_LEAKY_RELU)
        onnx_set_float(graph, "alpha", LEAKY_RELU_ALPHA);
    return value;
}

static void add_layer(struct exporter *exporter, int index)
{
    struct onnx_graph *graph = &exporter->graph;
    const struct layer_options *layer = &model_options(exporter->model)->layers[index];
    const char **inputs =
        arena_alloc(&graph->arena, (size_t)layer->from_count + MAX_LAYER_VARIABLES, sizeof *inputs);
    if (!inputs)
        return;
    graph->scope = layer->name;
    enum form form = form_of(layer, &exporter->tensors[layer->from[0]]);
    for (int i = 0; i < layer->from_count; i++)
        inputs[i] = in_form(graph, &exporter->tensors[layer->from[i]], form);
    int count = layer->from_count + add_variables(exporter, index, inputs + layer->from_count);

    struct tensor *output = &exporter->tensors[index];
    output->shape = model_topology(exporter->model)->layers[index].output;
    output->made_as = form;
    output->names[form] =
        add_activation(graph, layer->activation, add_operator(exporter, layer, inputs, count));
}

static struct onnx_port port_for(const char *name, struct shape shape, const char *free_height,
                                 const char *free_width)
{
    if (shape.rank == 1)
        return (struct onnx_port){name, {2, {0, shape.channels}}, {"batch"}};
    return (struct onnx_port){name,
                              {shape.rank + 1, {0, shape.height, shape.width, shape.channels}},
                              {"batch", free_height, free_width}};
}

static bool mirrors_out(const struct exporter *exporter)
{
    return exporter->alignment.height > 1 || exporter->alignment.width > 1;
}

static void add_input(struct exporter *exporter)
{
    struct onnx_graph *graph = &exporter->graph;
    struct shape shape = model_topology(exporter->model)->input;
    bool varies = exporter->free_size;
    struct onnx_port port =
        port_for("input", shape, varies ? "height" : NULL, varies ? "width" : NULL);
    onnx_input(graph, &port);

    graph->scope = port.name;
    struct tensor *input = &exporter->tensors[TOPOLOGY_INPUT];
    *input = (struct tensor){shape, shape.rank == 1 ? FORM_FLAT : FORM_CHANNELS_LAST, {0}};
    input->names[input->made_as] = port.name;
    if (shape.rank == 2) {
        const char *axes = onnx_integers(graph, INTS(3));
        input->names[FORM_CHANNELS_LAST] = onnx_node(graph, "Unsqueeze", NAMES(port.name, axes));
    }
    if (mirrors_out(exporter)) {
        const char **image = &input->names[FORM_CHANNELS_LAST];
        *image = onnx_mirror_out(graph, *image, 1, shape.height, exporter->alignment.height);
        *image = onnx_mirror_out(graph, *image, 2, shape.width, exporter->alignment.width);
    }
}

static void add_outputs(struct exporter *exporter, struct shape target)
{
    struct onnx_graph *graph = &exporter->graph;
    const struct model_options *options = model_options(exporter->model);
    struct tensor *last = &exporter->tensors[options->layer_count - 1], reshaped = {0};
    graph->scope = "output";
    if (!shape_equal(last->shape, target)) {
        reshaped =
            (struct tensor){target, FORM_FLAT, {[FORM_FLAT] = in_form(graph, last, FORM_FLAT)}};
        last = &reshaped;
    }
    const char *value = in_form(graph, last, target.rank == 1 ? FORM_FLAT : FORM_CHANNELS_LAST);
    if (mirrors_out(exporter))
        value = onnx_cut_back(graph, value, "input");
    if (target.rank == 2) {
        const char *axes = onnx_integers(graph, INTS(3));
        value = onnx_node(graph, "Squeeze", NAMES(value, axes));
    }
    bool varies = exporter->free_size && follows_input(options, options->layer_count - 1);
    struct onnx_port port =
        port_for("output", target, varies ? "output_height" : NULL, varies ? "output_width" : NULL);
    onnx_output(graph, &port, value);
    if (options->loss == LOSS_SOFTMAX_CROSS_ENTROPY) {
        port.name = "probabilities";
        onnx_output(graph, &port, onnx_node(graph, "Softmax", NAMES(value)));
    }
}

enum td_status export_onnx(const struct export_request *request, struct buffer *out,
                           struct td_error *err)
{
    struct exporter exporter = {.model = request->model,
                                .free_size = export_has_free_size(request),
                                .alignment = request->alignment};
    struct onnx_graph *graph = &exporter.graph;
    int count = model_options(request->model)->layer_count;
    struct tensor *tensors = arena_alloc(&graph->arena, (size_t)count + 1, sizeof *tensors);
    if (!tensors)
        return td_no_memory(err);
    exporter.tensors = tensors - TOPOLOGY_INPUT;

    add_input(&exporter);
    for (int i = 0; i < count && !graph->arena.failed; i++)
        add_layer(&exporter, i);
    if (!graph->arena.failed)
        add_outputs(&exporter, request->target);
    enum td_status st =
        onnx_graph_pack(graph, request->metadata, request->metadata_count, out, err);
    onnx_graph_free(graph);
    return st;
}
