/* Tells a command that keeps running when to load the run's model again. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Changes whenever a checkpoint is written, or another run comes into use. Zero it at first. */
struct model_stamp {
    int64_t inode[2], modified_ns[2]; /* of the checkpoints' folder, and of its list */
};

/* True if the stamp has changed. Call it before loading, so that no change is missed. Moving a run
 * to previous/ is no change, and a `run_dir` of "" has none. */
bool model_stamp_update(struct model_stamp *stamp, const char *run_dir);
