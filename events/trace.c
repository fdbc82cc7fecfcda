/* One step's time and memory, laid over the graph's nodes. Our kernels fuse bias and activation
 * into a layer's op, so that op has their time too. */
#include <math.h>
#include <string.h>

#include "events/entry.h"
#include "events/graph.h"
#include "events/graph.pb-c.h"
#include "events/message.h"

struct trace_payload {
    struct graph_description graph;
    struct span input, loss;
    struct layer_trace layers[];
};

/* Appends a node's statistics, as a DeviceStats of its own that joins with those before it. */
static void add_span(struct buffer *device, const char *node, struct span span)
{
    if (!node || span.end_seconds <= 0)
        return;
    Events__MemoryUsed memory = EVENTS__MEMORY_USED__INIT;
    memory.allocator_name = (char *)"cpu";
    memory.total_bytes = (int64_t)span.memory_bytes;
    Events__NodeStats stats = EVENTS__NODE_STATS__INIT;
    stats.node_name = (char *)node;
    stats.memory = &memory;
    /* TensorBoard takes a time of zero for no time at all. */
    stats.all_start_micros = llround(fmax(1, span.start_seconds * 1e6));
    stats.all_end_rel_micros = llround(fmax(1, (span.end_seconds - span.start_seconds) * 1e6));
    stats.op_end_rel_micros = stats.all_end_rel_micros;

    Events__DeviceStats one = EVENTS__DEVICE_STATS__INIT;
    one.device = (char *)(device->size == 0 ? GRAPH_DEVICE : "");
    one.n_node_stats = 1;
    one.node_stats = (Events__NodeStats *[]){&stats};
    message_append(device, &one.base);
}

/* Drawing the graph again is cheap, and gives exactly its names. */
static bool list_spans(struct buffer *device, const struct trace_payload *trace)
{
    struct drawing d;
    if (graph_draw(&d, &trace->graph)) {
        add_span(device, d.dequeue, trace->input);
        add_span(device, d.loss_op, trace->loss);
        for (int i = 0; i < d.topology->layer_count; i++) {
            add_span(device, d.layers[i].op, trace->layers[i].forward);
            add_span(device, d.layers[i].gradient_op, trace->layers[i].backward);
            add_span(device, d.layers[i].update, trace->layers[i].update);
        }
    }
    struct buffer graph = graph_finish(&d.graph);
    bool complete = !graph.failed && !device->failed;
    buffer_free(&graph);
    return complete;
}

static bool encode_trace(const struct entry *entry, struct buffer *scratch)
{
    struct buffer device = {0};
    bool complete = list_spans(&device, (const void *)entry->payload);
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
