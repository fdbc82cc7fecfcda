/* How good a model is, beside what no model at all would get. */
#pragma once

#include "session/metrics.h"
#include "session/trained.h"

/* To begin a line with. */
const char *verdict_title(enum metric metric);

/* The job's metric, or the main one in place of the loss. */
enum metric verdict_metric(const struct trained *trained, const struct evaluation *result);
/* What a trivial answer would score, or NaN. */
double verdict_baseline(const struct evaluation *result, enum metric metric);

/* `data` completes "on 12 examples of". */
void verdict_write(struct buffer *page, const struct trained *trained,
                   const struct evaluation *result, const char *data);
/* Each class's figures, and the confusion matrix. */
void verdict_write_classes(struct buffer *page, const struct class_names *classes,
                           const struct evaluation *result);
