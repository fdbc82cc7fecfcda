/* Carries out what trainctl asks, between two steps. */
#include <inttypes.h>

#include "base/json.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/trainer/run.h"

static void set_paused(struct run *run, bool paused)
{
    if (run->paused != paused)
        log_info("%s at step %" PRId64, paused ? "Paused" : "Resumed", run->state.step);
    run->paused = paused;
    if (paused)
        summaries_flush(run->summaries);
    mailbox_show_phase(run->mailbox, paused ? RUN_PAUSED : RUN_RUNNING);
}

static enum td_status reread_job(struct run *run, struct in_force *out, struct td_error *err)
{
    const struct trainer_request *request = run->request;
    struct job *own = NULL;
    TD_TRY(job_load(request->job_path, request->overrides, request->override_count, &own, err));
    struct differences changes = differences_between(run->in_force.own, own);
    enum td_status st;
    if (changes.worst == KEY_LIVE)
        st = in_force_revise(&run->in_force, own, out, err);
    else
        st = td_fail(err, TD_BAD_JOB, "%s, which needs %s; nothing was applied",
                     changes.worst_change.message,
                     changes.worst == KEY_RESTART ? "a restart" : "a start with --fresh or --warm");
    job_destroy(own);
    return st;
}

static enum td_status reread_data(struct run *run, struct directive *directive,
                                  struct td_error *err)
{
    struct dataset *data = NULL;
    enum td_status st = run_open_data(run, &run->derived.classes, &data, err);
    bool changed = st == TD_OK && !fingerprints_equal(dataset_fingerprints(data), run->state.data);
    if (changed)
        st = run_adopt_data(run, data, err);
    if (changed && st == TD_OK)
        directive->data_changed = true;
    else
        dataset_close(data);
    mailbox_show_figures(run->mailbox, &run->figures);
    return st == TD_CANCELLED ? td_fail(err, TD_NO_DAEMON, "the job is stopping") : st;
}

/* Nothing changes unless everything can. */
static enum td_status change_job(struct run *run, struct order *order, struct directive *directive,
                                 struct td_error *err)
{
    SCOPED(in_force_free) struct in_force next = {0};
    TD_TRY(order->kind == ORDER_SET ? in_force_set(&run->in_force, order->assignment, &next, err)
                                    : reread_job(run, &next, err));
    order->result =
        json_with(json_object(), "changes", differences_to_json(run->in_force.job, next.job));
    if (!order->result)
        return td_no_memory(err);
    if (order->kind == ORDER_RELOAD) {
        TD_TRY(reread_data(run, directive, err));
        /* It is too late to fail for the reply's sake. */
        json_object_set_new(order->result, "data_changed", json_boolean(directive->data_changed));
    }
    differences_log(run->in_force.job, next.job);
    job_log_warnings(next.job);
    in_force_free(&run->in_force);
    run->in_force = next;
    next = (struct in_force){0};
    directive->job_changed = true;
    mailbox_show_intervals(run->mailbox, run->in_force.job);
    run_show_figures(run);
    return TD_OK;
}

/* Answers the order, or has the saver answer it. Fails only if the run cannot go on. */
static enum td_status carry_out(struct run *run, struct order *order, struct directive *directive,
                                struct td_error *err)
{
    if (order->kind == ORDER_PAUSE || order->kind == ORDER_RESUME) {
        set_paused(run, order->kind == ORDER_PAUSE);
        mailbox_reply(run->mailbox, order, TD_OK, NULL);
        return TD_OK;
    }
    enum td_status st = TD_OK;
    if (order->kind != ORDER_CHECKPOINT)
        st = change_job(run, order, directive, err);
    if (st != TD_OK) {
        log_warning("%s refused: %s", order->kind == ORDER_SET ? "set" : "reload", err->message);
        mailbox_reply(run->mailbox, order, st, err);
        return TD_OK;
    }
    ranks_gather(run);
    st = run_save(run, order, err);
    if (st != TD_OK)
        mailbox_reply(run->mailbox, order, st, err);
    return st;
}

/* One order a step, so that no stream of them can hold training up. */
static struct directive decide(struct run *run, struct td_error *err)
{
    struct mailbox *mailbox = run->mailbox;
    struct directive directive = {TD_OK};
    struct order *order = mailbox_take_order(mailbox, run->paused);
    if (order)
        directive.status = carry_out(run, order, &directive, err);
    if (directive.status == TD_OK && mailbox->stop_requested)
        directive.status = TD_CANCELLED;
    directive.paused = run->paused;
    if (!run->paused && mailbox->due_actions)
        directive.timed_actions = atomic_exchange(&mailbox->due_actions, 0);
    return directive;
}

enum td_status run_take_orders(struct run *run, struct td_error *err)
{
    struct directive directive = {TD_OK};
    bool rested = false;
    do {
        bool idle = directive.paused;
        if (run->leader)
            directive = decide(run, err);
        TD_TRY(ranks_direct(run, &directive, idle, err));
        run->timed_actions |= directive.timed_actions;
        rested |= directive.paused;
    } while (directive.paused);
    if (rested)
        run_restart_meter(run);
    return TD_OK;
}
