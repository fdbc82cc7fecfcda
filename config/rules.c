#include "config/resolve.h"

#include <string.h>

#include "base/text.h"

struct checker {
    const struct draft *draft;
    const struct job *job;
    struct td_error *err;
};

static enum td_status blame(const struct checker *checker, enum section section, const char *key)
{
    draft_blame(checker->draft, NULL, option_find(section, key), checker->err);
    return TD_BAD_JOB;
}

#define refuse(checker, section, key, ...)                                                         \
    (td_error_set((checker)->err, __VA_ARGS__), blame(checker, section, key))

static bool has_two_wildcards(const char *text)
{
    const char *first = strchr(text, '*'), *second = first ? strchr(first + 1, '*') : NULL;
    return second && !strchr(second + 1, '*') && strpbrk(first, " \t") &&
           strpbrk(first, " \t") < second;
}

static enum td_status check_data(const struct checker *checker)
{
    const struct pipeline_options *pipeline = &checker->job->pipeline;
    const struct data_options *data = &pipeline->data;
    if (data->test_fraction > 0 && data->sources[SPLIT_TEST])
        return refuse(checker, SECTION_DATA, "test_fraction", "give this or `test`, not both");
    if (data->validation_fraction > 0 && data->sources[SPLIT_VALIDATION])
        return refuse(checker, SECTION_DATA, "validation_fraction",
                      "give this or `validation`, not both");
    if (data->test_fraction + data->validation_fraction >= 1)
        return refuse(checker, SECTION_DATA, "validation_fraction",
                      "with test_fraction = %g, it leaves nothing to train on",
                      data->test_fraction);
    if (data->label_pattern && !target_is_label(pipeline))
        return refuse(checker, SECTION_DATA, "label_pattern", "needs `classes` in [target]");
    if (data->pair && !has_two_wildcards(data->pair))
        return refuse(checker, SECTION_DATA, "pair",
                      "expected two patterns with one * each, such as `*_noisy *_clean`, "
                      "found \"%.200s\"",
                      data->pair);
    if (pipeline->target_is_input && data->targets[SPLIT_TRAIN])
        return refuse(checker, SECTION_DATA, "train_targets",
                      "give this or `source = input` in [target], not both");
    if (pipeline->capacity <= pipeline->min_after_dequeue)
        return refuse(checker, SECTION_PIPELINE, "capacity",
                      "%d must be above min_after_dequeue, which is %d", pipeline->capacity,
                      pipeline->min_after_dequeue);
    return TD_OK;
}

static enum td_status check_channels(const struct checker *checker, enum section section,
                                     const char *key, int count, int channels)
{
    if (count <= 1 || count == channels)
        return TD_OK;
    const char *given = draft_entry(checker->draft, NULL, option_find(section, key))->text;
    return refuse(checker, section, key, "%d values%s for %d channel%s; give one, or one for each",
                  count, given && *given ? "" : ", taken from [input],", channels,
                  plural(channels));
}

static enum td_status check_tensor(const struct checker *checker, enum section section,
                                   const struct tensor_options *tensor)
{
    TD_TRY(check_channels(checker, section, "mean", tensor->mean.count, tensor->shape.channels));
    return check_channels(checker, section, "stddev", tensor->stddev.count, tensor->shape.channels);
}

static enum td_status check_input(const struct checker *checker)
{
    const struct pipeline_options *pipeline = &checker->job->pipeline;
    struct shape shape = pipeline->input.shape;
    if (pipeline->input.sample_rate && (shape.height != 1 || shape.rank == 1))
        return refuse(checker, SECTION_INPUT, "shape",
                      "sound is 1xSAMPLESxCHANNELS, such as 1x8000x1, not %s",
                      shape_format(shape).text);
    if (pipeline->fit != FIT_EXACT && shape.rank == 1)
        return refuse(checker, SECTION_INPUT, "fit", "needs a shape with a height and a width");
    if (pipeline->normalize && (shape.rank == 1 || pipeline->input.sample_rate))
        return refuse(checker, SECTION_INPUT, "normalize", "needs an input that is a picture");
    return check_tensor(checker, SECTION_INPUT, &pipeline->input);
}

static enum td_status check_mask(const struct checker *checker)
{
    const struct pipeline_options *pipeline = &checker->job->pipeline;
    const struct pixel_values *listed = &pipeline->mask_values, *ignore = &pipeline->ignore;
    if (pipeline->classes > MAX_MASK_CLASSES)
        return refuse(checker, SECTION_TARGET, "classes", "a mask has at most %d",
                      MAX_MASK_CLASSES);
    if (!shape_is_spatial(pipeline->input.shape) || pipeline->input.sample_rate)
        return refuse(checker, SECTION_TARGET, "kind", "a mask needs an input that is a picture");
    if (!shape_is_spatial(pipeline->target.shape) || pipeline->target.shape.channels != 1)
        return refuse(checker, SECTION_TARGET, "shape",
                      "a mask has a height, a width and one channel");
    for (int i = 0; i < pipeline->classes; i++) {
        const uint16_t number[3] = {(uint16_t)i, (uint16_t)i, (uint16_t)i};
        const uint16_t *own = listed->count ? listed->values[i] : number;
        for (int k = 0; listed->count && k < i; k++)
            if (memcmp(own, listed->values[k], sizeof number) == 0)
                return refuse(checker, SECTION_TARGET, "mask_values",
                              "classes %d and %d have the same value", k, i);
        if (ignore->count && memcmp(own, ignore->values[0], sizeof number) == 0)
            return refuse(checker, SECTION_TARGET, "ignore",
                          "its value is also a class's, that of class %d; `mask_values` can give "
                          "the classes other values",
                          i);
    }
    return TD_OK;
}

static enum td_status check_target(const struct checker *checker)
{
    const struct pipeline_options *pipeline = &checker->job->pipeline;
    struct shape shape = pipeline->target.shape;
    if ((pipeline->target_kind == TARGET_VALUES) != !pipeline->classes)
        return refuse(checker, SECTION_TARGET, "kind", "this kind %s `classes`",
                      pipeline->classes ? "takes no" : "needs");
    if (pipeline->target_kind == TARGET_MASK && !pipeline->target_is_input)
        return check_mask(checker);
    bool implied = pipeline->target_kind == TARGET_LABELS && !pipeline->target_is_input &&
                   shape_equal(shape, shape_of_vector(pipeline->classes));
    if (pipeline->classes && shape.rank && !implied)
        return refuse(checker, SECTION_TARGET, "classes", "give this or `%s`, not both",
                      pipeline->target_is_input ? "source = input" : "shape");
    if (!pipeline->classes && !shape.rank)
        return refuse(checker, SECTION_TARGET, "classes",
                      "missing; [target] needs `classes`, `shape` or `source = input`");
    struct shape whole = shape_of_own_target(pipeline);
    if (pipeline->target_is_input && !shape_equal(shape, whole))
        return refuse(
            checker, SECTION_TARGET, "shape", "with `source = input` it must be the input's%s, %s",
            pipeline->augment.shrink > 1 ? " times `shrink`" : "", shape_format(whole).text);
    return check_tensor(checker, SECTION_TARGET, &pipeline->target);
}

static enum td_status check_augment(const struct checker *checker)
{
    const struct pipeline_options *pipeline = &checker->job->pipeline;
    const struct augment_options *augment = &pipeline->augment;
    struct shape input = pipeline->input.shape, target = pipeline->target.shape;
    const char *pairing = augment->pixel_pairs  ? "pixel_pairs"
                          : augment->shrink > 1 ? "shrink"
                                                : "blind_spot";
    const struct {
        const char *key;
        bool suits;
    } needs[] = {
        {"flip", !augment->flip || input.rank > 1},
        {"shift", !augment->shift || input.rank > 1},
        {"rotate90", !augment->rotate90 || input.rank > 1},
        {"rotate", augment->rotate == 0 || (input.height > 1 && input.width > 1)},
        {"zoom", augment->zoom == 0 || input.rank > 1},
        {"contrast", augment->contrast == 0 || input.rank > 1},
        {"blur", augment->blur == 0 || input.rank > 1},
        {pairing,
         augment_reduction(augment) == 1 || (input.rank > 1 && !pipeline->input.sample_rate)},
        {"blind_spot", augment->blind_spot == 0 || shape_is_spatial(input)},
    };
    for (size_t i = 0; i < COUNT_OF(needs); i++)
        if (!needs[i].suits)
            return refuse(checker, SECTION_AUGMENT, needs[i].key,
                          "needs an input with a height and a width");
    if (augment_makes_pairs(augment) && !pipeline->target_is_input)
        return refuse(checker, SECTION_AUGMENT, pairing, "needs `source = input` in [target]");
    if (augment_reduction(augment) > 1 && shape_equal(shape_before_shrinking(pipeline), input))
        return refuse(checker, SECTION_AUGMENT, pairing, "the pictures would be too large");
    if (augment->pixel_pairs + (augment->shrink > 1) + (augment->blind_spot > 0) > 1)
        return refuse(checker, SECTION_AUGMENT, pairing, "give this or `%s`, not both",
                      augment->blind_spot > 0 ? "blind_spot" : "shrink");
    if ((augment->blind_spot > 0 || augment->pixel_pairs) &&
        (augment->rotate > 0 || augment->zoom > 0 || augment->blur > 0))
        return refuse(checker, SECTION_AUGMENT, pairing,
                      "`rotate`, `zoom` and `blur` would spread a pixel's noise to its neighbours");
    if (augment->rotate90 && (input.height != input.width || target.height != target.width))
        return refuse(checker, SECTION_AUGMENT, "rotate90", "needs square images, not %s",
                      shape_format(input.height != input.width ? input : target).text);
    if (augment->shift >= input.height && augment->shift >= input.width)
        return refuse(checker, SECTION_AUGMENT, "shift", "%d would leave nothing of a %s input",
                      augment->shift, shape_format(input).text);
    return TD_OK;
}

static enum td_status check_layers(const struct checker *checker)
{
    const struct model_options *model = &checker->job->model;
    for (int i = 0; i < model->layer_count; i++) {
        const struct layer_options *layer = &model->layers[i];
        bool joins = layer_types[layer->type]->joins_inputs;
        if (joins == (layer->from_count > 1))
            continue;
        td_error_set(checker->err, "a layer of type `%s` takes %s", layer_type_names[layer->type],
                     joins ? "two or more inputs" : "one input; join them with `add` or `concat`");
        draft_blame(checker->draft, &checker->draft->layers[i], option_find(SECTION_LAYER, "from"),
                    checker->err);
        return TD_BAD_JOB;
    }
    return TD_OK;
}

/* `allowed` has a bit for each of the key's choices that suits the kind of target. */
static enum td_status check_suits_target(const struct checker *checker, enum section section,
                                         const char *key, unsigned chosen, unsigned allowed)
{
    if (allowed >> chosen & 1)
        return TD_OK;
    struct td_error *err = checker->err;
    td_error_set(err, "a target of kind `%s` needs", job_find(checker->job, "target.kind")->value);
    for (unsigned rest = allowed; rest; rest &= rest - 1)
        td_error_set(err, "%s%s `%s`", err->message, rest == allowed ? "" : " or",
                     option_find(section, key)->choices[__builtin_ctz(rest)]);
    return blame(checker, section, key);
}

static enum td_status check_loss(const struct checker *checker)
{
    const struct model_options *model = &checker->job->model;
    int classes = checker->job->pipeline.classes;
    TD_TRY(check_suits_target(checker, SECTION_TRAIN, "loss", model->loss,
                              target_of(&checker->job->pipeline)->losses));
    const struct class_weights *weights = &model->class_weights;
    if (model->loss == LOSS_DICE && (weights->count || weights->balanced))
        return refuse(checker, SECTION_TRAIN, "class_weights",
                      "`dice` weighs all classes alike; use `cross_entropy_dice`");
    if (weights->count && weights->count != classes)
        return refuse(checker, SECTION_TRAIN, "class_weights", "%d weight%s for %d classes",
                      weights->count, plural(weights->count), classes);
    bool any = weights->count == 0;
    for (int i = 0; i < weights->count; i++)
        any = any || weights->values[i] > 0;
    return any ? TD_OK : refuse(checker, SECTION_TRAIN, "class_weights", "all of them are 0");
}

static enum td_status check_schedule(const struct checker *checker)
{
    const struct job *job = checker->job;
    const struct schedule_options *schedule = &job->model.schedule;
    if (schedule->kind == SCHEDULE_EXPONENTIAL && !schedule->decay_steps)
        return refuse(checker, SECTION_TRAIN, "schedule", "`exponential` needs `decay_steps`");
    if (schedule->kind == SCHEDULE_COSINE && !schedule->decay_steps && job->max_steps < 0 &&
        !job->pipeline.num_epochs)
        return refuse(checker, SECTION_TRAIN, "schedule",
                      "`cosine` needs `decay_steps`, `max_steps` or `num_epochs`");
    return TD_OK;
}

static enum td_status check_evaluation(const struct checker *checker)
{
    const struct job *job = checker->job;
    const struct data_options *data = &job->pipeline.data;
    if (job->metric == METRIC_PSNR && job->pipeline.target.shape.rank < 2)
        return refuse(checker, SECTION_EVALUATE, "metric",
                      "`psnr` needs a target that is an image or a sound");
    if (job->metric == METRIC_AUROC && job->pipeline.classes != 2)
        return refuse(checker, SECTION_EVALUATE, "metric", "`auroc` needs a target of two classes");
    TD_TRY(check_suits_target(checker, SECTION_EVALUATE, "metric", job->metric,
                              1u << METRIC_LOSS | target_metrics(&job->pipeline)));
    bool held_out = data_has_split(data, SPLIT_VALIDATION) || data_has_split(data, SPLIT_TEST);
    if (job->promote_better && !held_out)
        return refuse(checker, SECTION_RUN, "promote",
                      "`better` needs validation or test data, to compare the models on");
    if (!job->patience && !job->use_best)
        return TD_OK;
    enum interval_unit unit = job->intervals[PERIODIC_EVALUATE].unit;
    if (unit != INTERVAL_STEPS && unit != INTERVAL_EPOCHS)
        return refuse(checker, SECTION_EVALUATE, job->patience ? "patience" : "use",
                      "needs `every` in steps or epochs, so that the run repeats");
    if (job->use_best && !data_has_split(data, SPLIT_VALIDATION))
        return refuse(checker, SECTION_EVALUATE, "use",
                      "`best` needs validation data: a model that is chosen on its test data "
                      "seems better than it is");
    if (!held_out)
        return refuse(checker, SECTION_EVALUATE, "patience",
                      "needs `validation`, `test` or `test_fraction` in [data]");
    return TD_OK;
}

enum td_status check_rules(const struct draft *draft, const struct job *job, struct td_error *err)
{
    /* A stored job, which has no folder, faces only the `always` groups: the code that runs its
     * model relies on those. A rule that refuses what a release accepted goes in another group. */
    static const struct {
        enum td_status (*check)(const struct checker *checker);
        bool always;
    } groups[] = {
        {check_data, false},     {check_input, true},       {check_target, true},
        {check_augment, false},  {check_layers, true},      {check_loss, true},
        {check_schedule, false}, {check_evaluation, false},
    };
    for (size_t i = 0; i < COUNT_OF(groups); i++)
        if (groups[i].always || draft->folder)
            TD_TRY(draft_go_on(draft, groups[i].check(&(struct checker){draft, job, err}), err));
    return TD_OK;
}
