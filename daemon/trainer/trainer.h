/* The trainer thread: prepares the data, resumes or starts the run, and trains until the job ends.
 * This is all that the event loop sees of it. No call but trainer_join waits for a step or a disk.
 * The caller holds the run directory's lock. */
#pragma once

#include <jansson.h>

#include "config/job.h"

enum start_mode { START_MODE_RESUME, START_MODE_FRESH, START_MODE_WARM };

struct trainer_request {
    const char *job_path; /* with the overrides, read again on reload; they outlive the trainer */
    const char *const *overrides;
    int override_count;
    struct job *job; /* the trainer takes it, whatever the result */
    const char *dir; /* a path that is tied to the locked run directory; NULL for the job's own */
    enum start_mode mode;
    struct collective *ranks;
    /* Called from any thread when a reply is ready, or the state or the intervals have changed. */
    void (*wake)(void *context);
    void *context;
};

enum order_kind {
    ORDER_CHECKPOINT, /* answered once durable */
    ORDER_PAUSE,
    ORDER_RESUME,
    ORDER_SET, /* answered once a checkpoint holds the change */
    ORDER_RELOAD,
};

/* A request and, once it comes back, its reply. The sender owns the memory. */
struct order {
    enum order_kind kind;
    const char *assignment; /* ORDER_SET: SECTION.KEY=VALUE */
    void *sender;

    enum td_status status;
    struct td_error error;
    /* On TD_OK, an object that the sender releases, or NULL: "checkpoint" (a prefix) and "step";
     * for set and reload also "changes", an array of {"key", "before", "after"}; for reload
     * also "data_changed". */
    json_t *result;

    struct order *next; /* the trainer's */
};

enum run_phase { RUN_STARTING, RUN_RUNNING, RUN_PAUSED, RUN_STOPPED, RUN_FINISHED, RUN_FAILED };

struct trainer;

enum td_status trainer_start(const struct trainer_request *request, struct trainer **out,
                             struct td_error *err);

/* For rank 0, if it gives up before trainer_start has succeeded: ends the other ranks' trainers,
 * which are waiting for it. Accepts NULL. */
void trainer_dismiss(struct collective *ranks);

/* Every order comes back from trainer_take_reply exactly once, with an error if the job has ended.
 */
void trainer_submit(struct trainer *trainer, struct order *order);
struct order *trainer_take_reply(struct trainer *trainer);

/* Finishes the step, abandons an import or evaluation, saves, flushes and ends. */
void trainer_stop(struct trainer *trainer);

/* The loop times the intervals that are in seconds, and says when one is due. */
void trainer_intervals(struct trainer *trainer, struct interval intervals[PERIODIC_COUNT]);
void trainer_action_due(struct trainer *trainer, enum periodic action);

/* From RUN_STOPPED on, everything is saved and trainer_join returns at once. */
enum run_phase trainer_phase(struct trainer *trainer);

/* What `status --json` prints; a new object, or NULL when memory runs out. */
json_t *trainer_status(struct trainer *trainer);

/* Grows whenever the trainer gets anywhere: a step, a batch evaluated, a file imported. */
uint64_t trainer_heartbeat(struct trainer *trainer);

/* The job's result. Its error has not been logged. Status and replies can still be taken. */
enum td_status trainer_join(struct trainer *trainer, struct td_error *err);
void trainer_destroy(struct trainer *trainer);
