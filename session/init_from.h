/* Starts a model from the variables of another checkpoint, TensorFlow's or ours. The functions
 * take an initialised model, leave its optimizer slots alone, reset its moving averages and log
 * what they loaded. */
#pragma once

#include "model/checkpoint/bundle.h"
#include "model/model.h"

/* Loads every layer that does not say `init_from = none`. With `prefer_averages`, a variable's
 * moving average is taken where the checkpoint has it. A layer without a match is TD_BAD_JOB; a
 * damaged checkpoint is TD_BAD_DATA. */
enum td_status init_from_bundle(struct model *model, const struct bundle *bundle,
                                bool prefer_averages, struct td_error *err);

/* The same without averages, from whatever checkpoint_open finds at `path`. */
enum td_status init_from_checkpoint(struct model *model, const char *path, struct td_error *err);

/* Loads each layer whose name and shapes are the same in `old`, which we wrote. */
enum td_status init_from_matching(struct model *model, const struct bundle *old,
                                  struct td_error *err);
