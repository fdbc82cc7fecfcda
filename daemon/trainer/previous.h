/* A run directory's earlier runs: previous/1, previous/2, ... */
#pragma once

#include <limits.h>

#include "daemon/base/status.h"

/* Moves the events and checkpoints, if there are any, to the next number. */
enum td_status previous_add(const char *run_dir, struct td_error *err);

/* Completes a move that a kill interrupted, so that a run is never left in two places. */
enum td_status previous_recover(const char *run_dir, struct td_error *err);

/* TD_END if there is none. */
enum td_status previous_latest(const char *run_dir, char folder[static PATH_MAX],
                               struct td_error *err);
