/* An evaluation, laid out for a person. */
#pragma once

#include "session/metrics.h"
#include "session/trained.h"

/* On standard output. `split` is NULL for data that is not the job's. */
void print_evaluation(const struct trained *trained, const char *source, const char *split,
                      const struct evaluation *result);
