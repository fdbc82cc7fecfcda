/* The event loop around the trainer: it turns requests, signals and timers into calls on the
 * trainer, and the trainer's news into replies, status.json and messages to systemd. It never waits
 * for a step or a disk. Main thread only. */
#pragma once

#include "daemon/control/server.h"
#include "daemon/loop/periodic_timers.h"
#include "daemon/loop/run_directory.h"
#include "daemon/loop/service.h"

enum { LOOP_SIGNAL_COUNT = 3 };

struct loop {
    /* Set by the daemon before loop_run. */
    struct run_directory *run;
    struct control_server *server;
    struct trainer *trainer;

    uv_loop_t uv;
    uv_async_t wake;
    uv_signal_t signals[LOOP_SIGNAL_COUNT];
    uv_timer_t status_timer;
    uv_fs_event_t directory_watch; /* in its place while paused, so that nothing wakes needlessly */
    struct periodic_timers periodic;
    struct service service;
    int pending_orders;
};

/* From here on, signals are kept for loop_run. On failure there is nothing to close. */
enum td_status loop_open(struct loop *loop, struct td_error *err);
/* Sends the last replies, and frees the server. The trainer's threads must have ended. */
void loop_close(struct loop *loop, json_t *last_status);

/* The server's handler and the trainer's wake-up call; the context of both is the loop. */
control_handler loop_handle_request;
void loop_wake(void *context);

/* Returns when the job has ended. */
void loop_run(struct loop *loop);
/* Passes on the replies that the trainer has ready. */
void loop_deliver_replies(struct loop *loop);

/* The trainer's status with the daemon's own members; a new object, or NULL. */
json_t *loop_status(struct loop *loop);
