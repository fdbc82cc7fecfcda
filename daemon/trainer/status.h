/* The live status as `status --json` prints it. */
#pragma once

#include "daemon/trainer/mailbox.h"

/* Any thread. Takes from `job` only what cannot change during a run. NULL when memory runs out. */
json_t *status_to_json(struct mailbox *mailbox, const struct job *job, int ranks);
