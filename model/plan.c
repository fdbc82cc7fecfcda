/* Turns a model into a network: asks each layer what it needs, decides what is fused, and allocates
 * the buffers. */
#include <math.h>
#include <stdlib.h>

#include "base/system.h"
#include "model/huge_pages.h"
#include "model/network_private.h"

/* One of a layer's inputs. The backward pass reaches them last layer first, and a layer's own in
 * order. */
struct reading {
    int layer, input;
};

struct readers {
    int count;
    struct reading first_to_send, last_to_send; /* of those that send a gradient */
    bool any_sends;
};

static struct readers readers_of(const struct network *network, int index)
{
    struct readers readers = {0};
    for (int i = network->stage_count - 1; i > index; i--) {
        const struct layer_options *options = &network->request.model->options->layers[i];
        for (int j = 0; j < options->from_count; j++) {
            if (options->from[j] != index)
                continue;
            readers.count++;
            if (!network->request.model->layers[i].used)
                continue;
            readers.last_to_send = (struct reading){i, j};
            if (!readers.any_sends)
                readers.first_to_send = readers.last_to_send;
            readers.any_sends = true;
        }
    }
    return readers;
}

static bool is_reading(struct reading reading, const struct stage *stage, int input)
{
    return reading.layer == stage->layer.index && reading.input == input;
}

/* The first reader to send a gradient stores it, later ones add to it, and the last is asked to
 * take the sum through the activation. */
static void connect_input(const struct network *network, struct stage *stage, int index)
{
    struct layer_input *input = &stage->layer.inputs[index];
    const struct stage *source = source_of(network, stage, index);
    input->shape = source ? source->output_shape : network->request.input;
    input->wants_gradient = source && source->has_gradient && stage->has_gradient;
    if (!input->wants_gradient)
        return;
    struct readers readers = readers_of(network, stage->layer.options->from[index]);
    input->accumulate = !is_reading(readers.first_to_send, stage, index);
    if (is_reading(readers.last_to_send, stage, index))
        input->through = source->through;
    if (readers.count == 1)
        input->pending = source->needs.pending;
}

/* Leaves the rest of the batch norm that the stage reads to it, activation and all. */
static void leave_norm_to(const struct network *network, struct stage *stage)
{
    struct stage *norm = source_of(network, stage, 0);
    norm->layer.left_pending = true;
    norm->through = stage->layer.inputs[0].through = ACTIVATION_NONE;
}

/* The max-pool that a stage could absorb, or NULL. */
static struct stage *pool_to_offer(const struct network *network, const struct stage *stage)
{
    struct readers readers = readers_of(network, stage->last_part);
    if (readers.count != 1 || !readers.any_sends || stage->fusion.added ||
        activation_keeps_slopes(stage->layer.options->activation))
        return NULL;
    struct stage *reader = &network->stages[readers.first_to_send.layer];
    const struct layer_options *options = reader->layer.options;
    return options->type == LAYER_MAX_POOL && options->activation == ACTIVATION_NONE ? reader
                                                                                     : NULL;
}

static void plan_layer(const struct network *network, struct stage *stage)
{
    struct layer *layer = &stage->layer;
    for (int i = 0; i < layer->input_count; i++)
        connect_input(network, stage, i);
    struct stage *pool = pool_to_offer(network, stage);
    if (pool) {
        layer->max_pool = pool->layer.options;
        layer->pooled_shape = pool->layer.shape;
    }
    stage->ops->plan(layer, &stage->needs);
    if (stage->has_gradient && !stage->needs.undoes_activation)
        stage->through = layer->options->activation;
    if (stage->needs.finishes_norm)
        leave_norm_to(network, stage);
    if (pool && stage->needs.absorbs_max_pool) {
        pool->maker = stage;
        stage->output_shape = pool->layer.shape;
    } else {
        layer->max_pool = NULL;
    }
    for (int i = 0; i < layer->input_count; i++) {
        if (!stage->needs.fuses_input_gradient)
            layer->inputs[i].through = ACTIVATION_NONE;
        if (layer->inputs[i].through != ACTIVATION_NONE)
            source_of(network, stage, i)->activation_undone = true;
    }
}

static float *values_of(const struct variable *variable)
{
    return variable ? variable->values : NULL;
}

static void create_stage(struct network *network, int index, struct shape shape)
{
    const struct network_request *request = &network->request;
    const struct layer_options *options = &request->model->options->layers[index];
    const struct model_layer *described = &request->model->layers[index];
    struct stage *stage = &network->stages[index];
    *stage = (struct stage){
        .ops = layer_types[options->type],
        .loans = &network->loans[index * STAGE_BUFFERS],
        .maker = stage,
        .last_part = index,
        .output_shape = shape,
        .has_gradient = request->training && described->has_gradient,
    };
    stage->layer = (struct layer){
        .options = options,
        .index = index,
        .kernels = request->engine->kernels,
        .bfloat16 = engine_bfloat16(request->engine, request->precision),
        .pool = request->engine->pool,
        .max_batch = request->max_batch,
        .training = request->training,
        .learns = request->training && described->learns,
        .inputs = arena_alloc(&network->arena, options->from_count, sizeof(struct layer_input)),
        .input_count = options->from_count,
        .shape = shape,
        .state = arena_alloc(&network->arena, 1, stage->ops->state_bytes),
    };
    for (int i = 0; i < described->description.variable_count; i++) {
        const struct variable_family *family = &described->variables[i];
        bool averaged = !request->training && family->average;
        stage->layer.variables[i] = (struct layer_variable){
            .count = family->own->count,
            .values = values_of(averaged ? family->average : family->own),
            .slots = {values_of(family->slots[0]), values_of(family->slots[1])},
            .average = values_of(family->average),
            .regularized = described->description.variables[i].kind == KIND_WEIGHTS,
        };
    }
}

static size_t packed_bytes(const struct network *network, const struct stage *stage)
{
    return keeps_packed(network, stage) ? stage->needs.packed_bytes : 0;
}

static size_t folded_bytes(const struct network *network, const struct stage *stage)
{
    return network->whole ? 0 : fusion_kept_bytes(stage);
}

enum td_status network_plan(struct network *network, double *bytes, struct td_error *err)
{
    struct network_request *request = &network->request;
    int count = network->stage_count = request->model->options->layer_count;
    request->max_batch = request->max_batch > 0 ? request->max_batch : 1;
    struct shape *shapes = arena_alloc(&network->arena, count, sizeof *shapes);
    network->stages = arena_alloc(&network->arena, count, sizeof *network->stages);
    network->loans = arena_alloc(&network->arena, count, STAGE_BUFFERS * sizeof *network->loans);
    if (network->arena.failed)
        return td_no_memory(err);
    TD_TRY(model_shapes_for(request->model, request->input, shapes, err));

    *bytes = 0;
    for (int i = 0; i < count; i++) {
        create_stage(network, i, shapes[i]);
        *bytes = fmax(*bytes, (double)tensor_bytes(network, shapes[i]));
    }
    if (network->arena.failed)
        return td_no_memory(err);
    if (*bytes > (double)available_memory_bytes())
        return TD_OK;

    features_mark_fixed(network);
    if (!request->training) {
        fusion_plan(network);
        rounds_plan(network);
    }
    if (network->arena.failed)
        return td_no_memory(err);
    for (int i = 0; i < count; i++)
        if (network->stages[i].maker == &network->stages[i])
            plan_layer(network, &network->stages[i]);
    features_plan(network);
    TD_TRY(lend_buffers(network, err));
    network->muon_scratch_bytes = muon_scratch_bytes(network);
    size_t copies = request->ranks ? 2 : 1; /* of the gradients: what the others send is one more */
    *bytes = (double)(network->memory_bytes + copies * network->all_gradient_count * sizeof(float) +
                      network->muon_scratch_bytes);
    for (int i = 0; i < count; i++)
        *bytes += (double)(packed_bytes(network, &network->stages[i]) +
                           folded_bytes(network, &network->stages[i]));
    return lanes_plan(network, bytes, err);
}

static void bind_buffers(const struct network *network, struct stage *stage)
{
    struct layer *layer = &stage->layer;
    layer->saved = stage_buffer(network, stage, BUFFER_SAVED);
    for (int i = 0; i < layer->input_count; i++) {
        const struct stage *source = source_of(network, stage, i);
        if (source)
            layer->inputs[i].values = stage_buffer(network, source, BUFFER_OUTPUT);
        if (source && layer->inputs[i].wants_gradient) {
            layer->inputs[i].gradient = stage_buffer(network, source, BUFFER_OUTPUT_GRADIENT);
            layer->inputs[i].gate = stage_buffer(network, source, gate_of(source));
        }
    }
    float *gradient = stage->gradients;
    for (int i = 0; gradient && i < MAX_LAYER_VARIABLES; i++) {
        if (is_trained(network, stage, i)) {
            layer->variables[i].gradient = gradient;
            gradient += padded_count(layer->variables[i].count);
        }
    }
}

/* A network's memory is its lender's as far as that goes. The rest is one block of its own, so that
 * even small weights lie in huge pages. */
struct supply {
    const struct network *lender;
    char *own; /* NULL while the block is being measured */
    size_t lent_bytes, own_bytes;
};

static void *take_memory(struct supply *supply, size_t bytes)
{
    const struct network *lender = supply->lender;
    bytes = loan_aligned(bytes);
    bool borrows = lender && bytes <= lender->memory_bytes - supply->lent_bytes;
    size_t *taken = borrows ? &supply->lent_bytes : &supply->own_bytes;
    *taken += bytes;
    return supply->own ? (borrows ? lender->memory : supply->own) + (*taken - bytes) : NULL;
}

static void supply_network(struct supply *supply, struct network *network)
{
    network->memory = take_memory(supply, network->memory_bytes);
    for (int i = 0; i < network->stage_count; i++) {
        struct stage *stage = &network->stages[i];
        stage->layer.packed = take_memory(supply, packed_bytes(network, stage));
        stage->fusion.kept = take_memory(supply, folded_bytes(network, stage));
    }
}

/* Returns how much of `own` that takes. */
static size_t share_out(struct network *network, char *own)
{
    struct supply supply = {network->request.lender, own, 0, 0};
    supply_network(&supply, network);
    for (int i = 0; i < network->lane_count; i++)
        supply_network(&supply, &network->lanes[i]);
    return supply.own_bytes;
}

static enum td_status allocate(struct network *network, struct td_error *err)
{
    struct arena *arena = &network->arena;
    size_t own_bytes = share_out(network, NULL);
    char *own = arena_alloc(arena, own_bytes, 1);
    prefer_huge_pages(own, own_bytes);
    share_out(network, own);
    network->all_gradients = arena_alloc(arena, network->all_gradient_count, sizeof(float));
    network->loss_scratch = arena_alloc(arena, loss_scratch_bytes(network), 1);
    network->muon_scratch = arena_alloc(arena, network->muon_scratch_bytes, 1);
    float *gradients = network->all_gradients;
    for (int i = network->stage_count - 1; i >= 0 && !arena->failed; i--) {
        struct stage *stage = &network->stages[i];
        fusion_bind(network, stage);
        if (keeps_gradients(network)) {
            stage->gradients = gradients;
            gradients += stage->gradient_count;
        } else {
            stage->gradients = stage_buffer(network, stage, BUFFER_VARIABLE_GRADIENTS);
        }
        bind_buffers(network, stage);
    }
    return arena->failed ? td_no_memory(err) : shards_plan(network, err);
}

enum td_status network_memory_bytes(const struct network_request *request, double *bytes,
                                    struct td_error *err)
{
    struct network network = {.request = *request};
    enum td_status status = network_plan(&network, bytes, err);
    lanes_free(&network);
    arena_free(&network.arena);
    return status;
}

static enum td_status build(struct network *network, struct td_error *err)
{
    double bytes;
    TD_TRY(network_plan(network, &bytes, err));
    char what[96];
    snprintf(what, sizeof what, "the network for batches of %d inputs of %s",
             network->request.max_batch, shape_format(network->request.input).text);
    TD_TRY(require_memory(bytes + (double)network->request.model->arena.size_bytes, what, err));
    return allocate(network, err);
}

enum td_status network_create(const struct network_request *request, struct network **out,
                              struct td_error *err)
{
    struct network *network = malloc(sizeof *network);
    if (!network)
        return td_no_memory(err);
    *network = (struct network){.request = *request};
    enum td_status status = build(network, err);
    if (status == TD_OK)
        *out = network;
    else
        network_destroy(network);
    return status;
}

void network_destroy(struct network *network)
{
    if (!network)
        return;
    lanes_free(network);
    arena_free(&network->arena);
    free(network);
}
