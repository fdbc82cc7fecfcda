/* How good a model's outputs are: loss, accuracy and confusion, or PSNR. */
#pragma once

#include <jansson.h>

#include "base/batch.h"
#include "base/collective.h"
#include "model/options.h"
#include "pipeline/import/dataset.h"

/* Beyond this, a confusion matrix is too large to read, and is left out. */
enum { MAX_CONFUSION_CLASSES = 256 };

struct class_tally {
    double examples, predicted, correct;
};

struct evaluation {
    int64_t examples, skipped_records;
    double loss;                        /* without L2 and class weights */
    double accuracy, balanced_accuracy; /* NaN unless the model is a classifier */
    double psnr;                        /* NaN unless the target is an image or a sound */
    int classes;
    const struct class_tally *tallies; /* [classes] */
    const double *confusion;           /* [true class, predicted class], or NULL */
};

/* Sums over batches. */
struct metrics;

/* `options` outlives it. NULL when memory runs out; release it with free. */
struct metrics *metrics_create(const struct pipeline_options *options, enum loss loss);
void metrics_reset(struct metrics *metrics);
void metrics_add(struct metrics *metrics, const struct batch *batch, const float *outputs);
/* Adds up the ranks, so call it once. The result borrows from `metrics`. */
struct evaluation metrics_finish(struct metrics *metrics, struct collective *ranks);

/* The sum of the PSNRs of a batch's images, or NaN if such a target has none. */
double psnr_sum(const struct tensor_options *target, const struct batch *batch,
                const float *outputs);

/* The class with the highest score, the first of a tie, and the log of the sum of exponentials. */
int most_likely_class(const float *logits, int classes, double *log_sum);

/* What `evaluate --json` prints and `status --json` holds. NULL when memory runs out. */
json_t *evaluation_to_json(const struct evaluation *evaluation, const struct class_names *classes);
