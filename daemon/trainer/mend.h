/* Puts a run's checkpoints in order after damage, or a kill in the middle of a save. That cannot be
 * left to the next save, since a run that has finished or is being replaced makes none. */
#pragma once

#include "session/saved_run.h"

/* For a start that has been accepted: sets aside the damaged checkpoints that are newer than
 * `saved`, makes the list name `saved`, and prunes. */
enum td_status mend_checkpoints(const struct job *job, const struct saved_run *saved,
                                struct td_error *err);

/* Makes the list name the newest good checkpoint, if there is one, and keeps all the others. */
void mend_list(const char *run_dir);

/* Forgets a best checkpoint that is gone, as when the run has fallen back to an older one. */
void mend_best(const char *run_dir, struct best *best);
