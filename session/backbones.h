/* A job's `pretrained` layers at the start of a run. Their models are needed only then, and not
 * even then if a checkpoint gives all their weights.
 *
 * `warm` is the run whose layers a warm start keeps, or NULL. A model that is needed and missing is
 * TD_BAD_JOB, and the message has the command that fetches it. */
#pragma once

#include "session/saved_run.h"

/* Fills `out->architectures`. */
enum td_status backbones_settle(const struct job *job, const struct saved_run *warm,
                                struct derived *out, struct td_error *err);

/* Gives an initialised model its pretrained weights, unless `warm` or [train] init_from will. */
enum td_status backbones_load(struct model *model, const struct saved_run *warm,
                              struct td_error *err);

/* Whether `old` started its layer of that name from the same model. */
bool backbone_is_same(const struct saved_run *old, const struct model *model,
                      const struct layer_options *backbone);
