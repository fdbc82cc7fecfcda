/* Any number of `classes` for each example: a 0 or a 1 for each class. */
#include <math.h>
#include <stdlib.h>

#include "pipeline/target/target.h"

/* What is kept of each output, since a ranking is no sum. */
struct ranked {
    int32_t class;
    float logit, truth;
};

static enum td_status decode(const struct pipeline_options *options, struct byte_span picture,
                             uint64_t page, struct samples *labels, struct target_style *style,
                             struct td_error *err)
{
    (void)page;
    (void)style;
    if (picture.data)
        return td_fail(err, TD_BAD_DATA, "expected a 0 or a 1 for each class, found a picture");
    size_t size = shape_size(labels->shape);
    float *values = malloc(size * sizeof *values);
    if (!values)
        return td_no_memory(err);
    for (size_t i = 0; i < size; i++)
        values[i] = (float)sample_get(labels, i);
    free(labels->data);
    *labels = (struct samples){SAMPLE_FLOAT32, labels->shape, values};
    for (size_t i = 0; i < size; i++)
        if (values[i] != 0 && values[i] != 1)
            return td_fail(err, TD_BAD_DATA,
                           "expected a 0 or a 1 for each of %d classes, found %g for class %zu",
                           options->classes, values[i], i);
    return TD_OK;
}

static void count(const struct samples *labels, int classes, int64_t *class_counts)
{
    for (int i = 0; i < classes; i++)
        class_counts[i] += ((const float *)labels->data)[i] == 1;
}

static void score(struct scores *scores, const struct batch *batch, const float *logits)
{
    int classes = scores->options->classes;
    const float *truth = batch->targets;
    for (int example = 0; example < batch->size; example++) {
        double loss = 0;
        for (int i = 0; i < classes; i++, logits++, truth++) {
            loss += fmaxf(*logits, 0) - *logits * *truth + log1pf(expf(-fabsf(*logits)));
            scores->tallies[i].examples += *truth;
            scores->tallies[i].predicted += *logits > 0;
            scores->tallies[i].correct += *logits > 0 ? *truth : 0;
            struct ranked kept = {i, isnan(*logits) ? -INFINITY : *logits, *truth};
            buffer_append(&scores->kept, &kept, sizeof kept);
        }
        scores_add_loss(scores, loss, classes);
    }
}

static int by_class_and_falling_logit(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->class != b->class ? a->class - b->class
                                : (a->logit < b->logit) - (a->logit > b->logit);
}

/* The precision at each distinct threshold, weighed by the recall that it adds. */
static double average_precision(const struct ranked *ranking, size_t size)
{
    double sum = 0, found = 0, before = 0;
    for (size_t i = 0; i < size; i++) {
        found += ranking[i].truth;
        if (i + 1 < size && ranking[i + 1].logit == ranking[i].logit)
            continue;
        sum += (found - before) * found / (double)(i + 1);
        before = found;
    }
    return sum / found;
}

static void conclude(const struct scores *scores, struct evaluation *out)
{
    struct ranked *all = (struct ranked *)scores->kept.data;
    size_t size = scores->kept.size / sizeof *all / (size_t)out->classes;
    if (size == 0 || scores->kept.failed)
        return;
    qsort(all, size * (size_t)out->classes, sizeof *all, by_class_and_falling_logit);
    double sum = 0, present = 0;
    for (int i = 0; i < out->classes; i++) {
        double own = scores->tallies[i].figure = average_precision(all + (size_t)i * size, size);
        sum += isnan(own) ? 0 : own;
        present += !isnan(own);
    }
    out->figures[METRIC_MEAN_AVERAGE_PRECISION] = sum / present;
}

static double average_precision_of(const struct class_tally *tally)
{
    return tally->figure;
}

static struct answer answer(float *logits, size_t classes)
{
    for (size_t i = 0; i < classes; i++)
        logits[i] = 1 / (1 + expf(-logits[i]));
    return (struct answer){.class = -1, .count = classes};
}

static struct shape default_shape(const struct pipeline_options *options)
{
    return shape_of_vector(options->classes);
}

const struct target target_labels = {
    .losses = 1u << LOSS_SIGMOID_CROSS_ENTROPY,
    .metrics = 1u << METRIC_MEAN_AVERAGE_PRECISION,
    .discrete = true,
    .unit = "examples",
    .columns = {{"average_precision", "average precision", average_precision_of}},
    .default_shape = default_shape,
    .decode = decode,
    .decoded_type = SAMPLE_FLOAT32,
    .count = count,
    .score = score,
    .conclude = conclude,
    .answer = answer,
};
