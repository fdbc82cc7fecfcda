/* Starts a model from the variables of another checkpoint, TensorFlow's or ours. Both functions
 * take an initialised model, leave its optimizer slots alone, reset its moving averages and log
 * what they loaded. */
#pragma once

#include "model/checkpoint/bundle.h"
#include "model/model.h"

/* Loads every layer that does not say `init_from = none`. `prefix` may also be a file of the
 * checkpoint, or a folder that holds one. With `prefer_averages`, a variable's moving average is
 * taken where the checkpoint has it. A layer without a match is TD_BAD_JOB; a missing or damaged
 * checkpoint is TD_BAD_DATA. */
enum td_status init_from_checkpoint(struct model *model, const char *prefix, bool prefer_averages,
                                    struct td_error *err);

/* Loads each layer whose name and shapes are the same in `old`, which we wrote. */
enum td_status init_from_matching(struct model *model, const struct bundle *old,
                                  struct td_error *err);
