#include "daemon/trainer/trainer.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/trainer/run.h"

struct trainer {
    struct trainer_request request;
    struct mailbox mailbox;
    struct thread thread;
    enum td_status result; /* the thread's until joined */
    struct td_error error;
    uint64_t times_due[PERIODIC_COUNT]; /* loop thread only */
};

static void *trainer_main(void *argument)
{
    struct trainer *trainer = argument;
    enum td_status st = run_job(&trainer->request, &trainer->mailbox, &trainer->error);
    enum run_phase phase = st == TD_OK          ? RUN_FINISHED
                           : st == TD_CANCELLED ? RUN_STOPPED
                                                : RUN_FAILED;
    if (phase == RUN_FAILED) {
        trainer->result = st;
        mailbox_lock(&trainer->mailbox)->error = trainer->error;
        mailbox_unlock(&trainer->mailbox);
    }
    mailbox_show_phase(&trainer->mailbox, phase);
    return NULL;
}

enum td_status trainer_start(const struct trainer_request *request, struct trainer **out,
                             struct td_error *err)
{
    struct trainer *trainer = *out = calloc(1, sizeof *trainer);
    if (!trainer) {
        job_destroy(request->job);
        return td_no_memory(err);
    }
    trainer->request = *request;
    mailbox_init(&trainer->mailbox, request->wake, request->context);
    enum td_status st = thread_start(&trainer->thread, "trainer", trainer_main, trainer, err);
    if (st != TD_OK) {
        trainer_destroy(trainer);
        *out = NULL;
    }
    return st;
}

void trainer_submit(struct trainer *trainer, struct order *order)
{
    mailbox_submit(&trainer->mailbox, order);
}

struct order *trainer_take_reply(struct trainer *trainer)
{
    return mailbox_take_reply(&trainer->mailbox);
}

void trainer_stop(struct trainer *trainer)
{
    mailbox_request_stop(&trainer->mailbox);
}

void trainer_intervals(struct trainer *trainer, struct interval intervals[PERIODIC_COUNT])
{
    const struct live_status *live = mailbox_lock(&trainer->mailbox);
    memcpy(intervals, live->intervals, sizeof live->intervals);
    mailbox_unlock(&trainer->mailbox);
}

/* The default intervals of summaries double for each 32 MiB of events, so that the files grow only
 * with the logarithm of a run's length, however large its pictures and however often it resumes. */
static uint64_t interval_factor(const struct live_status *live, enum periodic action)
{
    if (!live->intervals[action].grows || !live->events)
        return 1;
    uint64_t doublings = event_log_train_bytes(live->events) / (32 << 20);
    return UINT64_C(1) << (doublings < 63 ? doublings : 63);
}

void trainer_action_due(struct trainer *trainer, enum periodic action)
{
    const struct live_status *live = mailbox_lock(&trainer->mailbox);
    if (action != PERIODIC_FLUSH) {
        if (trainer->times_due[action]++ % interval_factor(live, action) == 0)
            trainer->mailbox.due_actions |= periodic_bit(action);
    } else if (live->events) { /* a flush need not wait for the end of a step or an evaluation */
        event_log_flush(live->events);
    }
    mailbox_unlock(&trainer->mailbox);
}

enum run_phase trainer_phase(struct trainer *trainer)
{
    enum run_phase phase = mailbox_lock(&trainer->mailbox)->phase;
    mailbox_unlock(&trainer->mailbox);
    return phase;
}

json_t *trainer_status(struct trainer *trainer)
{
    return status_to_json(&trainer->mailbox, trainer->request.job,
                          collective_size(trainer->request.ranks));
}

uint64_t trainer_heartbeat(struct trainer *trainer)
{
    return trainer->mailbox.heartbeat;
}

enum td_status trainer_join(struct trainer *trainer, struct td_error *err)
{
    thread_join(&trainer->thread);
    if (trainer->result != TD_OK)
        *err = trainer->error;
    return trainer->result;
}

void trainer_destroy(struct trainer *trainer)
{
    if (!trainer)
        return;
    trainer_stop(trainer);
    thread_join(&trainer->thread);
    mailbox_destroy(&trainer->mailbox);
    job_destroy(trainer->request.job);
    free(trainer);
}
