/* Where the event loop and the trainer thread meet: orders and replies, due periodic actions, the
 * request to stop, and a live status that says how the run stands. Nobody holds its lock across a
 * step or a write.
 */
#pragma once

#include <limits.h>
#include <math.h>
#include <stdatomic.h>

#include "base/progress.h"
#include "base/system.h"
#include "daemon/trainer/trainer.h"
#include "events/event_log.h"
#include "pipeline/pipeline.h"
#include "session/in_use.h"
#include "session/run_state.h"

/* What changes with every step. Integers are -1 and reals NaN while unknown. */
struct figures {
    int64_t step, total_steps, best_step, skipped_records;
    int queue_size;
    double epoch, loss, learning_rate;
    double steps_per_second, input_wait_fraction, communication_fraction;
};

static inline struct figures figures_unknown(void)
{
    return (struct figures){-1, -1, -1, -1, -1, NAN, NAN, NAN, NAN, NAN, NAN};
}

struct live_status {
    enum run_phase phase;
    struct td_error error;      /* of a failed run */
    struct td_error save_error; /* empty unless the last save failed */
    struct figures figures;
    struct {
        char what[256]; /* empty while training */
        uint64_t done, total;
    } activity;
    char kernels[16], precision[16];
    char last_checkpoint[PATH_MAX], in_use[IN_USE_NAME_SIZE];
    json_t *evaluation, *warnings; /* other threads copy them, and never count references */
    struct interval intervals[PERIODIC_COUNT];
    /* For the loop to cancel and to flush; NULL while they do not exist. */
    struct pipeline *pipeline;
    struct event_log *events;
};

struct mailbox {
    /* fixed after mailbox_init */
    void (*wake)(void *context);
    void *wake_context;
    struct progress progress; /* shows on the live status, and cancels on a stop */

    /* any thread */
    atomic_bool stop_requested, has_orders;
    atomic_int pauses_waiting;
    atomic_uint due_actions; /* a bit per enum periodic */
    _Atomic uint64_t heartbeat;

    pthread_mutex_t mutex;
    pthread_cond_t news; /* an order or a stop */
    /* guarded by mutex */
    struct order *orders, *replies; /* oldest first */
    struct live_status live;
};

void mailbox_init(struct mailbox *mailbox, void (*wake)(void *context), void *context);
void mailbox_destroy(struct mailbox *mailbox);

struct live_status *mailbox_lock(struct mailbox *mailbox);
void mailbox_unlock(struct mailbox *mailbox);

/* The loop's side. */
void mailbox_submit(struct mailbox *mailbox, struct order *order);
struct order *mailbox_take_reply(struct mailbox *mailbox);
void mailbox_request_stop(struct mailbox *mailbox);
/* status.c: the live status as `status --json` prints it. NULL when memory runs out. */
json_t *status_to_json(struct mailbox *mailbox, const struct job *job, int ranks);

/* The next order, or NULL. With `wait`, NULL only once a stop is requested. */
struct order *mailbox_take_order(struct mailbox *mailbox, bool wait);
/* Hands the order back. `err` is read unless `status` is TD_OK. Any thread. */
void mailbox_reply(struct mailbox *mailbox, struct order *order, enum td_status status,
                   const struct td_error *err);

/* Each shows something on the live status. A final phase refuses all orders, waiting or to come. */
void mailbox_show_phase(struct mailbox *mailbox, enum run_phase phase);
void mailbox_show_intervals(struct mailbox *mailbox, const struct job *job);
void mailbox_show_results(struct mailbox *mailbox, const struct run_state *state);
/* Also ends the activity, and counts as a heartbeat. */
void mailbox_show_figures(struct mailbox *mailbox, const struct figures *figures);
