/* Finds the checkpoint that a person means by a path. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "model/checkpoint/bundle.h"

/* `path` is a prefix, one of a checkpoint's files, a `checkpoint` file, a folder with such a file,
 * a run directory or a SavedModel. Anything else, a V1 checkpoint included, is TD_BAD_DATA. */
enum td_status checkpoint_locate(const char *path, char prefix[static PATH_MAX],
                                 struct td_error *err);

/* Locates and opens it. If a running job prunes it in between, its successor is taken. */
enum td_status checkpoint_open(const char *path, struct bundle **out, struct td_error *err);

/* Whether checkpoint_locate would find one, or a V1 checkpoint to refuse. */
bool is_checkpoint(const char *path);
