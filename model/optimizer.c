/* The optimizer's constants for a step, and the update of layers that do not apply it themselves.
 */
#include <math.h>

#include "model/layers/common.h"
#include "model/network_private.h"

/* An update moves up to five arrays, and Adam takes a root and divides. */
enum { UPDATE_COST = 2 };
/* At most, for the gradients' norm. Their sums are added in order, whichever thread made them. */
enum { NORM_TASKS = 256 };

struct update optimizer_begin_step(struct model *model, const struct step_request *request)
{
    const struct model_options *options = model->options;
    double updates = (double)request->step + 1;
    struct update update = {
        .optimizer = options->optimizer,
        .rate = (float)request->learning_rate,
        .momentum = (float)options->momentum,
        .beta1 = (float)options->beta1,
        .beta2 = (float)options->beta2,
        .epsilon = (float)options->epsilon,
        .gradient_scale = 1,
        .l2 = (float)options->l2,
        .decay = (float)(request->learning_rate * options->weight_decay),
        .average_rate = (float)(1 - fmin(options->moving_average, (1 + updates) / (10 + updates))),
    };
    if (optimizer_is_adam(options->optimizer)) {
        float *power1 = model->beta_powers[0]->values, *power2 = model->beta_powers[1]->values;
        update.rate *= sqrtf(1 - *power2) / (1 - *power1);
        /* PyTorch adds epsilon after the correction for bias, and TensorFlow before it. */
        if (optimizer_is_adamw(options->optimizer))
            update.epsilon *= sqrtf(1 - *power2);
        *power1 *= update.beta1;
        *power2 *= update.beta2;
    }
    return update;
}

struct update optimizer_for_layer(const struct layer *layer, struct update update)
{
    update.rate *= (float)layer->options->learning_rate_scale;
    update.decay *= (float)layer->options->learning_rate_scale;
    return update;
}

struct norm_call {
    const struct network *network;
    size_t floats_per_task;
    double squares[NORM_TASKS];
};

static void square_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    struct norm_call *call = context;
    const struct network *network = call->network;
    call->squares[first / call->floats_per_task] =
        network->request.engine->kernels->elementwise->sum_of_squares(
            network->all_gradients + shards_own(network).first + first, end - first);
}

double optimizer_clip(const struct network *network, struct update *update)
{
    size_t count = shards_own(network).count;
    size_t floats_per_task = (count / NORM_TASKS / ELEMENTS_PER_TASK + 1) * ELEMENTS_PER_TASK;
    struct norm_call call = {network, floats_per_task, {0}};
    pool_run_ranges(network->request.engine->pool, count, floats_per_task, square_range, &call);
    double sum = 0;
    for (int i = 0; i < NORM_TASKS; i++)
        sum += call.squares[i];
    collective_sum(network->request.ranks, &sum, 1);
    double norm = sqrt(sum), limit = network->request.model->options->clip_norm;
    if (norm > limit)
        update->gradient_scale = (float)(limit / norm);
    return norm;
}

struct update_call {
    const struct kernels *kernels;
    const struct update *update;
    const struct layer_variable *variable;
    struct range part;
    ptrdiff_t grain;
};

static void update_piece(void *context, int task, int worker)
{
    (void)worker;
    const struct update_call *call = context;
    struct update_target target = variable_target(call->variable);
    struct range piece = range_piece(call->part.count, task, call->grain);
    piece.first += call->part.first;
    call->kernels->update->apply(call->update, &target, call->variable->gradient + piece.first,
                                 piece.first, one_run(piece.count));
}

void optimizer_apply(const struct network *network, const struct layer *layer,
                     const struct update *update)
{
    struct update_call calls[MAX_LAYER_VARIABLES];
    struct pool_loop loops[MAX_LAYER_VARIABLES] = {{0}};
    ptrdiff_t total = 0;
    for (int i = 0; i < MAX_LAYER_VARIABLES; i++) {
        const struct layer_variable *variable = &layer->variables[i];
        if (!variable->gradient || muon_takes(network->request.model, layer->index, i))
            continue;
        struct range part = shards_own_part(network, variable);
        ptrdiff_t grain = pool_even_grain(layer->pool, part.count, items_per_task(UPDATE_COST));
        calls[i] = (struct update_call){layer->kernels, update, variable, part, grain};
        loops[i] = (struct pool_loop){divide_up(part.count, grain), update_piece, &calls[i]};
        total += part.count;
    }
    bool worth_sharing = total > (ptrdiff_t)items_per_task(UPDATE_COST);
    pool_run_together(worth_sharing ? layer->pool : NULL, loops, MAX_LAYER_VARIABLES);
}
