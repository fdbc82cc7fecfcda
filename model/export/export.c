#include "model/export/export.h"

#include <math.h>

#include "model/layers/layer.h"

/* The input, or a layer's output, in each form that has been asked for. */
struct tensor {
    struct shape shape;
    enum onnx_form made_as;
    const char *names[FORM_FLAT + 1];
};

struct exporter {
    const struct model *model;
    bool free_size;
    struct extent alignment, enlargement;
    struct onnx_graph graph;
    struct tensor *tensors; /* by layer, from TOPOLOGY_INPUT */
    const char *levels;
};

static bool follows_input(const struct topology *topology, int layer)
{
    return layer == TOPOLOGY_INPUT || topology->layers[layer].follows_input;
}

bool export_has_free_size(const struct export_request *request)
{
    const struct model_options *options = model_options(request->model);
    const struct topology *topology = model_topology(request->model);
    if (request->preprocess && !request->keeps_size)
        return false;
    for (int i = 0; i < options->layer_count; i++) {
        const struct layer_options *layer = &options->layers[i];
        bool grows = follows_input(topology, layer->from[0]);
        if (grows && layer_types[layer->type]->onnx_form == FORM_FLAT)
            return false;
        for (int j = 1; j < layer->from_count && !layer_types[layer->type]->broadcasts; j++)
            if (follows_input(topology, layer->from[j]) != grows)
                return false;
    }
    int last = options->layer_count - 1;
    bool image_target =
        request->target.rank > 1 && shape_equal(request->target, topology->layers[last].output);
    return topology->input.rank > 1 && (image_target || !follows_input(topology, last));
}

static const char *transpose(struct onnx_graph *graph, const char *value, enum onnx_form to)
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

static const char *in_form(struct onnx_graph *graph, struct tensor *tensor, enum onnx_form form)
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

static const char *add_variable(struct exporter *exporter, int layer, const char *name)
{
    const struct variable *variable = model_inference_variable(exporter->model, layer, name);
    return variable->dimensions.rank == 4
               ? add_filters(&exporter->graph, variable)
               : onnx_floats(&exporter->graph, name, variable->values, variable->dimensions);
}

static const char *add_hard_sigmoid(struct onnx_graph *graph, const char *x)
{
    const char *y = onnx_node(graph, "HardSigmoid", NAMES(x));
    onnx_set_float(graph, "alpha", 1.f / 6);
    return y;
}

static const char *add_gelu(struct onnx_graph *graph, const char *x)
{
    const char *y = onnx_binary(graph, "Div", x, onnx_float(graph, (float)M_SQRT2));
    y = onnx_node(graph, "Erf", NAMES(y));
    y = onnx_binary(graph, "Mul", x, onnx_binary(graph, "Add", y, onnx_float(graph, 1)));
    return onnx_binary(graph, "Mul", y, onnx_float(graph, 0.5f));
}

static const char *add_activation(struct onnx_graph *graph, enum activation f, const char *x)
{
    switch (f) {
    case ACTIVATION_RELU:
        return onnx_node(graph, "Relu", NAMES(x));
    case ACTIVATION_LEAKY_RELU:
        x = onnx_node(graph, "LeakyRelu", NAMES(x));
        onnx_set_float(graph, "alpha", LEAKY_RELU_ALPHA);
        return x;
    case ACTIVATION_SIGMOID:
        return onnx_node(graph, "Sigmoid", NAMES(x));
    case ACTIVATION_TANH:
        return onnx_node(graph, "Tanh", NAMES(x));
    case ACTIVATION_GELU:
        return add_gelu(graph, x);
    case ACTIVATION_SILU:
        return onnx_binary(graph, "Mul", x, onnx_node(graph, "Sigmoid", NAMES(x)));
    case ACTIVATION_HARD_SWISH:
        graph->opset = 14; /* OpenVINO fuses this operator, but not the product that defines it */
        return onnx_node(graph, "HardSwish", NAMES(x));
    case ACTIVATION_HARD_SIGMOID:
        return add_hard_sigmoid(graph, x);
    case ACTIVATION_RELU6: {
        const char *low = onnx_float(graph, 0), *high = onnx_float(graph, 6);
        return onnx_node(graph, "Clip", NAMES(x, low, high));
    }
    case ACTIVATION_NONE:
    case ACTIVATION_COUNT:
        break;
    }
    return x;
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
    const struct topology_layer *described = &model_topology(exporter->model)->layers[index];
    const struct tensor *first = &exporter->tensors[layer->from[0]];
    enum onnx_form form = layer_types[layer->type]->onnx_form;
    if (form == FORM_FLAT_OR_FIRST)
        form = first->made_as == FORM_FLAT ? FORM_FLAT : FORM_CHANNELS_FIRST;
    struct onnx_layer call = {.graph = graph, .options = layer, .inputs = inputs};
    if (!exporter->free_size)
        call.input = (struct extent){first->shape.height, first->shape.width};
    for (int i = 0; i < layer->from_count; i++)
        inputs[call.count++] = in_form(graph, &exporter->tensors[layer->from[i]], form);
    for (int i = 0; i < described->variable_count; i++)
        inputs[call.count++] = add_variable(exporter, index, described->variables[i].name);

    exporter->tensors[index] = (struct tensor){described->output, form, {0}};
    exporter->tensors[index].names[form] =
        add_activation(graph, layer->activation, layer_types[layer->type]->write_onnx(&call));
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

static void add_plain_input(struct exporter *exporter, struct tensor *input)
{
    struct onnx_graph *graph = &exporter->graph;
    struct shape shape = input->shape;
    bool varies = exporter->free_size;
    struct onnx_port port =
        port_for("input", shape, varies ? "height" : NULL, varies ? "width" : NULL);
    onnx_input(graph, &port);
    input->names[input->made_as] = port.name;
    if (shape.rank == 2) {
        const char *axes = onnx_integers(graph, INTS(3));
        input->names[FORM_CHANNELS_LAST] = onnx_node(graph, "Unsqueeze", NAMES(port.name, axes));
    }
}

static void add_input(struct exporter *exporter, const struct export_request *request)
{
    struct onnx_graph *graph = &exporter->graph;
    struct shape shape = model_topology(exporter->model)->input;
    struct tensor *input = &exporter->tensors[TOPOLOGY_INPUT];
    *input = (struct tensor){shape, shape.rank == 1 ? FORM_FLAT : FORM_CHANNELS_LAST, {0}};
    graph->scope = "input";
    if (request->preprocess) {
        struct export_input made =
            request->preprocess(graph, exporter->free_size, request->context);
        input->names[FORM_CHANNELS_LAST] = made.picture;
        exporter->levels = made.levels;
    } else {
        add_plain_input(exporter, input);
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
        value = onnx_cut_back(graph, value, "input", exporter->enlargement);
    if (target.rank == 2) {
        const char *axes = onnx_integers(graph, INTS(3));
        value = onnx_node(graph, "Squeeze", NAMES(value, axes));
    }
    bool varies = exporter->free_size &&
                  follows_input(model_topology(exporter->model), options->layer_count - 1);
    struct onnx_port port =
        port_for("output", target, varies ? "output_height" : NULL, varies ? "output_width" : NULL);
    onnx_output(graph, &port, value);
    if (loss_has_softmax(options->loss) || options->loss == LOSS_SIGMOID_CROSS_ENTROPY) {
        const char *op = loss_has_softmax(options->loss) ? "Softmax" : "Sigmoid";
        port.name = "probabilities";
        onnx_output(graph, &port, onnx_node(graph, op, NAMES(value)));
    }
    if (exporter->levels)
        onnx_output(graph, &(struct onnx_port){"levels", {1, {2}}, {0}}, exporter->levels);
}

enum td_status export_onnx(const struct export_request *request, struct buffer *out,
                           struct td_error *err)
{
    struct exporter exporter = {.model = request->model,
                                .free_size = export_has_free_size(request),
                                .alignment = request->alignment,
                                .enlargement = request->enlargement};
    struct onnx_graph *graph = &exporter.graph;
    int count = model_options(request->model)->layer_count;
    struct tensor *tensors = arena_alloc(&graph->arena, (size_t)count + 1, sizeof *tensors);
    if (!tensors)
        return td_no_memory(err);
    exporter.tensors = tensors - TOPOLOGY_INPUT;

    add_input(&exporter, request);
    for (int i = 0; i < count && !graph->arena.failed; i++)
        add_layer(&exporter, i);
    if (!graph->arena.failed)
        add_outputs(&exporter, request->target);
    enum td_status st =
        onnx_graph_pack(graph, request->metadata, request->metadata_count, out, err);
    onnx_graph_free(graph);
    return st;
}
