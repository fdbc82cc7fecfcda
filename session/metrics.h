/* How good a model's outputs are: the loss, and the figures of its kind of target. */
#pragma once

#include "base/collective.h"
#include "pipeline/target/class_names.h"
#include "pipeline/target/target.h"

/* Beyond this, a confusion matrix is too large to read, and is left out. */
enum { MAX_CONFUSION_CLASSES = 256 };

/* Sums over batches. */
struct metrics;

/* `options` outlives it. NULL when memory runs out. */
struct metrics *metrics_create(const struct pipeline_options *options, enum loss loss);
void metrics_destroy(struct metrics *metrics); /* accepts NULL */
/* Allows the loss to be left wrong, where that saves time. */
void metrics_omit_loss(struct metrics *metrics);
void metrics_reset(struct metrics *metrics);
void metrics_add(struct metrics *metrics, const struct batch *batch, const float *outputs);
/* Adds all that was added to `other`, which has the same options. */
void metrics_merge(struct metrics *metrics, const struct metrics *other);
/* Before metrics_finish: gives every rank what the others have kept. It may have run out of memory.
 */
enum td_status metrics_gather(struct metrics *metrics, struct collective *ranks,
                              struct td_error *err);
/* Adds up the ranks, so call it once. The result borrows from `metrics`. */
struct evaluation metrics_finish(struct metrics *metrics, struct collective *ranks);

/* What is reported for each class, in turn; NULL after the last. */
const struct class_column *evaluation_column(const struct evaluation *evaluation, size_t index);
/* What `evaluate --json` prints and `status --json` holds. NULL when memory runs out. */
json_t *evaluation_to_json(const struct evaluation *evaluation, const struct class_names *classes);
