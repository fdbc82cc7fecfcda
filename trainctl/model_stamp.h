/* Tells a command that keeps running when to load the run's model again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "session/in_use.h"

/* Changes whenever a checkpoint is written, another run comes into use, or the one in use moves to
 * previous/. Zero it at first. */
struct model_stamp {
    int64_t inode[2], modified_ns[2]; /* of the checkpoints' folder, and of its list */
    char name[IN_USE_NAME_SIZE];
};

/* True if the stamp has changed. Call it before loading, so that no change is missed. A `run_dir`
 * of "" has none, and nor has a run without checkpoints. */
bool model_stamp_update(struct model_stamp *stamp, const char *run_dir);
