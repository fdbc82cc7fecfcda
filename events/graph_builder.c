#include "events/graph_builder.h"

#include <stdarg.h>

#include "events/entry.h"
#include "events/graph.pb-c.h"

const char *graph_name(struct graph_builder *graph, const char *format, ...)
{
    char text[TAG_BYTES];
    va_list args;
    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    const char *name = arena_strdup(&graph->arena, text);
    return name ? name : "";
}

/* Messages laid end to end are one message with their lists joined, so each node is written as a
 * graph of its own. */
static void end_node(struct graph_builder *graph)
{
    graph->bytes.failed |= graph->arena.failed || graph->inputs.failed || graph->outputs.failed;
    if (!graph->name || graph->bytes.failed)
        return;
    Events__ShapeList shapes = EVENTS__SHAPE_LIST__INIT;
    shapes.n_shape = graph->outputs.size / sizeof *shapes.shape;
    shapes.shape = (void *)graph->outputs.data;
    Events__AttributeValue value = EVENTS__ATTRIBUTE_VALUE__INIT;
    value.list = &shapes;
    Events__Attribute attribute = EVENTS__ATTRIBUTE__INIT;
    attribute.key = (char *)"_output_shapes";
    attribute.value = &value;

    Events__Node node = EVENTS__NODE__INIT;
    node.name = (char *)graph->name;
    node.op = (char *)graph->op;
    node.device = (char *)GRAPH_DEVICE;
    node.n_input = graph->inputs.size / sizeof *node.input;
    node.input = (void *)graph->inputs.data;
    node.n_attr = shapes.n_shape > 0;
    node.attr = (Events__Attribute *[]){&attribute};

    Events__Graph one = EVENTS__GRAPH__INIT;
    one.n_node = 1;
    one.node = (Events__Node *[]){&node};
    message_append(&graph->bytes, &one.base);
}

const char *graph_node(struct graph_builder *graph, const char *name, const char *op)
{
    end_node(graph);
    buffer_clear(&graph->inputs);
    buffer_clear(&graph->outputs);
    graph->op = op;
    return graph->name = name;
}

void graph_input(struct graph_builder *graph, const char *tensor)
{
    buffer_append(&graph->inputs, &tensor, sizeof tensor);
}

void graph_control_input(struct graph_builder *graph, const char *node)
{
    graph_input(graph, graph_name(graph, "^%s", node));
}

const char *graph_output(struct graph_builder *graph, struct dimensions dimensions)
{
    struct {
        Events__Shape shape;
        Events__Dim dims[COUNT_OF(dimensions.sizes)], *list[COUNT_OF(dimensions.sizes)];
    } *output = arena_alloc(&graph->arena, 1, sizeof *output);
    if (!output)
        return "";
    Events__Shape *shape = &output->shape;
    events__shape__init(shape);
    shape->n_dim = dimensions.rank;
    shape->dim = output->list;
    for (int i = 0; i < dimensions.rank; i++) {
        shape->dim[i] = &output->dims[i];
        events__dim__init(shape->dim[i]);
        shape->dim[i]->size = dimensions.sizes[i];
    }
    size_t index = graph->outputs.size / sizeof shape;
    buffer_append(&graph->outputs, &shape, sizeof shape);
    return index == 0 ? graph->name : graph_name(graph, "%s:%zu", graph->name, index);
}

bool graph_finish(struct graph_builder *graph)
{
    end_node(graph);
    return !graph->bytes.failed;
}

void graph_free(struct graph_builder *graph)
{
    buffer_free(&graph->bytes);
    buffer_free(&graph->inputs);
    buffer_free(&graph->outputs);
    arena_free(&graph->arena);
}
