#include "events/graph.pb-c.h"
#include "tests/events/example_network.h"
#include "tests/events/read_back.h"

static Events__Graph *graph;
static const Events__TaggedRunMetadata *trace;

static void draw_example(void)
{
    scratch_enter();
    struct event_point at = open_log(100);
    summary_graph(at, &example_graph);
    summary_trace(at, &example_graph, &example_trace);
    Events__Event **events = close_and_read(at).events;
    graph = events__graph__unpack(NULL, events[2]->graph_def.len, events[2]->graph_def.data);
    trace = events[3]->tagged_run_metadata;
    cr_assert(graph && trace);
}

static void leave(void)
{
    events__graph__free_unpacked(graph, NULL);
    read_back_leave();
}

TestSuite(graph, .init = draw_example, .fini = leave);

/* The first node that an input's name refers to. */
static const Events__Node *node(const char *name)
{
    name += name[0] == '^';
    size_t length = strcspn(name, ":");
    for (size_t i = 0; i < graph->n_node; i++)
        if (strlen(graph->node[i]->name) == length && !strncmp(graph->node[i]->name, name, length))
            return graph->node[i];
    cr_assert_fail("no node %s", name);
    return NULL;
}

static const Events__Shape *shape_of(const char *tensor)
{
    const char *colon = strchr(tensor, ':');
    size_t index = colon ? (size_t)(colon[1] - '0') : 0;
    cr_assert_eq(node(tensor)->n_attr, 1, "%s has no shapes", tensor);
    const Events__ShapeList *shapes = node(tensor)->attr[0]->value->list;
    cr_assert_lt(index, shapes->n_shape, "%s", tensor);
    return shapes->shape[index];
}

Test(graph, names_are_unique_and_every_edge_has_a_source_with_a_shape)
{
    cr_assert_gt(graph->n_node, 30);
    for (size_t i = 0; i < graph->n_node; i++) {
        const Events__Node *each = graph->node[i];
        cr_assert_eq(node(each->name), each, "%s is there twice", each->name);
        for (size_t j = 0; j < each->n_input; j++) {
            cr_assert_neq(node(each->input[j]), each);
            if (each->input[j][0] != '^')
                shape_of(each->input[j]);
        }
    }
}

Test(graph, layers_keep_their_names)
{
    cr_assert_str_eq(node("loss/Relu")->input[0], "loss/BiasAdd");
    cr_assert_str_eq(node("loss_2/SoftmaxLoss")->input[0], "optimizer/MatMul");
    cr_assert_str_eq(node("optimizer_1/next_step")->input[1], "^optimizer_1/update_loss");
    const Events__Shape *shape = shape_of("optimizer/MatMul");
    cr_assert(shape->n_dim == 2 && shape->dim[0]->size == 32 && shape->dim[1]->size == 10);
}

Test(graph, gradients_come_from_every_use_and_spare_frozen_layers)
{
    const Events__Node *relu = node("gradients_1/loss/ReluGrad");
    cr_assert_str_eq(relu->input[0], "gradients_1/gradients/AddNGrad");
    cr_assert_str_eq(relu->input[1], "gradients_1/gradients/AddNGrad:1");
    for (size_t i = 0; i < graph->n_node; i++)
        cr_assert_null(strstr(graph->node[i]->name + 1, "loss_1"), "%s", graph->node[i]->name);
}

static const Events__NodeStats *stats_of(const Events__DeviceStats *device, const char *name)
{
    for (size_t i = 0; i < device->n_node_stats; i++)
        if (strcmp(device->node_stats[i]->node_name, name) == 0)
            return device->node_stats[i];
    cr_assert_fail("nothing on %s", name);
    return NULL;
}

Test(graph, a_trace_times_the_ops_and_describes_the_other_nodes_of_the_step)
{
    cr_assert_str_eq(trace->tag, "step100");
    Events__RunMetadata *metadata =
        events__run_metadata__unpack(NULL, trace->run_metadata.len, trace->run_metadata.data);
    ProtobufCBinaryData bytes = metadata->step_stats->dev_stats;
    Events__DeviceStats *device = events__device_stats__unpack(NULL, bytes.len, bytes.data);
    int timed = 0;
    for (size_t i = 0; i < device->n_node_stats; i++) {
        cr_assert_str_eq(node(device->node_stats[i]->node_name)->device, device->device);
        timed += device->node_stats[i]->all_end_rel_micros > 0;
    }
    cr_assert_eq(timed, 5);
    const Events__NodeStats *forward = stats_of(device, "loss/Conv2D");
    cr_assert(forward->all_start_micros == 2000000 && forward->all_end_rel_micros == 1000);
    cr_assert_eq(forward->memory->total_bytes, 4096);

    const Events__NodeStats *biases = stats_of(device, "loss/biases");
    cr_assert_eq(biases->memory->total_bytes, 4 * shape_of("loss/biases")->dim[0]->size);
    const Events__NodeStats *fused = stats_of(device, "loss/BiasAdd");
    cr_assert(fused->all_end_rel_micros == 0 && fused->memory->total_bytes == 0);
    cr_assert_eq(fused->output->tensor_description->shape->n_dim, 4);
    events__device_stats__free_unpacked(device, NULL);
    events__run_metadata__free_unpacked(metadata, NULL);
}
