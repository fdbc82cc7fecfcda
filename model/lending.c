/* Works out when each of a network's buffers is in use, so that they can share memory. Time counts
 * the calls of a step: forward passes, the loss, and backward passes. */
#include "model/network_private.h"

/* A first layer that does up to so many multiply-adds for each output is cheap to repeat. */
enum { CHEAP_MULTIPLY_ADDS = 200 };
/* Beyond this, little is still in a cache when its memory is used again. */
enum { CACHED_BYTES = 64 << 20 };

static int forward_time(const struct stage *stage)
{
    return stage->layer.index;
}

static int loss_time(const struct network *network)
{
    return network->stage_count;
}

static int backward_time(const struct network *network, const struct stage *stage)
{
    return 2 * network->stage_count - stage->layer.index;
}

static void use_at(struct loan *loan, int time)
{
    loan->first_time = time < loan->first_time ? time : loan->first_time;
    loan->last_time = time > loan->last_time ? time : loan->last_time;
}

static void lend(struct stage *stage, enum stage_buffer which, size_t bytes, int time)
{
    stage->loans[which] = (struct loan){.bytes = bytes, .first_time = time, .last_time = time};
}

/* Each worker has the same scratch in every pass, so that it stays in its core's cache. */
static void lend_scratch(struct network *network, struct stage *stage, enum stage_buffer which,
                         struct scratch_size size, int time)
{
    lend(stage, which, size.shared_bytes, time);
    network->worker_bytes = larger(network->worker_bytes, loan_aligned(size.worker_bytes));
}

/* Notes a use of the stage's output. */
static void use_output_at(const struct network *network, struct stage *stage, int time)
{
    use_at(&stage->loans[BUFFER_OUTPUT], time);
    if (time <= loss_time(network))
        stage->last_forward_use = time > stage->last_forward_use ? time : stage->last_forward_use;
    else if (stage->first_backward_use == 0 || time < stage->first_backward_use)
        stage->first_backward_use = time;
}

static void use_gate_at(const struct network *network, struct stage *stage, int time)
{
    if (gate_of(stage) == BUFFER_OUTPUT)
        use_output_at(network, stage, time);
    else
        use_at(&stage->loans[BUFFER_SLOPES], time);
}

/* The stage whose output is read for an input, which a pending norm never stores; or NULL. */
static struct stage *stored_source_of(const struct network *network, const struct stage *stage,
                                      int input)
{
    struct stage *source = source_of(network, stage, input);
    return source && source->layer.left_pending ? source_of(network, source, 0) : source;
}

static void lend_forward(struct network *network, struct stage *stage)
{
    int time = forward_time(stage);
    lend(stage, BUFFER_OUTPUT, tensor_bytes(network, stage->output_shape), time);
    use_output_at(network, stage, time);
    if (activation_keeps_slopes(stage->through))
        lend(stage, BUFFER_SLOPES, stage->loans[BUFFER_OUTPUT].bytes, time);
    lend(stage, BUFFER_SAVED, stage->needs.saved_bytes, time);
    lend_scratch(network, stage, BUFFER_FORWARD_SCRATCH, stage->needs.forward, time);
    if (stage->layer.max_pool && network->request.training)
        lend(stage, BUFFER_UNPOOLED, tensor_bytes(network, stage->layer.shape), time);
    for (int i = 0; i < stage->layer.input_count; i++) {
        struct stage *source = stored_source_of(network, stage, i);
        if (source)
            use_output_at(network, source, time);
    }
    if (stage->fusion.added)
        use_output_at(network, stage->fusion.added->maker, time);
}

static void lend_backward(struct network *network, struct stage *stage)
{
    int time = backward_time(network, stage);
    lend(stage, BUFFER_OUTPUT_GRADIENT, tensor_bytes(network, stage->output_shape), time);
    lend_scratch(network, stage, BUFFER_BACKWARD_SCRATCH, stage->needs.backward, time);
    use_at(&stage->loans[BUFFER_SAVED], time);
    for (int i = 0; i < stage->layer.input_count; i++) {
        const struct layer_input *input = &stage->layer.inputs[i];
        struct stage *source = source_of(network, stage, i);
        if (input->wants_gradient)
            use_at(&source->loans[BUFFER_OUTPUT_GRADIENT], time);
        if (input == stage->needs.sends_in_place && input->wants_gradient && !input->accumulate)
            source->loans[BUFFER_OUTPUT_GRADIENT].host = &stage->loans[BUFFER_OUTPUT_GRADIENT];
        if (stored_source_of(network, stage, i) && stage->needs.backward_reads_input)
            use_output_at(network, stored_source_of(network, stage, i), time);
        if (input->through != ACTIVATION_NONE && !stage->needs.ignores_gate)
            use_gate_at(network, source, time);
    }

    for (int i = 0; i < MAX_LAYER_VARIABLES; i++)
        if (is_trained(network, stage, i))
            stage->gradient_count += padded_count(stage->layer.variables[i].count);
    if (keeps_gradients(network))
        network->all_gradient_count += stage->gradient_count;
    else if (!stage->needs.fuses_update)
        lend(stage, BUFFER_VARIABLE_GRADIENTS, stage->gradient_count * sizeof(float), time);
}

static void lend_all(struct network *network)
{
    struct stage *last = last_stage(network);
    last->activation_undone = true; /* by the loss */
    for (int i = 0; i < network->stage_count; i++) {
        struct stage *stage = &network->stages[i];
        if (stage->maker != stage)
            continue;
        lend_forward(network, stage);
        if (!stage->has_gradient)
            continue;
        lend_backward(network, stage);
        if (stage->through != ACTIVATION_NONE && !stage->activation_undone)
            use_gate_at(network, stage, backward_time(network, stage));
    }
    use_at(&last->loans[BUFFER_OUTPUT], 2 * network->stage_count);
    use_at(&last->loans[BUFFER_SLOPES], loss_time(network));
    if (last->has_gradient)
        use_at(&last->loans[BUFFER_OUTPUT_GRADIENT], loss_time(network));
    else if (network->request.training)
        lend(last, BUFFER_OUTPUT_GRADIENT, last->loans[BUFFER_OUTPUT].bytes, loss_time(network));
}

static bool is_cheap_to_repeat(const struct network *network, const struct stage *stage)
{
    const struct layer *layer = &stage->layer;
    if (!stage->has_gradient || stage == last_stage(network) ||
        activation_keeps_slopes(layer->options->activation))
        return false;
    const struct stage *source = source_of(network, stage, 0);
    if (stage->needs.repeats_cheaply) /* unless that means keeping a larger input */
        return stage->needs.backward_reads_input ||
               (source && source->needs.backward_reads_input && source->needs.repeats_cheaply);
    double cost = model_multiply_adds(network->request.model, layer->index);
    return layer->input_count == 1 && !source && stage->needs.saved_bytes == 0 &&
           cost <= CHEAP_MULTIPLY_ADDS * (double)shape_size(layer->shape);
}

/* Lets others have an output's memory until the backward pass needs it. Later stages come first,
 * since repeating one is a use of its inputs. */
static void plan_repeats(const struct network *network)
{
    for (int i = network->stage_count - 1; i >= 0; i--) {
        struct stage *stage = &network->stages[i];
        int time = stage->first_backward_use;
        if (time == 0 || !is_cheap_to_repeat(network, stage))
            continue;
        stage->repeated_before = &network->stages[2 * network->stage_count - time];
        struct loan *output = &stage->loans[BUFFER_OUTPUT],
                    *scratch = &stage->loans[BUFFER_FORWARD_SCRATCH];
        use_at(scratch, time);
        output->idle_after = stage->last_forward_use;
        scratch->idle_after = forward_time(stage);
        output->idle_until = scratch->idle_until = time;
        stage->loans[BUFFER_SAVED].idle_after = forward_time(stage);
        stage->loans[BUFFER_SAVED].idle_until = time;
        for (int j = 0; j < stage->layer.input_count; j++)
            if (source_of(network, stage, j))
                use_output_at(network, source_of(network, stage, j), time);
    }
}

/* The stage whose output this one's takes the place of, or NULL. */
static struct stage *overwritten_by(const struct network *network, const struct stage *stage)
{
    if (stage->fusion.added)
        return stage->fusion.added->maker;
    const struct layer_input *input = stage->needs.works_in_place;
    struct stage *source =
        input ? source_of(network, stage, (int)(input - stage->layer.inputs)) : NULL;
    return source && source->last_forward_use == forward_time(stage) ? source : NULL;
}

/* An output that no late stage needs has room for one round. The others fill over all rounds, so
 * they are in use from the start. A later stage decides for the one that it overwrites. */
static void fit_to_prediction(struct network *network)
{
    for (int i = 0; i < network->early_stages; i++)
        network->stages[i].holds_round =
            network->stages[i].last_forward_use < network->early_stages;
    last_stage(network)->holds_round = false;
    for (int i = network->stage_count - 1; i >= 0; i--) {
        struct stage *stage = &network->stages[i], *host = overwritten_by(network, stage);
        struct loan *output = &stage->loans[BUFFER_OUTPUT];
        if (stage->holds_round)
            output->bytes = output->bytes / network->request.max_batch * network->round_size;
        else if (i < network->early_stages)
            use_at(output, 0);
        if (host) {
            output->host = &host->loans[BUFFER_OUTPUT];
            host->holds_round = stage->holds_round;
        }
    }
}

/* A lane uses the other buffers of the whole. */
static void keep_only_rounds(struct network *lane)
{
    for (int i = 0; i < lane->stage_count; i++) {
        struct stage *stage = &lane->stages[i];
        if (!stage->holds_round)
            stage->loans[BUFFER_OUTPUT].bytes = 0;
        if (i >= lane->early_stages)
            stage->loans[BUFFER_FORWARD_SCRATCH].bytes = 0;
    }
}

/* The workers' scratch follows the loans. */
static enum td_status place_loans(struct network *network, struct td_error *err)
{
    size_t count = network->stage_count * STAGE_BUFFERS, *bytes = &network->workers_at;
    size_t threads = pool_threads(network->request.engine->pool);
    if (threads > 1)
        TD_TRY(loans_place(network->loans, count, SHARE_WITH_EQUALS, bytes, err));
    if (threads == 1 || *bytes > CACHED_BYTES)
        TD_TRY(loans_place(network->loans, count, SHARE_FREELY, bytes, err));
    network->memory_bytes = *bytes + threads * network->worker_bytes;
    return TD_OK;
}

static enum td_status lend_for_prediction(struct network *network, struct td_error *err)
{
    fit_to_prediction(network);
    if (network->whole)
        keep_only_rounds(network);
    TD_TRY(place_loans(network, err));
    for (int i = 0; !network->whole && i < network->stage_count; i++)
        if (fusion_passing_bytes(&network->stages[i]) > network->memory_bytes)
            network->memory_bytes = fusion_passing_bytes(&network->stages[i]);
    return TD_OK;
}

enum td_status lend_buffers(struct network *network, struct td_error *err)
{
    lend_all(network);
    if (!network->request.training)
        return lend_for_prediction(network, err);
    TD_TRY(place_loans(network, err));
    if (network->memory_bytes <= network->request.engine->ample_bytes)
        return TD_OK;
    plan_repeats(network);
    return place_loans(network, err);
}
