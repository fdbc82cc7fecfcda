/* One step's time and memory, laid over the graph's nodes. Our kernels fuse bias and activation
 * into a layer's op, so that op has their time too. */
#include <math.h>
#include <string.h>

#include "events/entry.h"
#include "events/graph.h"
#include "events/graph.pb-c.h"

struct trace_payload {
    struct graph_description graph;
    struct span input, loss;
    struct layer_trace layers[];
};

static bool is_named(const Events__Node *node, const char *name)
{
    return name && strcmp(node->name, name) == 0;
}

/* All zero for a node that was not timed. */
static struct span span_of(const Events__Node *node, const struct drawing *d,
                           const struct trace_payload *trace)
{
    if (is_named(node, d->dequeue))
        return trace->input;
    if (is_named(node, d->loss_op))
        return trace->loss;
    for (int i = 0; i < d->topology->layer_count; i++) {
        if (is_named(node, d->layers[i].op))
            return trace->layers[i].forward;
        if (is_named(node, d->layers[i].gradient_op))
            return trace->layers[i].backward;
        if (is_named(node, d->layers[i].update))
            return trace->layers[i].update;
    }
    return (struct span){0};
}

static int64_t float_bytes(const Events__Shape *shape)
{
    int64_t bytes = sizeof(float);
    for (size_t i = 0; i < shape->n_dim; i++)
        bytes *= shape->dim[i]->size;
    return bytes;
}

/* Appends a node's statistics, as a DeviceStats of its own that joins with those before it.
 * TensorBoard hides the name of a node that has none, so an untimed one gets its output's shape. */
static void add_node(struct buffer *device, const Events__Node *node, struct span span)
{
    Events__TensorDescription tensor = EVENTS__TENSOR_DESCRIPTION__INIT;
    tensor.shape = node->n_attr ? node->attr[0]->value->list->shape[0] : NULL;
    Events__NodeOutput output = EVENTS__NODE_OUTPUT__INIT;
    output.tensor_description = &tensor;
    Events__MemoryUsed memory = EVENTS__MEMORY_USED__INIT;
    memory.allocator_name = (char *)"cpu";
    bool is_variable = tensor.shape && tensor.shape->n_dim && strcmp(node->op, "VariableV2") == 0;
    memory.total_bytes = is_variable ? float_bytes(tensor.shape) : (int64_t)span.memory_bytes;

    Events__NodeStats stats = EVENTS__NODE_STATS__INIT;
    stats.node_name = node->name;
    stats.memory = &memory;
    stats.output = tensor.shape ? &output : NULL;
    if (span.end_seconds > 0) { /* TensorBoard takes a time of zero for no time at all */
        stats.all_start_micros = llround(fmax(1, span.start_seconds * 1e6));
        stats.all_end_rel_micros = llround(fmax(1, (span.end_seconds - span.start_seconds) * 1e6));
        stats.op_end_rel_micros = stats.all_end_rel_micros;
    }

    Events__DeviceStats one = EVENTS__DEVICE_STATS__INIT;
    one.device = (char *)(device->size == 0 ? GRAPH_DEVICE : "");
    one.n_node_stats = 1;
    one.node_stats = (Events__NodeStats *[]){&stats};
    message_append(device, &one.base);
}

/* Drawing the graph again is cheap, and gives exactly its nodes. Those before `dequeue` work on
 * other threads, outside the step. */
static bool list_nodes(struct buffer *device, const struct trace_payload *trace)
{
    struct drawing d;
    Events__Graph *graph = NULL;
    if (graph_draw(&d, &trace->graph))
        graph = events__graph__unpack(NULL, d.graph.bytes.size, (void *)d.graph.bytes.data);
    bool in_step = false;
    for (size_t i = 0; graph && i < graph->n_node; i++) {
        in_step |= is_named(graph->node[i], d.dequeue);
        if (in_step)
            add_node(device, graph->node[i], span_of(graph->node[i], &d, trace));
    }
    events__graph__free_unpacked(graph, NULL);
    graph_free(&d.graph);
    return in_step && !device->failed;
}

static bool encode_trace(const struct entry *entry, struct buffer *scratch)
{
    struct buffer device = {0};
    bool complete = list_nodes(&device, (const void *)entry->payload);
    Events__StepStats step = EVENTS__STEP_STATS__INIT;
    step.dev_stats = message_bytes(&device);
    Events__RunMetadata metadata = EVENTS__RUN_METADATA__INIT;
    metadata.step_stats = &step;
    message_append(scratch, &metadata.base);
    buffer_free(&device);

    Events__TaggedRunMetadata tagged = EVENTS__TAGGED_RUN_METADATA__INIT;
    tagged.tag = entry->tag;
    tagged.run_metadata = message_bytes(scratch);
    Events__Event event = EVENTS__EVENT__INIT;
    event.tagged_run_metadata = &tagged;
    return complete && !scratch->failed && entry_emit(entry, &event);
}

void summary_trace(struct event_point at, const struct graph_description *graph,
                   const struct step_trace *trace)
{
    char tag[32];
    snprintf(tag, sizeof tag, "step%lld", (long long)at.step);
    size_t layers_bytes = graph->topology->layer_count * sizeof *trace->layers;
    struct entry *entry =
        entry_create(at, encode_trace, tag, sizeof(struct trace_payload) + layers_bytes);
    if (!entry)
        return;
    struct trace_payload *payload = (void *)entry->payload;
    *payload = (struct trace_payload){*graph, trace->input, trace->loss};
    memcpy(payload->layers, trace->layers, layers_bytes);
    entry_submit(entry);
}
