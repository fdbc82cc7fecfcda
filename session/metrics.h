/* How good a model's outputs are: loss, accuracy and confusion, or PSNR. */
#pragma once

#include "base/collective.h"
#include "pipeline/target/class_names.h"
#include "pipeline/target/target.h"

/* Beyond this, a confusion matrix is too large to read, and is left out. */
enum { MAX_CONFUSION_CLASSES = 256 };

/* Sums over batches. */
struct metrics;

/* `options` outlives it. NULL when memory runs out; release it with free. */
struct metrics *metrics_create(const struct pipeline_options *options, enum loss loss);
void metrics_reset(struct metrics *metrics);
void metrics_add(struct metrics *metrics, const struct batch *batch, const float *outputs);
/* Adds up the ranks, so call it once. The result borrows from `metrics`. */
struct evaluation metrics_finish(struct metrics *metrics, struct collective *ranks);

/* What `evaluate --json` prints and `status --json` holds. NULL when memory runs out. */
json_t *evaluation_to_json(const struct evaluation *evaluation, const struct class_names *classes);
