/* Two ways in which a trained model falls short although its run went well. Each function writes a
 * sentence with what to try, and returns true, only where chance does not explain the figures. */
#pragma once

#include "config/job.h"
#include "session/metrics.h"

/* A classifier is no better than always answering the commonest class. `data` completes "of N ...
 * examples". */
bool shortfall_of_learning(const struct job *job, const struct class_names *classes,
                           const struct evaluation *result, const char *data, struct td_error *out);

/* Whether a model this good on held-out data could be far better on any other. */
bool shortfall_has_room(const struct evaluation *held_out);
/* A model is far better on a sample of its training data than on held-out data. */
bool shortfall_of_generalizing(const struct job *job, const struct evaluation *training,
                               const struct evaluation *held_out, struct td_error *out);
