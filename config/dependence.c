#include "config/dependence.h"

#include <math.h>

/* clang-format off */
#define CONDITION(name, test, words)                                                               \
    static bool name##_holds(const struct job *job) { return test; }                               \
    const struct condition name = {name##_holds, words}

CONDITION(with_validation, job->pipeline.data.sources[SPLIT_VALIDATION], "`validation`");
CONDITION(with_test, job->pipeline.data.sources[SPLIT_TEST], "`test`");
CONDITION(with_crop, job->pipeline.fit == FIT_CROP, "`fit = crop`");
CONDITION(with_own_target, !job->pipeline.target_is_input, "`source = data`");
CONDITION(with_classes, job->pipeline.classes, "`classes`");
CONDITION(with_labels, job->pipeline.target_kind == TARGET_CLASS, "one class for each example");
CONDITION(with_mask, job->pipeline.target_kind == TARGET_MASK, "`kind = mask`");
CONDITION(with_shape, !job->pipeline.classes, "a target that is not `classes`");
CONDITION(with_colour,
          job->pipeline.input.shape.channels == 3 || job->pipeline.input.shape.channels == 4,
          "an input of 3 or 4 channels");
CONDITION(with_recoloring,
          !job->pipeline.classes && (job->pipeline.augment.brightness > 0 ||
          job->pipeline.augment.contrast > 0 || job->pipeline.augment.saturation > 0),
          "`brightness`, `contrast` or `saturation`, and a target that is not `classes`");
CONDITION(with_shuffle, job->pipeline.shuffle, "`shuffle = yes`");
CONDITION(with_momentum, job->model.optimizer == OPTIMIZER_MOMENTUM || job->model.optimizer == OPTIMIZER_MUON, "`optimizer = momentum` or `muon`");
CONDITION(with_adam, optimizer_is_adam(job->model.optimizer), "`optimizer = adam`, `adamw` or `muon`");
CONDITION(with_adamw, optimizer_is_adamw(job->model.optimizer), "`optimizer = adamw` or `muon`");
CONDITION(with_decay, job->model.schedule.kind != SCHEDULE_CONSTANT,
          "`schedule = exponential` or `cosine`");
CONDITION(with_exponential, job->model.schedule.kind == SCHEDULE_EXPONENTIAL,
          "`schedule = exponential`");
CONDITION(with_truncated_normal, job->model.weight_init == WEIGHT_INIT_TRUNCATED_NORMAL,
          "`weight_init = truncated_normal`");
/* clang-format on */

void derive_target_kind(struct job *job, struct layer_options *layer)
{
    (void)layer;
    job->pipeline.target_kind = job->pipeline.classes ? TARGET_CLASS : TARGET_VALUES;
}

void derive_target_shape(struct job *job, struct layer_options *layer)
{
    (void)layer;
    if (job->pipeline.target_is_input)
        job->pipeline.target.shape = shape_of_own_target(&job->pipeline);
    else if (target_of(&job->pipeline)->default_shape)
        job->pipeline.target.shape = target_of(&job->pipeline)->default_shape(&job->pipeline);
}

void derive_target_raw_type(struct job *job, struct layer_options *layer)
{
    (void)layer;
    job->pipeline.target.raw_type =
        job->pipeline.classes ? SAMPLE_UINT8 : job->pipeline.input.raw_type;
}

void derive_recolor_target(struct job *job, struct layer_options *layer)
{
    (void)layer;
    struct pipeline_options *pipeline = &job->pipeline;
    pipeline->augment.recolor_target =
        pipeline->target.shape.channels == pipeline->input.shape.channels;
}

/* Small examples get more than three batches, so that producers can hand them over in runs. */
void derive_capacity(struct job *job, struct layer_options *layer)
{
    (void)layer;
    struct pipeline_options *pipeline = &job->pipeline;
    double small = fmin(1024, 0x1p20 / (double)shape_size(pipeline->input.shape));
    pipeline->capacity = pipeline->min_after_dequeue + (int)fmax(3.0 * pipeline->batch_size, small);
}

void derive_stride(struct job *job, struct layer_options *layer)
{
    (void)job;
    layer->stride = layer->size.height ? layer->size : (struct extent){1, 1};
}

void derive_loss(struct job *job, struct layer_options *layer)
{
    (void)layer;
    job->model.loss = (enum loss)__builtin_ctz(target_of(&job->pipeline)->losses);
}
