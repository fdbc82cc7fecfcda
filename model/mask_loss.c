/* The loss of a batch of masks, over its labelled pixels on all ranks. Cross-entropy is their mean,
 * weighed by class. Dice is 1 less the mean, over the classes that occur, of
 *
 *     (2 shared + DICE_SMOOTHING) / (predicted + pixels + DICE_SMOOTHING).
 *
 * Both need sums over the whole batch before any gradient, so there are two passes. */
#include <string.h>

#include "model/kernels/pixel_loss.h"
#include "model/layers/common.h"
#include "model/network_private.h"

enum { MOST_TASKS = 32, LEAST_TASK_PIXELS = 1024 };

struct mask_call {
    const struct pixel_loss_kernels *kernels;
    struct pixel_terms terms;
    bool with_dice;
    size_t task_pixels;
    struct class_overlap *sums; /* [tasks, classes] */
    double losses[MOST_TASKS];
};

size_t mask_loss_scratch_bytes(int classes)
{
    return MOST_TASKS * (size_t)classes * sizeof(struct class_overlap);
}

static void measure_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct mask_call *call = context;
    const int classes = call->terms.classes;
    struct class_overlap sums[MAX_MASK_CLASSES] = {0};
    const int32_t *labels = call->terms.labels;
    for (size_t i = first, start = first; i < end; start = i) {
        while (i < end && labels[i] == labels[start])
            i++;
        if (labels[start] >= 0)
            sums[labels[start]].pixels += (double)(i - start);
    }
    if (call->with_dice)
        call->kernels->overlap(&call->terms, first, end, sums);
    memcpy(call->sums + first / call->task_pixels * classes, sums, classes * sizeof *sums);
}

static void finish_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    struct mask_call *call = context;
    call->losses[first / call->task_pixels] = call->kernels->finish(&call->terms, first, end);
}

static void weigh_cross_entropy(const struct model_options *options,
                                const struct class_overlap *sums, struct pixel_terms *terms)
{
    const float *weights = options->class_weights.count ? options->class_weights.values : NULL;
    double total = 0, smoothing = options->label_smoothing;
    for (int c = 0; c < terms->classes; c++)
        total += sums[c].pixels * (weights ? weights[c] : 1);
    for (int c = 0; c < terms->classes && total > 0; c++) {
        double weight = (weights ? weights[c] : 1) / total;
        terms->own[c] = (float)(weight * (1 - smoothing));
        terms->shared[c] = (float)(weight * smoothing / terms->classes);
    }
}

/* Returns the loss. */
static double weigh_dice(const struct class_overlap *sums, struct pixel_terms *terms)
{
    double present = 0, loss = 0;
    for (int c = 0; c < terms->classes; c++)
        present += sums[c].pixels > 0;
    for (int c = 0; c < terms->classes; c++) {
        if (sums[c].pixels == 0)
            continue;
        double both = sums[c].predicted + sums[c].pixels + DICE_SMOOTHING;
        double dice = (2 * sums[c].shared + DICE_SMOOTHING) / both;
        loss += (1 - dice) / present;
        terms->any[c] = (float)(dice / both / present);
        terms->hit[c] = (float)(-2 / both / present);
    }
    return loss;
}

double mask_loss_and_gradient(struct network *network, const struct batch *batch)
{
    const struct model *model = network->request.model;
    const struct stage *last = last_stage(network);
    struct pool *pool = network->request.engine->pool;
    int classes = model->target.channels;
    size_t pixels = batch->size * shape_size(last->output_shape) / classes;
    struct mask_call call = {
        .kernels = network->request.engine->kernels->pixel_loss,
        .terms = {stage_buffer(network, last, BUFFER_OUTPUT), batch->labels, classes,
                  .sink = stage_sink(network, last)},
        .with_dice = model->options->loss != LOSS_SOFTMAX_CROSS_ENTROPY,
        .task_pixels = (pixels / MOST_TASKS / LEAST_TASK_PIXELS + 1) * LEAST_TASK_PIXELS,
        .sums = network->loss_scratch,
    };
    size_t tasks = (pixels + call.task_pixels - 1) / call.task_pixels;
    pool_run_ranges(pool, pixels, call.task_pixels, measure_range, &call);
    struct class_overlap sums[MAX_MASK_CLASSES] = {0};
    for (size_t i = 0; i < tasks * classes; i++) {
        sums[i % classes].pixels += call.sums[i].pixels;
        sums[i % classes].shared += call.sums[i].shared;
        sums[i % classes].predicted += call.sums[i].predicted;
    }
    collective_sum(network->request.ranks, (double *)sums, classes * sizeof *sums / sizeof(double));

    if (model->options->loss != LOSS_DICE)
        weigh_cross_entropy(model->options, sums, &call.terms);
    /* The ranks' losses are added up. */
    double loss = (call.with_dice ? weigh_dice(sums, &call.terms) : 0) /
                  collective_size(network->request.ranks);
    pool_run_ranges(pool, pixels, call.task_pixels, finish_range, &call);
    for (size_t i = 0; i < tasks; i++)
        loss += call.losses[i];
    return loss;
}
