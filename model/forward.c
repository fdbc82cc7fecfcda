/* The forward pass, for inference and training alike. */
#include <assert.h>
#include <string.h>

#include "base/denormals.h"
#include "base/random.h"
#include "base/system.h"
#include "model/layers/common.h"
#include "model/network_private.h"

struct pass stage_pass(const struct network *network, const struct stage *stage,
                       enum stage_buffer scratch, const struct step_request *request)
{
    struct pass pass = {
        .shared_scratch = stage_buffer(network, stage, scratch),
        .worker_scratch = network->memory + network->workers_at,
        .worker_stride_bytes = network->worker_bytes,
    };
    if (request) {
        uint64_t key = random_key(network->request.model->options->seed, RANDOM_DROPOUT);
        pass.random_key = random_bits(random_bits(key, request->step), stage->layer.index);
        pass.count = request->batch->size;
        pass.first = request->batch->first;
        pass.global_count = request->batch->global_size;
        pass.ranks = network->request.ranks;
    }
    return pass;
}

static void activate_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct layer_call *call = context;
    const struct elementwise_kernels *kernels = call->layer->kernels->elementwise;
    enum activation f = call->layer->options->activation;
    float *values = call->pass->output + first;
    if (call->pass->slopes)
        kernels->activate_with_slopes(f, values, call->pass->slopes + first, one_run(end - first));
    else
        kernels->activate(f, values, values, one_run(end - first));
}

static void show(const struct step_observer *observer, int layer, bool pre, const float *values,
                 size_t count)
{
    if (observer && count > 0)
        observer->activations(observer->context, layer, pre, values, count);
}

/* Leaves the layer's activations in pass.output. An observer undoes their fusion, which changes no
 * bits. */
static void run_layer(struct stage *stage, struct pass pass, const struct step_observer *observer)
{
    struct layer *layer = &stage->layer;
    enum activation activation = layer->options->activation;
    size_t elements = pass.count * shape_size(pass.unpooled ? layer->shape : stage->output_shape);
    struct pass own = pass;
    bool fuses =
        !observer && (pass.slopes ? stage->needs.fuses_slopes : stage->needs.fuses_activation);
    own.activation = fuses ? activation : ACTIVATION_NONE;
    own.slopes = fuses ? pass.slopes : NULL;
    if (pass.count > 0 || stage->ops->joins_ranks)
        stage->ops->forward(layer, &own);
    if (activation != ACTIVATION_NONE || layer->variables[0].count > 0)
        show(observer, layer->index, true, pass.output, elements);
    if (own.activation != activation)
        layer_run(layer, &pass, elements, 1, activate_range);
    show(observer, layer->index, false, pass.output, elements);
}

static void run_stage(const struct network *network, struct turn turn,
                      const struct step_request *request)
{
    struct stage *stage = turn.stage;
    const struct layer *layer = &stage->layer;
    const struct step_observer *observer = request ? request->observer : NULL;
    struct pass pass = stage_pass(network, stage, BUFFER_FORWARD_SCRATCH, request);
    pass.count = turn.count;
    pass.output = stage_output(network, stage, turn.first);
    pass.accumulates = stage->fusion.added != NULL;
    pass.slopes = stage_buffer(network, stage, BUFFER_SLOPES);
    if (layer->left_pending && !observer)
        pass.output = NULL;
    if (!observer || !layer->max_pool) {
        run_layer(stage, pass, observer);
        return;
    }
    /* What the pool would have read exists only for the observer, from a pass of its own. */
    struct pass unpooled = pass;
    unpooled.unpooled = true;
    unpooled.output = stage_buffer(network, stage, BUFFER_UNPOOLED);
    run_layer(stage, unpooled, observer);
    run_layer(stage, pass, NULL);
    show(observer, (int)(layer->max_pool - network->request.model->options->layers), false,
         pass.output, turn.count * shape_size(stage->output_shape));
}

void stage_forward(const struct network *network, struct turn turn, const float *inputs,
                   const struct step_request *request)
{
    struct layer *layer = &turn.stage->layer;
    assert(turn.count <= layer->max_batch);
    if (turn.stage->maker != turn.stage)
        return;
    for (int i = 0; i < layer->input_count; i++) {
        const struct stage *source = source_of(network, turn.stage, i);
        if (source)
            layer->inputs[i].values = stage_output(network, source, turn.first);
        else
            layer->inputs[i].values =
                inputs ? inputs + turn.first * shape_size(network->request.input) : NULL;
    }
    run_stage(network, turn, request);
}

void stage_repeat(const struct network *network, struct stage *stage,
                  const struct step_request *request)
{
    struct pass pass = stage_pass(network, stage, BUFFER_FORWARD_SCRATCH, request);
    pass.output = stage_buffer(network, stage, BUFFER_OUTPUT);
    pass.repeats = true;
    run_layer(stage, pass, NULL);
}

struct forward_call {
    const struct batch *batch;
    const struct step_request *request;
};

static void forward_turn(const struct network *network, struct turn turn, const void *context)
{
    const struct forward_call *call = context;
    const struct step_request *request = call->request;
    const struct stage *stage = turn.stage;
    struct step_trace *trace = request ? request->trace : NULL;
    double start = trace ? monotonic_seconds() : 0;
    if (stage->fixed && call->batch->features && !(request && request->observer))
        features_copy(network, turn, call->batch->features, false);
    else
        stage_forward(network, turn, call->batch->inputs, request);
    if (trace) {
        size_t bytes = stage->maker->loans[BUFFER_OUTPUT].bytes + stage->needs.saved_bytes;
        trace->layers[stage->layer.index] =
            (struct layer_trace){.forward = {start, monotonic_seconds(), bytes}};
    }
}

void network_forward(struct network *network, const struct batch *batch,
                     const struct step_request *request)
{
    take_turns(network, batch->size, forward_turn, &(struct forward_call){batch, request});
}

void stage_prepare(const struct network *network, struct stage *stage)
{
    if (stage->maker != stage)
        return;
    if (network->request.lender)
        memset(stage->layer.packed, 0, stage->needs.packed_bytes);
    if (stage->ops->prepare)
        stage->ops->prepare(&stage->layer);
}

void network_load_variables(struct network *network)
{
    uint64_t mode = denormals_flush();
    for (int i = 0; i < network->stage_count; i++) {
        fusion_load(network, &network->stages[i]);
        stage_prepare(network, &network->stages[i]);
    }
    lanes_load(network);
    denormals_restore(mode);
}

const float *network_infer_batch(struct network *network, const struct batch *batch)
{
    assert(!network->request.training);
    uint64_t mode = denormals_flush();
    network_forward(network, batch, NULL);
    denormals_restore(mode);
    return stage_buffer(network, last_stage(network), BUFFER_OUTPUT);
}

const float *network_infer(struct network *network, const float *inputs, int count)
{
    return network_infer_batch(network, &(struct batch){.size = count, .inputs = inputs});
}
