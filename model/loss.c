/* The loss of a batch, and the gradient that starts the backward pass. */
#include "model/layers/common.h"
#include "model/network_private.h"

/* An example's softmax costs about this many elements of a plain pass, beside its classes. */
enum { SOFTMAX_COST = 128 };

struct loss_call {
    const struct network *network;
    struct loss_sum *sums; /* one for each task */
    struct loss_terms terms;
    size_t terms_per_task;
};

static bool classifies(const struct network *network)
{
    return network->request.model->options->loss == LOSS_SOFTMAX_CROSS_ENTROPY;
}

static size_t terms_per_example(const struct network *network)
{
    return classifies(network) ? 1 : shape_size(last_stage(network)->output_shape);
}

static size_t terms_per_task(const struct network *network)
{
    size_t outputs = shape_size(last_stage(network)->output_shape);
    return items_per_task(classifies(network) ? outputs + SOFTMAX_COST : 1);
}

static bool segments(const struct model *model)
{
    return loss_has_softmax(model->options->loss) && shape_is_spatial(model->target);
}

size_t loss_scratch_bytes(const struct network *network)
{
    if (segments(network->request.model))
        return mask_loss_scratch_bytes(network->request.model->target.channels);
    size_t terms = network->request.max_batch * terms_per_example(network);
    return (terms / terms_per_task(network) + 1) * sizeof(struct loss_sum);
}

static void sum_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct loss_call *call = context;
    call->sums[first / call->terms_per_task] =
        call->network->request.engine->kernels->loss->sum(&call->terms, first, end);
}

struct loss_sum loss_and_gradient(struct network *network, const struct batch *batch)
{
    if (segments(network->request.model))
        return (struct loss_sum){.loss = mask_loss_and_gradient(network, batch)};
    const struct model_options *options = network->request.model->options;
    const struct stage *last = last_stage(network);
    const float *outputs = stage_buffer(network, last, BUFFER_OUTPUT);
    size_t count = batch->size * terms_per_example(network);
    double global_count = (double)(batch->global_size * terms_per_example(network));
    struct loss_call call = {.network = network,
                             .sums = network->loss_scratch,
                             .terms_per_task = terms_per_task(network)};
    call.terms = (struct loss_terms){
        .loss = options->loss,
        .outputs = outputs,
        .targets = batch->targets,
        .weights = batch->weights,
        .labels = batch->labels,
        .classes = (int)shape_size(last->output_shape),
        .class_weights = options->class_weights.count > 0 ? options->class_weights.values : NULL,
        .smoothing = (float)options->label_smoothing,
        .scale = (float)(1 / global_count),
        .sink = stage_sink(network, last),
    };
    pool_run_ranges(network->request.engine->pool, count, call.terms_per_task, sum_range, &call);

    struct loss_sum total = {0};
    for (size_t i = 0; i * call.terms_per_task < count; i++) {
        total.loss += call.sums[i].loss;
        total.correct += call.sums[i].correct;
    }
    total.loss /= global_count;
    return total;
}

double l2_loss(const struct network *network)
{
    double l2 = network->request.model->options->l2, sum = 0;
    for (int i = 0; l2 > 0 && i < network->stage_count; i++) {
        const struct layer *layer = &network->stages[i].layer;
        for (int j = 0; j < MAX_LAYER_VARIABLES; j++)
            if (layer->variables[j].regularized)
                sum += layer->kernels->elementwise->sum_of_squares(layer->variables[j].values,
                                                                   layer->variables[j].count);
    }
    return l2 * sum / 2;
}
