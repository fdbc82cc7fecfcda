/* One of `classes` for each example. */
#include <math.h>
#include <stdlib.h>

#include "pipeline/label.h"
#include "pipeline/target/target.h"

/* What is kept of each example where there are two classes. The margin of class 1 ranks examples as
 * its probability does, but does not round to a tie near 0 and 1. */
struct ranked {
    float margin;
    int32_t label;
};

/* The class with the highest score, the first of a tie, and the log of the sum of exponentials. */
static int most_likely_class(const float *logits, int classes, double *log_sum)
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

static void score(struct scores *scores, const struct batch *batch, const float *logits)
{
    int classes = scores->options->classes;
    for (int i = 0; i < batch->size; i++, logits += classes) {
        double log_sum;
        int label = batch->labels[i], predicted = most_likely_class(logits, classes, &log_sum);
        scores_add_loss(scores, log_sum - logits[label], 1);
        scores_add_verdict(scores, label, predicted);
        if (classes == 2) {
            float margin = logits[1] - logits[0];
            struct ranked kept = {isnan(margin) ? 0 : margin, label};
            buffer_append(&scores->kept, &kept, sizeof kept);
        }
    }
}

static int by_margin(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return (a->margin > b->margin) - (a->margin < b->margin);
}

/* The share of the pairs of one example from each class that are in the right order. A tie counts
 * half. NaN unless both classes occur. */
static double area_under_roc(struct ranked *all, size_t size)
{
    qsort(all, size, sizeof *all, by_margin);
    double ordered = 0, below[2] = {0};
    for (size_t i = 0; i < size;) {
        double tied[2] = {0};
        for (float margin = all[i].margin; i < size && all[i].margin == margin; i++)
            tied[all[i].label]++;
        ordered += tied[1] * (below[0] + tied[0] / 2);
        below[0] += tied[0];
        below[1] += tied[1];
    }
    return ordered / (below[0] * below[1]);
}

static void conclude(const struct scores *scores, struct evaluation *out)
{
    double correct = 0, recalls = 0, present = 0;
    for (int i = 0; i < scores->options->classes; i++) {
        const struct class_tally *tally = &scores->tallies[i];
        correct += tally->correct;
        present += tally->examples > 0;
        recalls += tally->examples > 0 ? tally->correct / tally->examples : 0;
    }
    out->figures[METRIC_ACCURACY] = correct / scores->sums->examples;
    out->figures[METRIC_BALANCED_ACCURACY] = recalls / present;
    if (scores->kept.size > 0 && !scores->kept.failed)
        out->figures[METRIC_AUROC] = area_under_roc((struct ranked *)scores->kept.data,
                                                    scores->kept.size / sizeof(struct ranked));
}

static struct answer answer(float *logits, size_t classes)
{
    double log_sum;
    int class = most_likely_class(logits, (int)classes, &log_sum);
    struct answer out = {class, exp(logits[class] - log_sum), 0};
    for (size_t i = 0; i < classes; i++)
        logits[i] = expf((float)(logits[i] - log_sum));
    return out;
}

const struct target target_class = {
    .losses = 1u << LOSS_SOFTMAX_CROSS_ENTROPY,
    .metrics = 1u << METRIC_ACCURACY | 1u << METRIC_BALANCED_ACCURACY | 1u << METRIC_AUROC,
    .discrete = true,
    .exclusive = true,
    .unit = "examples",
    .parse_label = label_parse,
    .score = score,
    .conclude = conclude,
    .answer = answer,
};
