/* A run directory's earlier runs: previous/1, previous/2, ... */
#pragma once

#include "session/saved_run.h"

/* Parts gather here, and the folder then takes its number. While it exists, a move is under way. */
#define PREVIOUS_STAGING "previous/moving"

/* Moves the events and checkpoints, if there are any, to the next number. This also completes a
 * move that a kill interrupted. */
enum td_status previous_add(const char *run_dir, struct td_error *err);
enum td_status previous_next_number(const char *run_dir, long *number, struct td_error *err);

/* Whether `path` is, or is in, something that previous_add moves. Both paths are absolute. */
bool previous_would_move(const char *run_dir, const char *path);

/* saved_run_open_newest, for the latest of them that has a checkpoint, even if it is half moved. */
enum td_status previous_open_newest(const char *run_dir, struct saved_run *out,
                                    struct td_error *err);
