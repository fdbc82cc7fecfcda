/* Recall against false alarms, for each class against all others. */
#pragma once

#include "session/evaluator.h"

/* Adds an example to `scores`, unless the model is no classifier or has too many classes. */
void alarms_add(struct buffer *scores, const struct pipeline_options *options,
                const struct scored_example *example);
/* Reorders `scores`. */
void alarms_write(struct buffer *page, struct buffer *scores, const struct class_names *classes);
