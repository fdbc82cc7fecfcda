/* Writes checkpoints on a thread of its own, from a copy of the variables. A save that fails shows
 * on the live status and is tried again until it succeeds or a newer one replaces it. Called by the
 * trainer thread. */
#pragma once

#include "daemon/trainer/mailbox.h"
#include "session/saved_run.h"

struct saver;

/* The model and the mailbox outlive it. `best` is the best checkpoint already on disk. */
enum td_status saver_create(const char *run_dir, int keep, const struct model *model,
                            struct best best, struct mailbox *mailbox, struct saver **out,
                            struct td_error *err);
/* Completes a first attempt that is under way or waiting. Accepts NULL. */
void saver_destroy(struct saver *saver);

struct save_request {
    const struct job *job;
    struct run_state *state; /* its `best` falls back if that checkpoint never reached the disk */
    const struct derived *derived;
    const struct buffer *position;
    struct event_log *events; /* synced first, so that a resume finds no gap; or NULL */
    struct order *order;      /* on TD_OK, answered after the first attempt; or NULL */
};

/* Waits for the save before, copies, and returns. Variables that are not finite are TD_BAD_DATA. */
enum td_status saver_submit(struct saver *saver, const struct save_request *request,
                            struct td_error *err);

/* Waits until the last save is durable, or has failed a few times. */
enum td_status saver_wait(struct saver *saver, struct td_error *err);
