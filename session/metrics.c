#include "session/metrics.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "pipeline/scaling.h"

/* A perfect image counts as 100 dB, so that it cannot make the mean infinite. */
#define LEAST_SQUARED_ERROR 1e-10

enum { SUM_EXAMPLES, SUM_LOSS, SUM_LOSS_TERMS, SUM_PSNR, SUM_COUNT };

struct metrics {
    const struct pipeline_options *options;
    enum loss loss;
    struct class_tally *tallies;
    double *confusion;
    size_t count;
    double sums[]; /* SUM_COUNT, then the tallies, then the confusion matrix */
};

struct metrics *metrics_create(const struct pipeline_options *options, enum loss loss)
{
    size_t classes = (size_t)options->classes;
    size_t tallies = classes * sizeof(struct class_tally) / sizeof(double);
    size_t confusion = classes <= MAX_CONFUSION_CLASSES ? classes * classes : 0;
    size_t count = SUM_COUNT + tallies + confusion;
    struct metrics *metrics = calloc(1, sizeof *metrics + count * sizeof(double));
    if (metrics)
        *metrics = (struct metrics){
            .options = options,
            .loss = loss,
            .tallies = (struct class_tally *)(metrics->sums + SUM_COUNT),
            .confusion = confusion ? metrics->sums + SUM_COUNT + tallies : NULL,
            .count = count,
        };
    return metrics;
}

void metrics_reset(struct metrics *metrics)
{
    memset(metrics->sums, 0, metrics->count * sizeof(double));
}

int most_likely_class(const float *logits, int classes, double *log_sum)
{
    int best = 0;
    for (int i = 1; i < classes; i++)
        if (logits[i] > logits[best])
            best = i;
    double sum = 0;
    for (int i = 0; i < classes; i++)
        sum += expf(logits[i] - logits[best]);
    *log_sum = logits[best] + log(sum);
    return best;
}

static void add_classes(struct metrics *metrics, const struct batch *batch, const float *logits)
{
    int classes = metrics->options->classes;
    for (int i = 0; i < batch->size; i++, logits += classes) {
        double log_sum;
        int label = batch->labels[i], predicted = most_likely_class(logits, classes, &log_sum);
        metrics->sums[SUM_LOSS] += log_sum - logits[label];
        metrics->tallies[label].examples++;
        metrics->tallies[label].correct += predicted == label;
        metrics->tallies[predicted].predicted++;
        if (metrics->confusion)
            metrics->confusion[label * classes + predicted]++;
    }
    metrics->sums[SUM_LOSS_TERMS] += batch->size;
}

/* A sound's samples lie in [-1, 1], unless `full_scale` maps them onto the job's range. */
static struct value_range channel_range(const struct tensor_options *target, int channel)
{
    if (!target->sample_rate || target->full_scale)
        return scaling_range(target, channel);
    struct tensor_options sound = *target;
    sound.range = (struct value_range){-1, 1};
    return scaling_range(&sound, channel);
}

/* In widths of the range. */
static double squared_error(const struct tensor_options *target, const float *targets,
                            const float *outputs, struct shape shape)
{
    size_t size = shape_size(shape);
    double total = 0;
    for (int channel = 0; channel < shape.channels; channel++) {
        struct value_range range = channel_range(target, channel);
        double sum = 0;
        for (size_t i = (size_t)channel; i < size; i += (size_t)shape.channels) {
            double value = outputs[i];
            value = value < range.low ? range.low : value > range.high ? range.high : value;
            sum += (value - targets[i]) * (value - targets[i]);
        }
        total += sum / ((range.high - range.low) * (range.high - range.low));
    }
    return total / (double)size;
}

static double psnr_of(const struct tensor_options *target, const float *targets,
                      const float *outputs, struct shape shape)
{
    if (target->shape.rank < 2)
        return NAN;
    double error = squared_error(target, targets, outputs, shape);
    return -10 * log10(error < LEAST_SQUARED_ERROR ? LEAST_SQUARED_ERROR : error);
}

double psnr_sum(const struct tensor_options *target, const struct batch *batch,
                const float *outputs)
{
    if (!batch->targets)
        return NAN;
    size_t size = shape_size(batch->target_shape);
    double sum = 0;
    for (size_t at = 0; at < (size_t)batch->size * size; at += size)
        sum += psnr_of(target, batch->targets + at, outputs + at, batch->target_shape);
    return sum;
}

/* Example by example, so that the sums do not depend on the size of the batches. */
static void add_values(struct metrics *metrics, const struct batch *batch, const float *outputs)
{
    size_t size = shape_size(batch->target_shape);
    const float *targets = batch->targets;
    for (int example = 0; example < batch->size; example++, targets += size, outputs += size) {
        double sum = 0;
        for (size_t i = 0; i < size; i++) {
            double error = (double)outputs[i] - targets[i];
            sum += metrics->loss == LOSS_L1 ? fabs(error) : error * error;
        }
        metrics->sums[SUM_LOSS] += sum;
        metrics->sums[SUM_LOSS_TERMS] += (double)size;
        metrics->sums[SUM_PSNR] +=
            psnr_of(&metrics->options->target, targets, outputs, batch->target_shape);
    }
}

void metrics_add(struct metrics *metrics, const struct batch *batch, const float *outputs)
{
    metrics->sums[SUM_EXAMPLES] += batch->size;
    if (metrics->options->classes)
        add_classes(metrics, batch, outputs);
    else
        add_values(metrics, batch, outputs);
}

struct evaluation metrics_finish(struct metrics *metrics, struct collective *ranks)
{
    collective_sum(ranks, metrics->sums, metrics->count);
    int classes = metrics->options->classes;
    double correct = 0, recalls = 0, present = 0, examples = metrics->sums[SUM_EXAMPLES];
    for (const struct class_tally *t = metrics->tallies; t < metrics->tallies + classes; t++) {
        correct += t->correct;
        present += t->examples > 0;
        recalls += t->examples > 0 ? t->correct / t->examples : 0;
    }
    return (struct evaluation){
        .examples = (int64_t)examples,
        .loss = metrics->sums[SUM_LOSS] / metrics->sums[SUM_LOSS_TERMS],
        .accuracy = classes ? correct / examples : NAN,
        .balanced_accuracy = classes ? recalls / present : NAN,
        .psnr = classes ? NAN : metrics->sums[SUM_PSNR] / examples,
        .classes = classes,
        .tallies = metrics->tallies,
        .confusion = metrics->confusion,
    };
}

static json_t *confusion_to_json(const struct evaluation *evaluation)
{
    if (!evaluation->confusion)
        return json_null();
    const double *cell = evaluation->confusion;
    json_t *matrix = json_array();
    for (int label = 0; label < evaluation->classes; label++) {
        json_t *row = json_array();
        for (int predicted = 0; predicted < evaluation->classes; predicted++)
            row = json_appended(row, json_integer((json_int_t)*cell++));
        matrix = json_appended(matrix, row);
    }
    return matrix;
}

static json_t *with_classes(json_t *json, const struct evaluation *evaluation,
                            const struct class_names *classes)
{
    json_t *names = json_array(), *precision = json_array(), *recall = json_array();
    for (int i = 0; i < evaluation->classes; i++) {
        const struct class_tally *tally = &evaluation->tallies[i];
        names = json_appended(names, i < classes->count ? json_text(classes->names[i])
                                                        : json_sprintf("%d", i));
        precision = json_appended(precision, json_finite(tally->correct / tally->predicted));
        recall = json_appended(recall, json_finite(tally->correct / tally->examples));
    }
    json = json_with(json, "accuracy", json_finite(evaluation->accuracy));
    json = json_with(json, "balanced_accuracy", json_finite(evaluation->balanced_accuracy));
    json = json_with(json, "classes", names);
    json = json_with(json, "precision", precision);
    json = json_with(json, "recall", recall);
    return json_with(json, "confusion_matrix", confusion_to_json(evaluation));
}

json_t *evaluation_to_json(const struct evaluation *evaluation, const struct class_names *classes)
{
    json_t *json = json_with(json_object(), "examples", json_integer(evaluation->examples));
    json = json_with(json, "skipped_records", json_integer(evaluation->skipped_records));
    json = json_with(json, "loss", json_finite(evaluation->loss));
    if (evaluation->classes)
        return with_classes(json, evaluation, classes);
    return isnan(evaluation->psnr) ? json : json_with(json, "psnr", json_finite(evaluation->psnr));
}
