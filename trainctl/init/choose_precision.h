/* Whether a job trains in bfloat16. */
#pragma once

#include "trainctl/init/choose.h"
#include "trainctl/init/trial.h"

/* Given a trial in float32 and the time of its step, leaves both as they are in the faster
 * precision, and sets `choices->speedup`. */
enum td_status choose_precision(struct choices *choices, struct trial *trial, double *step_seconds,
                                struct td_error *err);
