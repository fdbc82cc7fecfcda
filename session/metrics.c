#include "session/metrics.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"

struct metrics {
    struct scores scores;
    size_t count;
    double sums[]; /* those of `scores`: its sums, then the tallies, then the confusion matrix */
};

struct metrics *metrics_create(const struct pipeline_options *options, enum loss loss)
{
    size_t classes = (size_t)options->classes, own = sizeof(struct score_sums) / sizeof(double);
    size_t tallies = classes * sizeof(struct class_tally) / sizeof(double);
    size_t confusion = classes <= MAX_CONFUSION_CLASSES ? classes * classes : 0;
    size_t count = own + tallies + confusion;
    struct metrics *metrics = calloc(1, sizeof *metrics + count * sizeof(double));
    if (!metrics)
        return NULL;
    double *sums = metrics->sums;
    metrics->count = count;
    metrics->scores =
        (struct scores){options, loss, (struct class_tally *)(sums + own),
                        confusion ? sums + own + tallies : NULL, (struct score_sums *)sums};
    return metrics;
}

void metrics_reset(struct metrics *metrics)
{
    memset(metrics->sums, 0, metrics->count * sizeof(double));
}

void metrics_add(struct metrics *metrics, const struct batch *batch, const float *outputs)
{
    metrics->scores.sums->examples += batch->size;
    target_of(metrics->scores.options)->score(&metrics->scores, batch, outputs);
}

struct evaluation metrics_finish(struct metrics *metrics, struct collective *ranks)
{
    collective_sum(ranks, metrics->sums, metrics->count);
    const struct scores *scores = &metrics->scores;
    struct evaluation out = {.examples = (int64_t)scores->sums->examples,
                             .classes = scores->options->classes,
                             .tallies = scores->tallies,
                             .confusion = scores->confusion};
    for (enum metric i = 0; i < METRIC_COUNT; i++)
        out.figures[i] = i == METRIC_LOSS ? scores->sums->loss / scores->sums->loss_terms : NAN;
    target_of(scores->options)->conclude(scores, &out);
    double examples = scores->sums->examples, mean = scores->sums->example_losses / examples;
    out.loss_error =
        sqrt(fmax(0, scores->sums->example_squares / examples - mean * mean) / (examples - 1));
    for (enum metric i = METRIC_COUNT - 1; i > METRIC_LOSS; i--)
        out.main = isnan(out.figures[i]) ? out.main : i;
    return out;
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
    json_t *precision = json_array(), *recall = json_array();
    for (int i = 0; i < evaluation->classes; i++) {
        const struct class_tally *tally = &evaluation->tallies[i];
        precision = json_appended(precision, json_finite(tally->correct / tally->predicted));
        recall = json_appended(recall, json_finite(tally->correct / tally->examples));
    }
    json = json_with(json, "classes", class_names_to_json(classes, evaluation->classes));
    json = json_with(json, "precision", precision);
    json = json_with(json, "recall", recall);
    return json_with(json, "confusion_matrix", confusion_to_json(evaluation));
}

json_t *evaluation_to_json(const struct evaluation *evaluation, const struct class_names *classes)
{
    json_t *json = json_with(json_object(), "examples", json_integer(evaluation->examples));
    json = json_with(json, "skipped_records", json_integer(evaluation->skipped_records));
    for (enum metric i = 0; i < METRIC_COUNT; i++)
        if (i == METRIC_LOSS || !isnan(evaluation->figures[i]))
            json = json_with(json, metric_names[i], json_finite(evaluation->figures[i]));
    return evaluation->classes ? with_classes(json, evaluation, classes) : json;
}
