/* A run directory's earlier runs: previous/1, previous/2, ... */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "daemon/base/status.h"

/* Moves the events and checkpoints, if there are any, to the next number. */
enum td_status previous_add(const char *run_dir, struct td_error *err);

/* Whether `path` is, or is in, something that previous_add moves. Both paths are absolute. */
bool previous_would_move(const char *run_dir, const char *path);

/* Completes a move that a kill interrupted, so that a run is never left in two places. */
enum td_status previous_recover(const char *run_dir, struct td_error *err);

/* TD_END if there is none. */
enum td_status previous_latest(const char *run_dir, char folder[static PATH_MAX],
                               struct td_error *err);
