#include "trainctl/report/verdict.h"

#include <inttypes.h>
#include <string.h>

#include "session/shortfall.h"
#include "trainctl/report/page.h"

enum { MAX_MATRIX_CLASSES = 50 };

const char *verdict_title(enum metric metric)
{
    static const char *const titles[METRIC_COUNT] = {
        [METRIC_LOSS] = "Loss",
        [METRIC_ACCURACY] = "Accuracy",
        [METRIC_BALANCED_ACCURACY] = "Balanced accuracy",
        [METRIC_MEAN_IOU] = "Mean IoU",
        [METRIC_MEAN_AVERAGE_PRECISION] = "Mean average precision",
    };
    return titles[metric] ? titles[metric] : metric_styles[metric].title;
}

enum metric verdict_metric(const struct trained *trained, const struct evaluation *result)
{
    enum metric metric = trained->job->metric;
    return metric == METRIC_LOSS || isnan(result->figures[metric]) ? result->main : metric;
}

double verdict_baseline(const struct evaluation *result, enum metric metric)
{
    double total = 0, most = 0, present = 0;
    for (int i = 0; i < result->classes; i++) {
        total += result->tallies[i].examples;
        most = fmax(most, result->tallies[i].examples);
        present += result->tallies[i].examples > 0;
    }
    switch (metric) {
    case METRIC_LOSS:
        return !result->classes && !result->psnr.baseline && result->constant_loss > 0
                   ? result->constant_loss
                   : NAN;
    case METRIC_ACCURACY:
        return most / total;
    case METRIC_BALANCED_ACCURACY:
        return 1 / present;
    case METRIC_AUROC:
        return 0.5;
    case METRIC_PSNR:
        return result->psnr.baseline ? result->psnr.baseline_psnr : NAN;
    case METRIC_MEAN_IOU:
        return most / total / present;
    case METRIC_DICE:
        return 2 * most / (most + total) / present;
    case METRIC_MEAN_AVERAGE_PRECISION:
        return total / (double)result->examples / present;
    default:
        return NAN;
    }
}

static const char *baseline_name(const struct evaluation *result, enum metric metric)
{
    if (metric == METRIC_PSNR)
        return result->psnr.baseline && !strcmp(result->psnr.baseline, "bicubic")
                   ? "bicubic enlargement"
                   : "the unchanged input";
    return result->target->exclusive ? "always answering the commonest class" : "a constant answer";
}

static int decimals_of(enum metric metric)
{
    return metric == METRIC_LOSS ? 4 : metric_styles[metric].decimals;
}

static const char *unit_of(enum metric metric)
{
    return metric == METRIC_LOSS ? "" : metric_styles[metric].unit;
}

/* Wilson's interval. */
static void write_interval(struct buffer *page, double accuracy, double count)
{
    const double z = 1.96, weight = z * z / count;
    double middle = (accuracy + weight / 2) / (1 + weight);
    double reach = sqrt(weight * accuracy * (1 - accuracy) + weight * weight / 4) / (1 + weight);
    buffer_printf(page,
                  "<p>With this many examples, the accuracy on more of their kind lies between "
                  "%.3f and %.3f, with 95%% confidence, if they are independent of each other.</p>",
                  fmax(0, middle - reach), middle + reach);
}

void verdict_write(struct buffer *page, const struct trained *trained,
                   const struct evaluation *result, const char *data)
{
    enum metric metric = verdict_metric(trained, result);
    double figure = result->figures[metric], baseline = verdict_baseline(result, metric);
    bool better = metric == METRIC_LOSS ? figure < baseline : figure > baseline;
    buffer_printf(page,
                  "<p id=verdict class=%s>%s is <b>%.*f%s</b> on %" PRId64 " example%s of %s.",
                  better || isnan(baseline) ? "verdict" : "warning", verdict_title(metric),
                  decimals_of(metric), figure, unit_of(metric), result->examples,
                  plural(result->examples), data);
    if (!isnan(baseline))
        buffer_printf(page, " That is %s than %s, which gets %.*f%s.",
                      better ? "better" : "<b>no better</b>", baseline_name(result, metric),
                      decimals_of(metric), baseline, unit_of(metric));
    page_add(page, "</p>\n");
    struct td_error shortfall;
    if (better &&
        shortfall_of_learning(trained->job, &trained->classes, result, "these", &shortfall))
        page_add(page, "<p class=warning>So small a lead could be chance.</p>");
    if (result->skipped_records > 0)
        buffer_printf(page, "<p class=warning>Bad records that were left out: %" PRId64 ".</p>",
                      result->skipped_records);

    page_add(page, "<table><tr><th><th class=n>This model<th class=n>Trivial baseline");
    for (enum metric i = 0; i < METRIC_COUNT; i++) {
        if (isnan(result->figures[i]))
            continue;
        buffer_printf(page, "<tr><th>%s", verdict_title(i));
        page_number(page, result->figures[i], decimals_of(i), unit_of(i));
        page_number(page, verdict_baseline(result, i), decimals_of(i), unit_of(i));
    }
    page_add(page, "</table>\n");
    if (!isnan(result->figures[METRIC_ACCURACY]))
        write_interval(page, result->figures[METRIC_ACCURACY], (double)result->examples);
}

static void write_matrix(struct buffer *page, const struct class_names *classes,
                         const struct evaluation *result)
{
    buffer_printf(page,
                  "<h2>Confusion matrix</h2><p>Each row counts the %s with one label, by what "
                  "the model answered.</p><div class=scroll><table id=confusion><tr><th>",
                  result->target->unit);
    for (int i = 0; i < result->classes; i++)
        page_wrap(page, "<th class=n>", CLASS_TEXT(classes, i), "");
    const double *cell = result->confusion;
    for (int label = 0; label < result->classes; label++) {
        page_wrap(page, "\n<tr><th>", CLASS_TEXT(classes, label), "");
        for (int answer = 0; answer < result->classes; answer++, cell++)
            buffer_printf(page, "<td class=n style='background:rgba(%s,%.2f)'>%.0f",
                          answer == label ? "0,114,178" : "213,94,0",
                          0.55 * sqrt(*cell / fmax(1, result->tallies[label].examples)), *cell);
    }
    page_add(page, "</table></div>\n");
}

void verdict_write_classes(struct buffer *page, const struct class_names *classes,
                           const struct evaluation *result)
{
    if (!result->classes)
        return;
    buffer_printf(page,
                  "<h2>Classes</h2><p>Recall is the share of a class that the model finds. "
                  "Precision is how often it is right when it answers that class.</p>"
                  "<div class=scroll><table><tr><th>class<th class=n>%s",
                  result->target->unit);
    const struct class_column *column;
    for (size_t k = 0; (column = evaluation_column(result, k)); k++)
        page_wrap(page, "<th class=n>", column->title, "");
    for (int i = 0; i < result->classes; i++) {
        page_wrap(page, "\n<tr><th>", CLASS_TEXT(classes, i), "");
        page_number(page, result->tallies[i].examples, 0, "");
        for (size_t k = 0; (column = evaluation_column(result, k)); k++)
            page_number(page, column->of(&result->tallies[i]), 3, "");
    }
    page_add(page, "</table></div>\n");
    if (result->confusion && result->classes <= MAX_MATRIX_CLASSES)
        write_matrix(page, classes, result);
}
