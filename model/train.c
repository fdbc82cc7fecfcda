/* One step of training. A layer is updated as soon as its gradient is known, unless the network
 * keeps_gradients: then the updates come last. With ranks, each makes its share of them (shards.c).
 */
#include <assert.h>
#include <string.h>

#include "base/denormals.h"
#include "base/system.h"
#include "model/layers/common.h"
#include "model/network_private.h"

struct step {
    struct network *network;
    const struct step_request *request;
    struct update update;
};

static double trace_clock(const struct step *step)
{
    return step->request->trace ? monotonic_seconds() : 0;
}

struct undo_call {
    const struct elementwise_kernels *kernels;
    struct gradient_sink sink;
};

static void undo_activation_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct undo_call *call = context;
    call->kernels->send(call->sink.gradient + first, call->sink, first, one_run(end - first));
}

static bool updates_itself(const struct step *step, const struct stage *stage)
{
    return stage->needs.fuses_update && !keeps_gradients(step->network);
}

static void run_backward(const struct step *step, struct stage *stage)
{
    struct layer *layer = &stage->layer;
    for (struct stage *earlier = step->network->stages; earlier <= stage; earlier++)
        if (earlier->repeated_before == stage)
            stage_repeat(step->network, earlier, step->request);
    struct pass pass = stage_pass(step->network, stage, BUFFER_BACKWARD_SCRATCH, step->request);
    pass.output_gradient = stage_buffer(step->network, stage, BUFFER_OUTPUT_GRADIENT);
    struct update update = optimizer_for_layer(layer, step->update);
    pass.update = updates_itself(step, stage) ? &update : NULL;
    if (stage->through != ACTIVATION_NONE && !stage->activation_undone) {
        struct undo_call call = {layer->kernels->elementwise, stage_sink(step->network, stage)};
        pool_run_ranges(layer->pool, pass.count * shape_size(stage->output_shape),
                        ELEMENTS_PER_TASK, undo_activation_range, &call);
    }
    if (pass.count > 0 || stage->ops->joins_ranks)
        stage->ops->backward(layer, &pass);
    else if (stage->gradients)
        memset(stage->gradients, 0, stage->gradient_count * sizeof(float));
}

static void update_stage(const struct step *step, struct stage *stage)
{
    if (!stage->layer.learns)
        return;
    double start = trace_clock(step);
    struct update update = optimizer_for_layer(&stage->layer, step->update);
    if (!updates_itself(step, stage))
        optimizer_apply(step->network, &stage->layer, &update);
    if (stage->ops->prepare && !step->network->request.ranks)
        stage->ops->prepare(&stage->layer);
    if (step->request->trace)
        step->request->trace->layers[stage->layer.index].update =
            (struct span){start, monotonic_seconds(), stage->gradient_count * sizeof(float)};
}

static void backward(struct step *step)
{
    struct network *network = step->network;
    for (int i = network->stage_count - 1; i >= 0; i--) {
        struct stage *stage = &network->stages[i];
        if (!stage->has_gradient)
            continue;
        double start = trace_clock(step);
        if (stage->maker == stage)
            run_backward(step, stage);
        if (step->request->trace)
            step->request->trace->layers[i].backward = (struct span){
                start, monotonic_seconds(), stage->maker->loans[BUFFER_OUTPUT_GRADIENT].bytes};
        if (network->request.ranks)
            shards_offer_gradients(network, stage);
        else if (!keeps_gradients(network))
            update_stage(step, stage);
    }
}

static void sum_over_ranks(struct step *step, struct step_result *result)
{
    struct collective *ranks = step->network->request.ranks;
    shards_sum_gradients(step->network);
    double sums[] = {result->data_loss, result->correct};
    ranks->sum_doubles(ranks, sums, COUNT_OF(sums));
    result->data_loss = sums[0];
    result->correct = (int)sums[1];
}

static void take_others_updates(struct network *network)
{
    shards_exchange_values(network);
    for (struct stage *s = network->stages; s < network->stages + network->stage_count; s++)
        if (s->layer.learns && s->ops->prepare)
            s->ops->prepare(&s->layer);
}

struct step_result network_train(struct network *network, const struct step_request *request)
{
    assert(network->request.training && network->request.model->training);
    uint64_t mode = denormals_flush();
    struct step step = {.network = network,
                        .request = request,
                        .update = optimizer_begin_step(network->request.model, request)};
    network_forward(network, request->batch, request);

    double start = trace_clock(&step);
    const struct stage *last = last_stage(network);
    struct loss_sum sum = loss_and_gradient(network, request->batch);
    struct step_result result = {
        .data_loss = sum.loss,
        .l2_loss = request->measure_l2 ? l2_loss(network) : 0,
        .correct = sum.correct,
        .outputs = stage_buffer(network, last, BUFFER_OUTPUT),
    };
    if (request->trace)
        request->trace->loss =
            (struct span){start, monotonic_seconds(), last->loans[BUFFER_OUTPUT_GRADIENT].bytes};

    backward(&step);
    if (network->request.ranks)
        sum_over_ranks(&step, &result);
    if (network->request.model->options->clip_norm > 0)
        result.gradient_norm = optimizer_clip(network, &step.update);
    if (network->request.model->options->optimizer == OPTIMIZER_MUON)
        muon_apply(network, step.update, request->learning_rate);
    for (int i = network->stage_count - 1; keeps_gradients(network) && i >= 0; i--)
        update_stage(&step, &network->stages[i]);
    if (network->request.ranks)
        take_others_updates(network);
    denormals_restore(mode);
    return result;
}
