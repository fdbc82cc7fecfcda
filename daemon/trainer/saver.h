/* Writes checkpoints on a thread of its own, from a copy of the variables. A save that fails shows
 * on the live status and is tried again until it succeeds or a newer one replaces it. Called by the
 * trainer thread. */
#pragma once

#include "daemon/trainer/trainer.h"

struct run;
struct saver;

/* The caller destroys it whatever the result, and before the run's model and summaries. */
enum td_status saver_create(const struct run *run, struct saver **out, struct td_error *err);
/* Completes a first attempt that is under way or waiting. Accepts NULL. */
void saver_destroy(struct saver *saver);

/* Waits for the save before, copies the run as it stands, and returns; nothing on a follower. A
 * large model is copied only if a first attempt, which this waits for, has failed. The run's `best`
 * falls back if that checkpoint never reached the disk. Variables that are not finite are
 * TD_BAD_DATA. On TD_OK `order`, which may be NULL, is answered after the first attempt. */
enum td_status run_save(struct run *run, struct order *order, struct td_error *err);

/* Waits until the last save is durable, or has failed a few times. */
enum td_status saver_wait(struct saver *saver, struct td_error *err);
