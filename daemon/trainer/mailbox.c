#include "daemon/trainer/mailbox.h"

#include <stdio.h>
#include <string.h>

static bool show_activity(void *context, const char *activity, uint64_t done, uint64_t total)
{
    struct mailbox *mailbox = context;
    struct live_status *live = mailbox_lock(mailbox);
    snprintf(live->activity.what, sizeof live->activity.what, "%s", activity);
    live->activity.done = done;
    live->activity.total = total;
    mailbox_unlock(mailbox);
    mailbox->heartbeat++;
    return !mailbox->stop_requested;
}

void mailbox_init(struct mailbox *mailbox, void (*wake)(void *context), void *context)
{
    *mailbox = (struct mailbox){
        .wake = wake,
        .wake_context = context,
        .progress = {show_activity, mailbox},
        .mutex = PTHREAD_MUTEX_INITIALIZER,
        .news = PTHREAD_COND_INITIALIZER,
        .live.figures = figures_unknown(),
    };
}

void mailbox_destroy(struct mailbox *mailbox)
{
    json_decref(mailbox->live.evaluation);
    json_decref(mailbox->live.warnings);
    pthread_cond_destroy(&mailbox->news);
    pthread_mutex_destroy(&mailbox->mutex);
}

struct live_status *mailbox_lock(struct mailbox *mailbox)
{
    pthread_mutex_lock(&mailbox->mutex);
    return &mailbox->live;
}

void mailbox_unlock(struct mailbox *mailbox)
{
    pthread_mutex_unlock(&mailbox->mutex);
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

static void refuse_if_ended(struct mailbox *mailbox)
{
    while (mailbox->live.phase >= RUN_STOPPED && mailbox->orders) {
        struct order *order = pop(&mailbox->orders);
        order->status = td_fail(&order->error, TD_NO_DAEMON, "the job has ended");
        push(&mailbox->replies, order);
    }
}

void mailbox_submit(struct mailbox *mailbox, struct order *order)
{
    order->result = NULL;
    mailbox_lock(mailbox);
    mailbox->pauses_waiting += order->kind == ORDER_PAUSE;
    push(&mailbox->orders, order);
    refuse_if_ended(mailbox);
    bool refused = !mailbox->orders;
    mailbox->has_orders = !refused;
    pthread_cond_signal(&mailbox->news);
    mailbox_unlock(mailbox);
    if (refused)
        mailbox->wake(mailbox->wake_context);
}

struct order *mailbox_take_reply(struct mailbox *mailbox)
{
    mailbox_lock(mailbox);
    struct order *order = pop(&mailbox->replies);
    mailbox_unlock(mailbox);
    return order;
}

void mailbox_request_stop(struct mailbox *mailbox)
{
    struct live_status *live = mailbox_lock(mailbox);
    mailbox->stop_requested = true;
    if (live->pipeline)
        pipeline_cancel(live->pipeline);
    pthread_cond_signal(&mailbox->news);
    mailbox_unlock(mailbox);
}

struct order *mailbox_take_order(struct mailbox *mailbox, bool wait)
{
    if (!wait && !mailbox->has_orders)
        return NULL;
    mailbox_lock(mailbox);
    while (wait && !mailbox->orders && !mailbox->stop_requested)
        pthread_cond_wait(&mailbox->news, &mailbox->mutex);
    struct order *order = pop(&mailbox->orders);
    mailbox->has_orders = mailbox->orders != NULL;
    mailbox->pauses_waiting -= order && order->kind == ORDER_PAUSE;
    mailbox_unlock(mailbox);
    return order;
}

void mailbox_reply(struct mailbox *mailbox, struct order *order, enum td_status status,
                   const struct td_error *err)
{
    order->status = status;
    if (status != TD_OK) {
        order->error = *err;
        json_decref(order->result);
        order->result = NULL;
    }
    mailbox_lock(mailbox);
    push(&mailbox->replies, order);
    mailbox_unlock(mailbox);
    mailbox->wake(mailbox->wake_context);
}

void mailbox_show_phase(struct mailbox *mailbox, enum run_phase phase)
{
    struct live_status *live = mailbox_lock(mailbox);
    live->phase = phase;
    live->activity.what[0] = '\0';
    refuse_if_ended(mailbox);
    mailbox_unlock(mailbox);
    mailbox->wake(mailbox->wake_context);
}

void mailbox_show_intervals(struct mailbox *mailbox, const struct job *job)
{
    memcpy(mailbox_lock(mailbox)->intervals, job->intervals, sizeof job->intervals);
    mailbox_unlock(mailbox);
    mailbox->wake(mailbox->wake_context);
}

void mailbox_show_results(struct mailbox *mailbox, const struct run_state *state)
{
    struct live_status *live = mailbox_lock(mailbox);
    json_t *evaluation = live->evaluation, *warnings = live->warnings;
    live->evaluation = json_incref(state->evaluation);
    live->warnings = json_incref(state->warnings);
    mailbox_unlock(mailbox);
    json_decref(evaluation);
    json_decref(warnings);
}

void mailbox_show_figures(struct mailbox *mailbox, const struct figures *figures)
{
    struct live_status *live = mailbox_lock(mailbox);
    live->figures = *figures;
    live->activity.what[0] = '\0';
    mailbox_unlock(mailbox);
    mailbox->heartbeat++;
}
