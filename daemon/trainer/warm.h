/* A warm start: the new run begins with the old one's variables. The job file alone could not make
 * those again, so from moving the old run away until the new one's first checkpoint, a file in the
 * run directory says that a warm start is pending. A plain start after a kill then completes it. */
#pragma once

#include "daemon/trainer/run.h"

bool warm_is_pending(const char *run_dir);
enum td_status warm_set_pending(const char *run_dir, bool pending, struct td_error *err);

/* Loads the layers that still fit, from the current run or else the latest that has a checkpoint.
 */
enum td_status warm_variables(struct run *run, struct td_error *err);

/* Saves step 0 of a run that has been launched. */
enum td_status warm_save(struct run *run, struct td_error *err);
