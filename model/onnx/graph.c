#include "model/onnx/graph.h"

#include <limits.h>
#include <string.h>

#include "base/message.h"
#include "model/onnx/onnx.pb-c.h"
#include "model/onnx/types.h"

enum { IR_VERSION = 7, MAX_ATTRIBUTES = 6 };

static bool has_failed(const struct onnx_graph *graph)
{
    return graph->arena.failed || graph->nodes.failed || graph->constants.failed ||
           graph->inputs.failed || graph->outputs.failed;
}

static void *copy(struct onnx_graph *graph, const void *data, size_t count, size_t element_size)
{
    void *room = arena_alloc(&graph->arena, count, element_size);
    return room ? memcpy(room, data, count * element_size) : NULL;
}

/* Appends a pointer to a lasting copy of the message. */
static void add_to(struct onnx_graph *graph, struct buffer *list, const ProtobufCMessage *message)
{
    void *lasting = copy(graph, message, 1, message->descriptor->sizeof_message);
    buffer_append(list, &lasting, sizeof lasting);
}

static const char *new_name(struct onnx_graph *graph, const char *what)
{
    const char *name = arena_printf(&graph->arena, "%s/%s_%d", graph->scope, what, graph->named++);
    return name ? name : "";
}

static void add_node(struct onnx_graph *graph, const char *op, const char *const *inputs, int count,
                     const char *output)
{
    Onnx__Node node = ONNX__NODE__INIT;
    node.op_type = (char *)op;
    node.name = (char *)output;
    node.n_input = (size_t)count;
    node.input = copy(graph, inputs, node.n_input, sizeof *inputs);
    node.n_output = 1;
    node.output = copy(graph, &output, 1, sizeof output);
    node.attribute = arena_alloc(&graph->arena, MAX_ATTRIBUTES, sizeof(void *));
    add_to(graph, &graph->nodes, &node.base);
}

const char *onnx_node(struct onnx_graph *graph, const char *op, const char *const *inputs,
                      int count)
{
    const char *output = new_name(graph, op);
    add_node(graph, op, inputs, count, output);
    return output;
}

const char *onnx_binary(struct onnx_graph *graph, const char *op, const char *a, const char *b)
{
    return onnx_node(graph, op, NAMES(a, b));
}

static void add_constant(struct onnx_graph *graph, const char *name, Onnx__DataType type,
                         const void *values, struct dimensions dimensions)
{
    Onnx__Tensor tensor = ONNX__TENSOR__INIT;
    tensor.name = (char *)name;
    tensor.data_type = type;
    tensor.n_dims = (size_t)dimensions.rank;
    tensor.dims = copy(graph, dimensions.sizes, tensor.n_dims, sizeof(int64_t));
    tensor.raw_data.data = (uint8_t *)values;
    tensor.raw_data.len = type == ONNX__DATA_TYPE__FLOAT ? sizeof(float) : sizeof(int64_t);
    for (int i = 0; i < dimensions.rank; i++)
        tensor.raw_data.len *= (size_t)dimensions.sizes[i];
    add_to(graph, &graph->constants, &tensor.base);
}

const char *onnx_floats(struct onnx_graph *graph, const char *name, const float *values,
                        struct dimensions dimensions)
{
    name = new_name(graph, name);
    add_constant(graph, name, ONNX__DATA_TYPE__FLOAT, values, dimensions);
    return name;
}

const char *onnx_float(struct onnx_graph *graph, float value)
{
    return onnx_floats(graph, "number", copy(graph, &value, 1, sizeof value),
                       (struct dimensions){0});
}

const char *onnx_integers(struct onnx_graph *graph, const int64_t *values, int count)
{
    const char *name = new_name(graph, "integers");
    add_constant(graph, name, ONNX__DATA_TYPE__INT64,
                 copy(graph, values, (size_t)count, sizeof *values),
                 (struct dimensions){1, {count}});
    return name;
}

static Onnx__Node *newest_node(const struct onnx_graph *graph)
{
    return ((Onnx__Node **)(graph->nodes.data + graph->nodes.size))[-1];
}

static void add_attribute(struct onnx_graph *graph, const char *name, Onnx__Attribute__Type type,
                          Onnx__Attribute *attribute)
{
    if (has_failed(graph))
        return;
    attribute->name = (char *)name;
    attribute->type = type;
    Onnx__Node *node = newest_node(graph);
    node->attribute[node->n_attribute++] = copy(graph, attribute, 1, sizeof *attribute);
}

void onnx_set_float(struct onnx_graph *graph, const char *name, float value)
{
    Onnx__Attribute attribute = ONNX__ATTRIBUTE__INIT;
    attribute.value_case = ONNX__ATTRIBUTE__VALUE_F;
    attribute.f = value;
    add_attribute(graph, name, ONNX__ATTRIBUTE__TYPE__FLOAT, &attribute);
}

void onnx_set_int(struct onnx_graph *graph, const char *name, int64_t value)
{
    Onnx__Attribute attribute = ONNX__ATTRIBUTE__INIT;
    attribute.value_case = ONNX__ATTRIBUTE__VALUE_I;
    attribute.i = value;
    add_attribute(graph, name, ONNX__ATTRIBUTE__TYPE__INT, &attribute);
}

void onnx_set_string(struct onnx_graph *graph, const char *name, const char *value)
{
    Onnx__Attribute attribute = ONNX__ATTRIBUTE__INIT;
    attribute.value_case = ONNX__ATTRIBUTE__VALUE_S;
    attribute.s = (char *)value;
    add_attribute(graph, name, ONNX__ATTRIBUTE__TYPE__STRING, &attribute);
}

void onnx_set_ints(struct onnx_graph *graph, const char *name, const int64_t *values, int count)
{
    Onnx__Attribute attribute = ONNX__ATTRIBUTE__INIT;
    attribute.n_ints = (size_t)count;
    attribute.ints = copy(graph, values, attribute.n_ints, sizeof *values);
    add_attribute(graph, name, ONNX__ATTRIBUTE__TYPE__INTS, &attribute);
}

const char *onnx_cast(struct onnx_graph *graph, const char *value, int type)
{
    const char *output = onnx_node(graph, "Cast", &value, 1);
    onnx_set_int(graph, "to", type);
    return output;
}

const char *onnx_top_k(struct onnx_graph *graph, const char *vector, const char *count)
{
    const char *outputs[] = {onnx_binary(graph, "TopK", vector, count), new_name(graph, "indices")};
    if (!has_failed(graph)) {
        Onnx__Node *node = newest_node(graph);
        node->n_output = COUNT_OF(outputs);
        node->output = copy(graph, outputs, node->n_output, sizeof *outputs);
    }
    return outputs[0];
}

static void add_port(struct onnx_graph *graph, struct buffer *list, const struct onnx_port *port,
                     int element_type)
{
    Onnx__ValueInfo__Dimension *axes[COUNT_OF(port->free_names)] = {0};
    for (int i = 0; i < port->dimensions.rank; i++) {
        Onnx__ValueInfo__Dimension axis = ONNX__VALUE_INFO__DIMENSION__INIT;
        if (port->free_names[i]) {
            axis.value_case = ONNX__VALUE_INFO__DIMENSION__VALUE_DIM_PARAM;
            axis.dim_param = (char *)port->free_names[i];
        } else {
            axis.value_case = ONNX__VALUE_INFO__DIMENSION__VALUE_DIM_VALUE;
            axis.dim_value = port->dimensions.sizes[i];
        }
        axes[i] = copy(graph, &axis, 1, sizeof axis);
    }
    Onnx__ValueInfo__Shape shape = ONNX__VALUE_INFO__SHAPE__INIT;
    shape.n_dim = (size_t)port->dimensions.rank;
    shape.dim = copy(graph, axes, 1, sizeof axes);
    Onnx__ValueInfo__TensorType tensor = ONNX__VALUE_INFO__TENSOR_TYPE__INIT;
    tensor.elem_type = element_type;
    tensor.shape = copy(graph, &shape, 1, sizeof shape);
    Onnx__ValueInfo__Type type = ONNX__VALUE_INFO__TYPE__INIT;
    type.tensor_type = copy(graph, &tensor, 1, sizeof tensor);
    Onnx__ValueInfo info = ONNX__VALUE_INFO__INIT;
    info.name = (char *)port->name;
    info.type = copy(graph, &type, 1, sizeof type);
    add_to(graph, list, &info.base);
}

void onnx_input(struct onnx_graph *graph, const struct onnx_port *port)
{
    onnx_typed_input(graph, port, ONNX_FLOAT);
}

void onnx_typed_input(struct onnx_graph *graph, const struct onnx_port *port, int type)
{
    add_port(graph, &graph->inputs, port, type);
}

void onnx_output(struct onnx_graph *graph, const struct onnx_port *port, const char *value)
{
    add_node(graph, "Identity", &value, 1, port->name);
    add_port(graph, &graph->outputs, port, ONNX_FLOAT);
}

static Onnx__Graph graph_message(const struct onnx_graph *graph)
{
    Onnx__Graph message = ONNX__GRAPH__INIT;
    message.name = (char *)"trainerd";
    message.node = (Onnx__Node **)graph->nodes.data;
    message.n_node = graph->nodes.size / sizeof(void *);
    message.initializer = (Onnx__Tensor **)graph->constants.data;
    message.n_initializer = graph->constants.size / sizeof(void *);
    message.input = (Onnx__ValueInfo **)graph->inputs.data;
    message.n_input = graph->inputs.size / sizeof(void *);
    message.output = (Onnx__ValueInfo **)graph->outputs.data;
    message.n_output = graph->outputs.size / sizeof(void *);
    return message;
}

enum td_status onnx_graph_pack(struct onnx_graph *graph, const struct export_property *metadata,
                               int metadata_count, struct buffer *out, struct td_error *err)
{
    Onnx__Graph body = graph_message(graph);
    Onnx__Model__OperatorSet operators = ONNX__MODEL__OPERATOR_SET__INIT;
    operators.version = graph->opset > ONNX_OPSET ? graph->opset : ONNX_OPSET;
    Onnx__Model model = ONNX__MODEL__INIT;
    model.ir_version = IR_VERSION;
    model.producer_name = (char *)"trainerd";
    model.producer_version = (char *)TRAINERD_VERSION;
    model.graph = &body;
    model.n_opset_import = 1;
    model.opset_import = (Onnx__Model__OperatorSet *[]){&operators};
    model.n_metadata_props = (size_t)metadata_count;
    model.metadata_props = arena_alloc(&graph->arena, model.n_metadata_props, sizeof(void *));
    for (int i = 0; model.metadata_props && i < metadata_count; i++) {
        Onnx__Model__Property property = ONNX__MODEL__PROPERTY__INIT;
        property.key = (char *)metadata[i].key;
        property.value = (char *)metadata[i].value;
        model.metadata_props[i] = copy(graph, &property, 1, sizeof property);
    }
    if (has_failed(graph))
        return td_no_memory(err);

    if (onnx__model__get_packed_size(&model) > INT_MAX)
        return td_fail(err, TD_BAD_JOB, "the model is larger than an ONNX file's limit of 2 GiB");
    message_append(out, &model.base);
    return buffer_status(out, err);
}

void onnx_graph_free(struct onnx_graph *graph)
{
    buffer_free(&graph->nodes);
    buffer_free(&graph->constants);
    buffer_free(&graph->inputs);
    buffer_free(&graph->outputs);
    arena_free(&graph->arena);
}
