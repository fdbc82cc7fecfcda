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
    size_t confusion =
        target_of(options)->exclusive && classes <= MAX_CONFUSION_CLASSES ? classes * classes : 0;
    size_t count = own + tallies + confusion;
    struct metrics *metrics = calloc(1, sizeof *metrics + count * sizeof(double));
    if (!metrics)
        return NULL;
    double *sums = metrics->sums;
    metrics->count = count;
    metrics->scores =
        (struct scores){options, loss, (struct class_tally *)(sums + own),
                        confusion ? sums + own + tallies : NULL, .sums = (struct score_sums *)sums};
    return metrics;
}

void metrics_destroy(struct metrics *metrics)
{
    if (metrics)
        buffer_free(&metrics->scores.kept);
    free(metrics);
}

void metrics_omit_loss(struct metrics *metrics)
{
    metrics->scores.without_loss = true;
}

void metrics_reset(struct metrics *metrics)
{
    buffer_free(&metrics->scores.kept);
    memset(metrics->sums, 0, metrics->count * sizeof(double));
}

void metrics_add(struct metrics *metrics, const struct batch *batch, const float *outputs)
{
    metrics->scores.sums->examples += batch->size;
    target_of(metrics->scores.options)->score(&metrics->scores, batch, outputs);
}

void metrics_merge(struct metrics *metrics, const struct metrics *other)
{
    for (size_t i = 0; i < metrics->count; i++)
        metrics->sums[i] += other->sums[i];
    const struct buffer *kept = &other->scores.kept;
    if (kept->size > 0)
        buffer_append(&metrics->scores.kept, kept->data, kept->size);
    metrics->scores.kept.failed |= kept->failed;
}

enum td_status metrics_gather(struct metrics *metrics, struct collective *ranks,
                              struct td_error *err)
{
    struct buffer *kept = &metrics->scores.kept;
    size_t own = kept->size;
    for (int rank = 0; ranks && rank < ranks->size; rank++) {
        size_t size = own;
        ranks->broadcast(ranks, rank, &size, sizeof size, false);
        void *part = rank == ranks->rank ? kept->data : buffer_extend(kept, size);
        TD_TRY(collective_agree(ranks, buffer_status(kept, err), err));
        if (size > 0)
            ranks->broadcast(ranks, rank, part, size, false);
    }
    return buffer_status(kept, err);
}

struct evaluation metrics_finish(struct metrics *metrics, struct collective *ranks)
{
    collective_sum(ranks, metrics->sums, metrics->count);
    const struct scores *scores = &metrics->scores;
    struct evaluation out = {.target = target_of(scores->options),
                             .examples = (int64_t)scores->sums->examples,
                             .classes = scores->options->classes,
                             .tallies = scores->tallies,
                             .confusion = scores->confusion};
    for (enum metric i = 0; i < METRIC_COUNT; i++)
        out.figures[i] = i == METRIC_LOSS ? scores->sums->loss / scores->sums->loss_terms : NAN;
    target_of(scores->options)->conclude(scores, &out);
    double examples = scores->sums->examples, mean = scores->sums->example_losses / examples;
    out.example_loss = mean;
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

static double precision_of(const struct class_tally *tally)
{
    return tally->correct / tally->predicted;
}

static double recall_of(const struct class_tally *tally)
{
    return tally->correct / tally->examples;
}

const struct class_column *evaluation_column(const struct evaluation *evaluation, size_t index)
{
    static const struct class_column common[] = {{"precision", "precision", precision_of},
                                                 {"recall", "recall", recall_of}};
    if (index < COUNT_OF(common))
        return &common[index];
    index -= COUNT_OF(common);
    const struct target *target = evaluation->target;
    return index < COUNT_OF(target->columns) && target->columns[index].of ? &target->columns[index]
                                                                          : NULL;
}

static json_t *with_classes(json_t *json, const struct evaluation *evaluation,
                            const struct class_names *classes)
{
    json = json_with(json, "classes", class_names_to_json(classes, evaluation->classes));
    const struct class_column *column;
    for (size_t k = 0; (column = evaluation_column(evaluation, k)); k++) {
        json_t *list = json_array();
        for (int i = 0; i < evaluation->classes; i++)
            list = json_appended(list, json_finite(column->of(&evaluation->tallies[i])));
        json = json_with(json, column->member, list);
    }
    return json_with(json, "confusion_matrix", confusion_to_json(evaluation));
}

json_t *evaluation_to_json(const struct evaluation *evaluation, const struct class_names *classes)
{
    json_t *json = json_with(json_object(), "examples", json_integer(evaluation->examples));
    json = json_with(json, "skipped_records", json_integer(evaluation->skipped_records));
    for (enum metric i = 0; i < METRIC_COUNT; i++)
        if (i == METRIC_LOSS || !isnan(evaluation->figures[i]))
            json = json_with(json, metric_member(i), json_finite(evaluation->figures[i]));
    struct psnr_scale scale = evaluation->psnr;
    if (scale.peak > 0)
        json = json_with(json, "peak", json_finite(scale.peak));
    if (scale.baseline) {
        json = json_with(json, "baseline", json_string(scale.baseline));
        json = json_with(json, "baseline_psnr", json_finite(scale.baseline_psnr));
    }
    return evaluation->classes ? with_classes(json, evaluation, classes) : json;
}
