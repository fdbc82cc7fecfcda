#include "trainctl/verdicts.h"

#include <stdlib.h>
#include <string.h>

#include "pipeline/levels.h"
#include "trainctl/cells.h"

static const char *keep_text(struct verdicts *verdicts)
{
    verdicts->arena.failed |= verdicts->text.failed;
    const char *text = arena_strdup(&verdicts->arena, buffer_text(&verdicts->text));
    buffer_clear(&verdicts->text);
    return text;
}

static void add_class(struct verdicts *verdicts, int class)
{
    buffer_printf(&verdicts->text, "%s%s", verdicts->text.size ? ";" : "",
                  class_name(&verdicts->examples->chosen->trained->classes, class, (char[16]){0}));
}

static const char *class_text(struct verdicts *verdicts, int class)
{
    add_class(verdicts, class);
    return keep_text(verdicts);
}

static const char *labels_text(struct verdicts *verdicts, const float *probabilities)
{
    for (int i = 0; i < verdicts->examples->options.classes; i++)
        if (probabilities[i] > 0.5F)
            add_class(verdicts, i);
    return keep_text(verdicts);
}

/* With the target's scaling undone. `scratch` has room for them. */
static const char *numbers_text(struct verdicts *verdicts, const struct batch *batch,
                                const float *values, float *scratch)
{
    const struct pipeline_options *options = &verdicts->examples->options;
    struct scaling scaling;
    levels_scaling(&scaling, &options->target, tensor_type(&options->target),
                   batch->levels ? levels_of_target(options, *batch->levels) : LEVELS_UNCHANGED);
    scaling.type = SAMPLE_FLOAT32;
    size_t count = shape_size(batch->target_shape);
    scaling_undo(&scaling, values, count, scratch);
    for (size_t i = 0; i < count; i++)
        buffer_printf(&verdicts->text, "%s%.7g", i ? ";" : "", scratch[i]);
    return keep_text(verdicts);
}

static enum td_status describe(struct verdicts *verdicts, const struct scored_example *example,
                               struct verdict *out, struct td_error *err)
{
    const struct target *target = example->own->target;
    const struct batch *batch = &example->batch;
    size_t count = shape_size(example->output_shape);
    buffer_clear(&verdicts->scratch);
    float *values = buffer_extend(&verdicts->scratch, count * sizeof *values);
    if (!values)
        return td_no_memory(err);
    if (!target->answer) {
        out->target = numbers_text(verdicts, batch, batch->targets, values);
        out->answer = numbers_text(verdicts, batch, example->outputs, values);
        return TD_OK;
    }
    memcpy(values, example->outputs, count * sizeof *values);
    struct answer answer = target->answer(values, count);
    out->probability = isnan(values[verdicts->class]) ? 0 : values[verdicts->class];
    if (target->exclusive) {
        out->target = class_text(verdicts, *batch->labels);
        out->answer = class_text(verdicts, answer.class);
        out->has_class = *batch->labels == verdicts->class;
    } else {
        out->target = labels_text(verdicts, batch->targets);
        out->answer = labels_text(verdicts, values);
        out->has_class = batch->targets[verdicts->class] == 1;
    }
    return TD_OK;
}

enum td_status verdicts_add(void *context, const struct example_name *name,
                            const struct scored_example *example, struct td_error *err)
{
    struct verdicts *verdicts = context;
    struct verdict verdict = {*name, "", "", .loss = example->own->figures[METRIC_LOSS]};
    if (!shape_is_spatial(example->output_shape))
        TD_TRY(describe(verdicts, example, &verdict, err));
    buffer_append(&verdicts->rows, &verdict, sizeof verdict);
    return verdicts->arena.failed ? td_no_memory(err) : buffer_status(&verdicts->rows, err);
}

void verdicts_free(struct verdicts *verdicts)
{
    buffer_free(&verdicts->rows);
    buffer_free(&verdicts->scratch);
    buffer_free(&verdicts->text);
    arena_free(&verdicts->arena);
}

static void sort_by(struct verdicts *verdicts, int (*compare)(const void *, const void *))
{
    if (verdicts->rows.data)
        qsort(verdicts->rows.data, verdicts_count(verdicts), sizeof(struct verdict), compare);
}

static int by_order(const void *left, const void *right)
{
    const struct verdict *a = left, *b = right;
    return (a->name.order > b->name.order) - (a->name.order < b->name.order);
}

void verdicts_sort(struct verdicts *verdicts)
{
    sort_by(verdicts, by_order);
}

void verdicts_to_csv(const struct verdicts *verdicts, struct buffer *out)
{
    buffer_printf(out, "name,target,answer,loss\n");
    for (size_t i = 0; i < verdicts_count(verdicts); i++) {
        const struct verdict *verdict = verdicts_at(verdicts, i);
        cell_append(out, CELL_PATH, example_name_format(&verdict->name).text);
        buffer_printf(out, ",");
        cell_append(out, CELL_TEXT, verdict->target);
        buffer_printf(out, ",");
        cell_append(out, CELL_TEXT, verdict->answer);
        if (isnan(verdict->loss)) /* as of a mask whose pixels are all ignored */
            buffer_printf(out, ",\n");
        else
            buffer_printf(out, ",%.7g\n", verdict->loss);
    }
}

static int by_falling_probability(const void *left, const void *right)
{
    const struct verdict *a = left, *b = right;
    return (a->probability < b->probability) - (a->probability > b->probability);
}

bool verdicts_reach_recall(struct verdicts *verdicts, double recall, struct operating_point *out)
{
    sort_by(verdicts, by_falling_probability);
    size_t count = verdicts_count(verdicts);
    double wanted = 0, found = 0;
    for (size_t i = 0; i < count; i++)
        wanted += verdicts_at(verdicts, i)->has_class;
    for (size_t i = 0; i < count && wanted > 0; i++) {
        const struct verdict *verdict = verdicts_at(verdicts, i);
        found += verdict->has_class;
        bool tied = i + 1 < count && verdict[1].probability == verdict->probability;
        *out =
            (struct operating_point){verdict->probability, found / (double)(i + 1), found / wanted};
        if (!tied && out->recall >= recall)
            return true;
    }
    return false;
}
