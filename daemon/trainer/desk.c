#include "daemon/trainer/desk.h"

#include <stdio.h>
#include <string.h>

static bool show_activity(void *context, const char *activity, uint64_t done, uint64_t total)
{
    struct desk *desk = context;
    struct board *board = desk_lock(desk);
    snprintf(board->activity.what, sizeof board->activity.what, "%s", activity);
    board->activity.done = done;
    board->activity.total = total;
    desk_unlock(desk);
    desk->heartbeat++;
    return !desk->stop_requested;
}

void desk_init(struct desk *desk, void (*wake)(void *context), void *context)
{
    *desk = (struct desk){
        .wake = wake,
        .wake_context = context,
        .progress = {show_activity, desk},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .news = PTHREAD_COND_INITIALIZER,
        .board.figures = figures_unknown(),
    };
}

void desk_destroy(struct desk *desk)
{
    json_decref(desk->board.evaluation);
    pthread_cond_destroy(&desk->news);
    pthread_mutex_destroy(&desk->mutex);
}

struct board *desk_lock(struct desk *desk)
{
    pthread_mutex_lock(&desk->mutex);
    return &desk->board;
}

void desk_unlock(struct desk *desk)
{
    pthread_mutex_unlock(&desk->mutex);
}

static void push(struct order **list, struct order *order)
{
    while (*list)
        list = &(*list)->next;
    order->next = NULL;
    *list = order;
}

static struct order *pop(struct order **list)
{
    struct order *order = *list;
    if (order)
        *list = order->next;
    return order;
}

static void refuse_if_ended(struct desk *desk)
{
    while (desk->board.phase >= RUN_STOPPED && desk->orders) {
        struct order *order = pop(&desk->orders);
        order->status = td_fail(&order->error, TD_NO_DAEMON, "the job has ended");
        push(&desk->replies, order);
    }
}

void desk_submit(struct desk *desk, struct order *order)
{
    order->result = NULL;
    desk_lock(desk);
    desk->pauses_waiting += order->kind == ORDER_PAUSE;
    push(&desk->orders, order);
    refuse_if_ended(desk);
    bool refused = !desk->orders;
    desk->has_orders = !refused;
    pthread_cond_signal(&desk->news);
    desk_unlock(desk);
    if (refused)
        desk->wake(desk->wake_context);
}

struct order *desk_take_reply(struct desk *desk)
{
    desk_lock(desk);
    struct order *order = pop(&desk->replies);
    desk_unlock(desk);
    return order;
}

void desk_request_stop(struct desk *desk)
{
    struct board *board = desk_lock(desk);
    desk->stop_requested = true;
    if (board->pipeline)
        pipeline_cancel(board->pipeline);
    pthread_cond_signal(&desk->news);
    desk_unlock(desk);
}

struct order *desk_take_order(struct desk *desk, bool wait)
{
    if (!wait && !desk->has_orders)
        return NULL;
    desk_lock(desk);
    while (wait && !desk->orders && !desk->stop_requested)
        pthread_cond_wait(&desk->news, &desk->mutex);
    struct order *order = pop(&desk->orders);
    desk->has_orders = desk->orders != NULL;
    desk->pauses_waiting -= order && order->kind == ORDER_PAUSE;
    desk_unlock(desk);
    return order;
}

void desk_reply(struct desk *desk, struct order *order, enum td_status status,
                const struct td_error *err)
{
    order->status = status;
    if (status != TD_OK) {
        order->error = *err;
        json_decref(order->result);
        order->result = NULL;
    }
    desk_lock(desk);
    push(&desk->replies, order);
    desk_unlock(desk);
    desk->wake(desk->wake_context);
}

void desk_show_phase(struct desk *desk, enum run_phase phase)
{
    struct board *board = desk_lock(desk);
    board->phase = phase;
    board->activity.what[0] = '\0';
    refuse_if_ended(desk);
    desk_unlock(desk);
    desk->wake(desk->wake_context);
}

void desk_show_intervals(struct desk *desk, const struct job *job)
{
    memcpy(desk_lock(desk)->intervals, job->intervals, sizeof job->intervals);
    desk_unlock(desk);
    desk->wake(desk->wake_context);
}

void desk_show_evaluation(struct desk *desk, json_t *evaluation)
{
    struct board *board = desk_lock(desk);
    json_t *before = board->evaluation;
    board->evaluation = json_incref(evaluation);
    desk_unlock(desk);
    json_decref(before);
}

void desk_show_figures(struct desk *desk, const struct figures *figures)
{
    struct board *board = desk_lock(desk);
    board->figures = *figures;
    board->activity.what[0] = '\0';
    desk_unlock(desk);
    desk->heartbeat++;
}
