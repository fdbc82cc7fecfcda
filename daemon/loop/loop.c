#include "daemon/loop/loop.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/log.h"
#include "base/system.h"
#include "daemon/control/status.h"

enum { STATUS_PERIOD_MS = 2000, MAX_PENDING_ORDERS = MAX_CLIENTS };

static const int handled_signals[LOOP_SIGNAL_COUNT] = {SIGTERM, SIGINT, SIGHUP};

json_t *loop_status(struct loop *loop)
{
    json_t *status = json_pack("{s:i, s:i, s:f, s:n}", "format_version", STATUS_FORMAT_VERSION,
                               "pid", (int)getpid(), "time", wall_seconds(), "exit_status");
    if (json_object_update_new(status, trainer_status(loop->trainer)) == 0)
        return status;
    json_decref(status);
    return NULL;
}

/* Nobody hears of the job's end from here, or from answer_status: whoever learns of it must find
 * the run directory free. */
static void publish_status(struct loop *loop)
{
    json_auto_t *status = loop_status(loop);
    if (status && !status_has_ended(status)) {
        run_directory_publish(loop->run, status);
        service_show_status(&loop->service, status);
    }
}

static void answer_status(struct loop *loop, struct control_client *client)
{
    struct td_error err;
    json_auto_t *status = loop_status(loop);
    if (status_has_ended(status))
        control_answer_at_close(client);
    else
        control_answer(client, status ? TD_OK : td_no_memory(&err), &err, status);
}

/* An order without a client comes from SIGHUP. */
static void answer_order(struct control_client *client, enum td_status status,
                         const struct td_error *error, json_t *result)
{
    if (client)
        control_answer(client, status, error, result);
    else if (status != TD_OK)
        log_error("not reloaded: %s", error->message);
}

static void submit_order(struct loop *loop, struct control_client *client, enum order_kind kind,
                         const char *assignment)
{
    struct td_error err;
    if (loop->pending_orders == MAX_PENDING_ORDERS) {
        answer_order(client, td_fail(&err, TD_IO, "too many requests are waiting"), &err, NULL);
        return;
    }
    struct order *order = malloc(sizeof *order);
    if (!order) {
        answer_order(client, td_no_memory(&err), &err, NULL);
        return;
    }
    *order = (struct order){.kind = kind, .assignment = assignment, .sender = client};
    loop->pending_orders++;
    if (kind == ORDER_RELOAD)
        service_reloading(&loop->service);
    trainer_submit(loop->trainer, order);
}

void loop_deliver_replies(struct loop *loop)
{
    for (struct order *order; (order = trainer_take_reply(loop->trainer)); free(order)) {
        loop->pending_orders--;
        if (order->kind == ORDER_RELOAD)
            service_reloaded(&loop->service);
        answer_order(order->sender, order->status, &order->error, order->result);
        json_decref(order->result);
    }
}

static void stop_job(struct loop *loop)
{
    service_stopping(&loop->service);
    trainer_stop(loop->trainer);
}

void loop_handle_request(void *context, struct control_client *client,
                         const struct request *request)
{
    static const enum order_kind orders[] = {
        [REQUEST_CHECKPOINT] = ORDER_CHECKPOINT, [REQUEST_PAUSE] = ORDER_PAUSE,
        [REQUEST_RESUME] = ORDER_RESUME,         [REQUEST_SET] = ORDER_SET,
        [REQUEST_RELOAD] = ORDER_RELOAD,
    };
    struct loop *loop = context;
    switch (request->kind) {
    case REQUEST_STATUS:
        answer_status(loop, client);
        break;
    case REQUEST_STOP:
        stop_job(loop);
        control_answer_at_close(client);
        break;
    case REQUEST_WAIT:
        control_answer_at_close(client);
        break;
    default:
        submit_order(loop, client, orders[request->kind], request->assignment);
    }
}

static void on_signal(uv_signal_t *handle, int number)
{
    if (number == SIGHUP)
        submit_order(handle->loop->data, NULL, ORDER_RELOAD, NULL);
    else
        stop_job(handle->loop->data);
}

static void on_status_due(uv_timer_t *timer)
{
    publish_status(timer->loop->data);
}

static void on_directory_changed(uv_fs_event_t *watch, const char *name, int events, int status)
{
    (void)events, (void)status;
    if (name && strncmp(name, STATUS_FILE_NAME, strlen(STATUS_FILE_NAME)) != 0)
        publish_status(watch->loop->data);
}

static void follow_trainer(uv_async_t *wake)
{
    struct loop *loop = wake->loop->data;
    enum run_phase phase = trainer_phase(loop->trainer);
    if (phase >= RUN_STOPPED) {
        uv_stop(&loop->uv);
        return;
    }
    loop_deliver_replies(loop);
    periodic_timers_update(&loop->periodic, loop->trainer);
    if (phase == RUN_PAUSED) {
        uv_timer_stop(&loop->status_timer);
        uv_fs_event_start(&loop->directory_watch, on_directory_changed,
                          run_directory_path(loop->run), 0);
    } else {
        uv_fs_event_stop(&loop->directory_watch);
        uv_timer_start(&loop->status_timer, on_status_due, STATUS_PERIOD_MS, STATUS_PERIOD_MS);
    }
    publish_status(loop);
}

void loop_wake(void *context)
{
    struct loop *loop = context;
    uv_async_send(&loop->wake);
}

void loop_run(struct loop *loop)
{
    uv_update_time(&loop->uv);
    service_ready(&loop->service, loop->trainer);
    loop_wake(loop);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
}

enum td_status loop_open(struct loop *loop, struct td_error *err)
{
    *loop = (struct loop){0};
    int failure = uv_loop_init(&loop->uv);
    if (failure)
        return td_fail(err, TD_IO, "starting the event loop: %s", uv_strerror(failure));
    /* A loop has all the descriptors that the rest needs, so nothing below can fail. */
    loop->uv.data = loop;
    uv_async_init(&loop->uv, &loop->wake, follow_trainer);
    uv_timer_init(&loop->uv, &loop->status_timer);
    uv_fs_event_init(&loop->uv, &loop->directory_watch);
    periodic_timers_init(&loop->periodic, &loop->uv);
    service_init(&loop->service, &loop->uv);
    for (int i = 0; i < LOOP_SIGNAL_COUNT; i++) {
        uv_signal_init(&loop->uv, &loop->signals[i]);
        /* Under nohup, a closed terminal must not apply a half-edited job file. */
        struct sigaction before;
        sigaction(handled_signals[i], NULL, &before);
        if (handled_signals[i] != SIGHUP || before.sa_handler != SIG_IGN)
            uv_signal_start(&loop->signals[i], on_signal, handled_signals[i]);
    }
    return TD_OK;
}

/* The server's handles lie elsewhere, and it closes them itself. */
static void close_own_handle(uv_handle_t *handle, void *loop)
{
    if ((uintptr_t)handle - (uintptr_t)loop < sizeof(struct loop))
        uv_close(handle, NULL);
}

void loop_close(struct loop *loop, json_t *last_status)
{
    /* Closing a handle brings back the signal's default action, which would hide the exit status.
     */
    sigset_t blocked;
    sigemptyset(&blocked);
    for (int i = 0; i < LOOP_SIGNAL_COUNT; i++)
        sigaddset(&blocked, handled_signals[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, NULL);
    uv_walk(&loop->uv, close_own_handle, loop);
    control_server_close(loop->server, last_status);
    uv_run(&loop->uv, UV_RUN_DEFAULT);
    uv_loop_close(&loop->uv);
}
