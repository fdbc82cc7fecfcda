/* Where an example lies in a record's pictures, so that input and target show the same place. */
#pragma once

#include "pipeline/codec/image.h"
#include "pipeline/plan.h"

/* For a job with fit = crop and a target that is a picture. The record's two pictures must be in
 * the proportion of the job's two shapes, or else of one size, with the smaller target centred. */
enum td_status windows_check_pair(const struct pipeline_options *options, struct shape input,
                                  struct shape target, struct td_error *err);

struct windows {
    struct window input, target;
};

/* `input` and `target` are the shapes in the record; `target` has rank 0 if there is none. A random
 * window holds the target's pixel `focus`, unless that is -1. */
struct windows windows_choose(const struct pipeline_options *job, enum cut cut, struct shape input,
                              struct shape target, int64_t serial, int crop, int32_t focus);
