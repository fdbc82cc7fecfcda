/* Where the event loop and the trainer thread meet: orders and replies, due chores, the request to
 * stop, and a board that says how the run stands. Nobody holds its lock across a step or a write.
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

struct board {
    enum run_phase phase;
    struct td_error error;      /* of a failed run */
    struct td_error save_error; /* empty unless the last save failed */
    struct figures figures;
    struct {
        char what[256]; /* empty while training */
        uint64_t done, total;
    } activity;
    char kernels[16];
    char last_checkpoint[PATH_MAX];
    json_t *evaluation; /* other threads copy it, and never count references to it */
    struct interval intervals[CHORE_COUNT];
    /* For the loop to cancel and to flush; NULL while they do not exist. */
    struct pipeline *pipeline;
    struct event_log *events;
};

struct desk {
    /* fixed after desk_init */
    void (*wake)(void *context);
    void *wake_context;
    struct progress progress; /* shows on the board, and cancels on a stop */

    /* any thread */
    atomic_bool stop_requested, has_orders;
    atomic_int pauses_waiting;
    atomic_uint due_chores; /* a bit per enum chore */
    _Atomic uint64_t heartbeat;

    pthread_mutex_t mutex;
    pthread_cond_t news; /* an order or a stop */
    /* guarded by mutex */
    struct order *orders, *replies; /* oldest first */
    struct board board;
};

void desk_init(struct desk *desk, void (*wake)(void *context), void *context);
void desk_destroy(struct desk *desk);

struct board *desk_lock(struct desk *desk);
void desk_unlock(struct desk *desk);

/* The loop's side. */
void desk_submit(struct desk *desk, struct order *order);
struct order *desk_take_reply(struct desk *desk);
void desk_request_stop(struct desk *desk);

/* The next order, or NULL. With `wait`, NULL only once a stop is requested. */
struct order *desk_take_order(struct desk *desk, bool wait);
/* Hands the order back. `err` is read unless `status` is TD_OK. Any thread. */
void desk_reply(struct desk *desk, struct order *order, enum td_status status,
                const struct td_error *err);

/* Each shows something on the board. A final phase refuses all orders, waiting or to come. */
void desk_show_phase(struct desk *desk, enum run_phase phase);
void desk_show_intervals(struct desk *desk, const struct job *job);
void desk_show_evaluation(struct desk *desk, json_t *evaluation);
/* Also ends the activity, and counts as a heartbeat. */
void desk_show_figures(struct desk *desk, const struct figures *figures);
