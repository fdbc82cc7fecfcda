/* A run's `checkpoints` folder: bundles named model.ckpt-STEP, and TensorFlow's `checkpoint` file,
 * which lists them. */
#pragma once

#include <limits.h>

#include "model/checkpoint/bundle.h"

#define CHECKPOINTS_FOLDER "checkpoints" /* in a run directory */
#define STORE_STATE_FILE "checkpoint"
#define STORE_STEM "model.ckpt-"

enum td_status store_prefix(const char *folder, int64_t step, char prefix[static PATH_MAX],
                            struct td_error *err);

/* The steps that have an index in the folder, newest first. A missing folder has none. The caller
 * frees `*steps`. */
enum td_status store_list(const char *folder, int64_t **steps, int *count, struct td_error *err);

/* So that a save costs the same however many checkpoints are kept, the writer remembers which there
 * are, and until it is closed its saves list no more than this many of them, and the best. */
enum { STORE_LISTED_BY_A_SAVE = 100 };

struct store {
    char folder[PATH_MAX];
    int keep;       /* the newest this many stay, and so does the best */
    int64_t *steps; /* newest first */
    int count;
    int64_t best_step;
    bool list_is_short;
};

/* Touches no file. After a failure there is nothing to close. */
enum td_status store_open(struct store *store, const char *run_dir, int keep, struct td_error *err);
void store_close(struct store *store);

/* Makes the `checkpoint` file name `step`, then prunes, leftovers of killed saves included. A
 * folder that is already so is not written to. `best_step` is -1 for none. */
enum td_status store_settle(struct store *store, int64_t step, int64_t best_step,
                            struct td_error *err);

/* Writes the bundle, lists it and prunes. Saving a step again is safe: at every moment that step
 * stays whole, even with keep = 1. A failure leaves the older checkpoints as they were. */
enum td_status store_save(struct store *store, int64_t step, int64_t best_step,
                          const struct bundle_tensor *tensors, int count, struct td_error *err);

/* For the damaged checkpoints that are newer than `step`: renames their files to NAME.damaged, so
 * that they are neither listed nor overwritten. */
enum td_status store_set_aside_after(const char *folder, int64_t step, struct td_error *err);
