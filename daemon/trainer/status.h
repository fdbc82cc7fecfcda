/* The board as `status --json` prints it. */
#pragma once

#include "daemon/trainer/desk.h"

/* Any thread. Takes from `job` only what cannot change during a run. NULL when memory runs out. */
json_t *status_to_json(struct desk *desk, const struct job *job, int ranks);
