#include "events/graph.h"

#include <string.h>

#include "events/entry.h"

#define SCALAR ((struct dimensions){0})

/* Layers keep their names; where one has taken that of our scope, ours gives way. */
static const char *own_scope(struct drawing *d, const char *wish)
{
    const char *name = wish;
    for (int i = 0, tries = 0; i < d->topology->layer_count; i++) {
        if (strcmp(d->topology->layers[i].name, name) == 0) {
            name = graph_name(&d->graph, "%s_%d", wish, ++tries);
            i = -1;
        }
    }
    return name;
}

/* Begins the node SCOPE/OP. */
static const char *op_node(struct drawing *d, const char *scope, const char *op)
{
    return graph_node(&d->graph, graph_name(&d->graph, "%s/%s", scope, op), op);
}

static const char *named_node(struct drawing *d, const char *scope, const char *name,
                              const char *op)
{
    return graph_node(&d->graph, graph_name(&d->graph, "%s/%s", scope, name), op);
}

/* Gives the latest node one input and one output. */
static const char *pass(struct drawing *d, const char *input, struct dimensions output)
{
    graph_input(&d->graph, input);
    return graph_output(&d->graph, output);
}

static struct dimensions of_example(struct shape shape)
{
    if (shape.rank <= 1)
        return (struct dimensions){shape.rank, {shape.channels}};
    return (struct dimensions){3, {shape.height, shape.width, shape.channels}};
}

static struct dimensions of_batch(const struct drawing *d, struct shape shape)
{
    struct dimensions one = of_example(shape);
    return (struct dimensions){one.rank + 1,
                               {d->job->batch_size, one.sizes[0], one.sizes[1], one.sizes[2]}};
}

static const char *output_of(const struct drawing *d, int layer)
{
    return layer == TOPOLOGY_INPUT ? d->inputs : d->layers[layer].output;
}

static const char *draw_file_queue(struct drawing *d)
{
    const char *scope = own_scope(d, "input_producer");
    const struct dimensions list = {1, {-1}};
    named_node(d, scope, "file_names", "Const");
    const char *names = graph_output(&d->graph, list);
    if (d->job->shuffle) {
        op_node(d, scope, "RandomShuffle");
        names = pass(d, names, list);
    }
    named_node(d, scope, "queue", "FIFOQueueV2");
    const char *queue = graph_output(&d->graph, SCALAR);
    named_node(d, scope, "enqueue", "QueueEnqueueManyV2");
    graph_input(&d->graph, queue);
    graph_input(&d->graph, names);
    return queue;
}

static void draw_pipeline(struct drawing *d)
{
    struct graph_builder *graph = &d->graph;
    const char *files = draw_file_queue(d), *scope = own_scope(d, "reader");
    op_node(d, scope, "ReaderReadV2");
    const char *record = pass(d, files, SCALAR);
    op_node(d, scope, "ParseExample");
    const char *input = pass(d, record, of_example(d->topology->input));
    const char *target = graph_output(graph, of_example(d->job->target));

    scope = own_scope(d, d->job->shuffle ? "shuffle_batch" : "batch");
    named_node(d, scope, "queue", d->job->shuffle ? "RandomShuffleQueueV2" : "FIFOQueueV2");
    const char *queue = graph_output(graph, SCALAR);
    named_node(d, scope, "enqueue", "QueueEnqueueV2");
    graph_input(graph, queue);
    graph_input(graph, input);
    graph_input(graph, target);
    d->dequeue = named_node(d, scope, "dequeue", "QueueDequeueManyV2");
    d->inputs = pass(d, queue, of_batch(d, d->topology->input));
    d->targets = graph_output(graph, of_batch(d, d->job->target));
}

static void draw_layer(struct drawing *d, int index)
{
    const struct topology_layer *layer = &d->topology->layers[index];
    struct layer_names *names = &d->layers[index];
    const char *biases = NULL;
    for (int v = 0; v < layer->variable_count; v++) {
        named_node(d, layer->name, layer->variables[v].name, "VariableV2");
        names->variables[v] = graph_output(&d->graph, layer->variables[v].dimensions);
        if (strcmp(layer->variables[v].name, "biases") == 0)
            biases = names->variables[v];
    }
    names->op = op_node(d, layer->name, layer->op);
    for (int i = 0; i < layer->from_count; i++)
        graph_input(&d->graph, output_of(d, layer->from[i]));
    for (int v = 0; v < layer->variable_count; v++)
        if (names->variables[v] != biases)
            graph_input(&d->graph, names->variables[v]);

    struct dimensions shape = of_batch(d, layer->output);
    names->output = graph_output(&d->graph, shape);
    if (biases) {
        op_node(d, layer->name, "BiasAdd");
        names->output = pass(d, names->output, shape);
        graph_input(&d->graph, biases);
    }
    if (layer->activation_op) {
        op_node(d, layer->name, layer->activation_op);
        names->output = pass(d, names->output, shape);
    }
}

static void draw_loss(struct drawing *d)
{
    const struct topology *topology = d->topology;
    d->loss_scope = own_scope(d, "loss");
    d->loss_op = op_node(d, d->loss_scope, topology->loss_op);
    d->loss = pass(d, output_of(d, topology->layer_count - 1), SCALAR);
    graph_input(&d->graph, d->targets);
    if (!topology->l2)
        return;
    op_node(d, d->loss_scope, "L2Loss");
    for (int i = 0; i < topology->layer_count; i++)
        for (int v = 0; v < topology->layers[i].variable_count; v++) {
            const struct topology_variable *variable = &topology->layers[i].variables[v];
            if (variable->trained && strcmp(variable->name, "weights") == 0)
                graph_input(&d->graph, d->layers[i].variables[v]);
        }
    const char *l2 = graph_output(&d->graph, SCALAR);
    named_node(d, d->loss_scope, "total", "AddV2");
    d->loss = pass(d, d->loss, SCALAR);
    graph_input(&d->graph, l2);
}

/* Begins the node gradients/SCOPE/OPGrad. */
static const char *gradient_node(struct drawing *d, const char *scope, const char *op)
{
    return op_node(d, graph_name(&d->graph, "%s/%s", d->gradients_scope, scope),
                   graph_name(&d->graph, "%sGrad", op));
}

/* Feeds the latest node with what the layer's consumers pass back. */
static void take_output_gradients(struct drawing *d, int index)
{
    if (index == d->topology->layer_count - 1)
        graph_input(&d->graph, d->loss_gradient);
    for (int later = index + 1; later < d->topology->layer_count; later++) {
        const struct topology_layer *consumer = &d->topology->layers[later];
        for (int i = 0; consumer->has_gradient && i < consumer->from_count; i++)
            if (consumer->from[i] == index)
                graph_input(&d->graph, d->layers[later].input_gradients[i]);
    }
}

static void draw_layer_gradient(struct drawing *d, int index)
{
    const struct topology_layer *layers = d->topology->layers, *layer = &layers[index];
    struct layer_names *names = &d->layers[index];
    const char *activation = NULL;
    if (layer->activation_op) {
        gradient_node(d, layer->name, layer->activation_op);
        take_output_gradients(d, index);
        activation = pass(d, names->output, of_batch(d, layer->output));
    }
    names->gradient_op = gradient_node(d, layer->name, layer->op);
    if (activation)
        graph_input(&d->graph, activation);
    else
        take_output_gradients(d, index);
    for (int i = 0; i < layer->from_count; i++) {
        int from = layer->from[i];
        graph_input(&d->graph, output_of(d, from));
        if (from != TOPOLOGY_INPUT && layers[from].has_gradient)
            names->input_gradients[i] = graph_output(&d->graph, of_batch(d, layers[from].output));
    }
    for (int v = 0; v < layer->variable_count; v++)
        if (layer->variables[v].trained)
            names->variable_gradients[v] =
                pass(d, names->variables[v], layer->variables[v].dimensions);
}

static void draw_gradients(struct drawing *d)
{
    int last = d->topology->layer_count - 1;
    d->gradients_scope = own_scope(d, "gradients");
    gradient_node(d, d->loss_scope, d->topology->loss_op);
    d->loss_gradient = pass(d, d->loss, of_batch(d, d->topology->layers[last].output));
    for (int i = last; i >= 0; i--)
        if (d->topology->layers[i].has_gradient)
            draw_layer_gradient(d, i);
}

static bool is_updated(const struct layer_names *names)
{
    for (int v = 0; v < MAX_LAYER_VARIABLES; v++)
        if (names->variable_gradients[v])
            return true;
    return false;
}

/* Feeds the latest node with the layer's trained variables, and if asked with their gradients. */
static void take_trained(struct drawing *d, const struct layer_names *names, bool gradients)
{
    for (int v = 0; v < MAX_LAYER_VARIABLES; v++) {
        if (names->variable_gradients[v])
            graph_input(&d->graph, names->variables[v]);
        if (names->variable_gradients[v] && gradients)
            graph_input(&d->graph, names->variable_gradients[v]);
    }
}

static void draw_optimizer(struct drawing *d)
{
    struct graph_builder *graph = &d->graph;
    const struct topology *topology = d->topology;
    const char *scope = own_scope(d, "optimizer"), *averages = own_scope(d, "moving_average");
    named_node(d, scope, "global_step", "VariableV2");
    const char *step = graph_output(graph, SCALAR);
    named_node(d, scope, "learning_rate", "Schedule");
    const char *rate = pass(d, step, SCALAR);
    for (int i = 0; i < topology->layer_count; i++) {
        struct layer_names *names = &d->layers[i];
        const char *layer = topology->layers[i].name;
        if (!is_updated(names))
            continue;
        names->update =
            named_node(d, scope, graph_name(graph, "update_%s", layer), topology->optimizer_op);
        take_trained(d, names, true);
        graph_input(graph, rate);
        if (topology->moving_average) {
            named_node(d, averages, layer, "AssignMovingAvg");
            take_trained(d, names, false);
            graph_control_input(graph, names->update);
        }
    }
    named_node(d, scope, "next_step", "AssignAdd");
    pass(d, step, SCALAR);
    for (int i = 0; i < topology->layer_count; i++)
        if (d->layers[i].update)
            graph_control_input(graph, d->layers[i].update);
}

bool graph_draw(struct drawing *d, const struct graph_description *job)
{
    *d = (struct drawing){.job = job, .topology = job->topology};
    struct arena *arena = &d->graph.arena;
    int count = d->topology->layer_count;
    d->layers = arena_alloc(arena, count, sizeof *d->layers);
    for (int i = 0; d->layers && i < count; i++)
        d->layers[i].input_gradients =
            arena_alloc(arena, d->topology->layers[i].from_count, sizeof(char *));
    if (!d->layers || arena->failed)
        return false;
    draw_pipeline(d);
    for (int i = 0; i < count; i++)
        draw_layer(d, i);
    draw_loss(d);
    draw_gradients(d);
    draw_optimizer(d);
    return graph_finish(&d->graph);
}

static bool encode_graph(const struct entry *entry, struct buffer *scratch)
{
    (void)scratch;
    struct drawing drawing;
    bool drawn = graph_draw(&drawing, (const void *)entry->payload);
    Events__Event event = EVENTS__EVENT__INIT;
    event.graph_def = message_bytes(&drawing.graph.bytes);
    bool kept = drawn && entry_emit(entry, &event);
    graph_free(&drawing.graph);
    return kept;
}

void summary_graph(struct event_point at, const struct graph_description *graph)
{
    entry_submit_copy(at, encode_graph, "", graph, sizeof *graph);
}
