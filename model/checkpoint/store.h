/* A run's `checkpoints` folder: bundles named model.ckpt-STEP, and TensorFlow's `checkpoint` file,
 * which lists them. */
#pragma once

#include <limits.h>

#include "model/checkpoint/bundle.h"

#define CHECKPOINTS_FOLDER "checkpoints" /* in a run directory */
#define STORE_STATE_FILE "checkpoint"

enum td_status store_prefix(const char *folder, int64_t step, char prefix[static PATH_MAX],
                            struct td_error *err);

/* The steps that have an index in the folder, newest first. A missing folder has none. The caller
 * frees `*steps`. */
enum td_status store_list(const char *folder, int64_t **steps, int *count, struct td_error *err);

struct store_policy {
    int keep;          /* the newest this many stay */
    int64_t best_step; /* and so does this one; -1 for none */
};

/* Makes the `checkpoint` file name `step`, then prunes, leftovers of killed saves included. A
 * folder that is already so is not written to. */
enum td_status store_settle(const char *folder, int64_t step, struct store_policy policy,
                            struct td_error *err);

/* Writes the bundle, then settles. Saving a step again is safe: at every moment that step stays
 * whole, even with keep = 1. A failure leaves the older checkpoints as they were. */
enum td_status store_save(const char *folder, int64_t step, const struct bundle_tensor *tensors,
                          int count, struct store_policy policy, struct td_error *err);

/* Renames a damaged checkpoint's files to NAME.damaged, so that they are neither listed nor
 * overwritten. */
enum td_status store_set_aside(const char *folder, int64_t step, struct td_error *err);
