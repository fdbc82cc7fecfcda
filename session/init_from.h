/* Starts a model from the variables of another checkpoint, TensorFlow's or ours. The functions
 * take an initialised model, unless they say otherwise. They leave its optimizer slots alone, reset
 * its moving averages and log what they loaded. */
#pragma once

#include "session/saved_run.h"

/* Loads every layer that does not say `init_from = none`. With `prefer_averages`, a variable's
 * moving average is taken where the checkpoint has it. A layer without a match is TD_BAD_JOB; a
 * damaged checkpoint is TD_BAD_DATA. */
enum td_status init_from_bundle(struct model *model, const struct bundle *bundle,
                                bool prefer_averages, struct td_error *err);

/* Gives a new model the variables that its job asks for: from the seed, then from pretrained
 * models, then from [train] init_from. `warm` is NULL, or the run that init_from_matching will be
 * given. */
enum td_status init_from_job(struct model *model, const struct saved_run *warm,
                             struct td_error *err);

/* Loads each layer whose name and shapes are the same in `old`, but no part of a pretrained layer
 * whose model has changed. */
enum td_status init_from_matching(struct model *model, const struct saved_run *old,
                                  struct td_error *err);
