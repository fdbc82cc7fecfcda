/* One of `classes` for each example. */
#include <math.h>

#include "pipeline/label.h"
#include "pipeline/target/target.h"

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
    }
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
    .metrics = 1u << METRIC_ACCURACY | 1u << METRIC_BALANCED_ACCURACY,
    .discrete = true,
    .exclusive = true,
    .unit = "examples",
    .parse_label = label_parse,
    .score = score,
    .conclude = conclude,
    .answer = answer,
};
