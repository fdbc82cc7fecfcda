/* Which model of a run directory is in use. It is the run's own, unless `start = auto` has begun a
 * retraining that is unfinished or was rejected. The file RUN/in-use then names an earlier run:
 *
 *     {"format_version": 1, "previous": 3}
 *
 * It is written before that run moves to previous/3, so that at no moment is there no model. */
#pragma once

#include "base/status.h"

enum { IN_USE_NAME_SIZE = 32 };

/* Gives the folder below `run_dir` that has those checkpoints now, as "previous/3"; or "" for
 * `run_dir` itself. They may move at any time, so a reader asks again once it has opened one. */
enum td_status in_use_find(const char *run_dir, char name[static IN_USE_NAME_SIZE],
                           struct td_error *err);

/* For the daemon. Keeps in use the run that previous_add is about to move. */
enum td_status in_use_hold(const char *run_dir, struct td_error *err);
/* Puts the run's own model into use. */
enum td_status in_use_release(const char *run_dir, struct td_error *err);
