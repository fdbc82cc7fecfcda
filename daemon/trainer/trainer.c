#include "daemon/trainer/trainer.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/trainer/run.h"
#include "daemon/trainer/status.h"

struct trainer {
    struct trainer_request request;
    struct desk desk;
    struct thread thread;
    enum td_status result; /* the thread's until joined */
    struct td_error error;
};

static void *trainer_main(void *argument)
{
    struct trainer *trainer = argument;
    enum td_status st = run_job(&trainer->request, &trainer->desk, &trainer->error);
    enum run_phase phase = st == TD_OK          ? RUN_FINISHED
                           : st == TD_CANCELLED ? RUN_STOPPED
                                                : RUN_FAILED;
    if (phase == RUN_FAILED) {
        trainer->result = st;
        desk_lock(&trainer->desk)->error = trainer->error;
        desk_unlock(&trainer->desk);
    }
    desk_show_phase(&trainer->desk, phase);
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
    desk_init(&trainer->desk, request->wake, request->context);
    enum td_status st = thread_start(&trainer->thread, "trainer", trainer_main, trainer, err);
    if (st != TD_OK) {
        trainer_destroy(trainer);
        *out = NULL;
    }
    return st;
}

void trainer_submit(struct trainer *trainer, struct order *order)
{
    desk_submit(&trainer->desk, order);
}

struct order *trainer_take_reply(struct trainer *trainer)
{
    return desk_take_reply(&trainer->desk);
}

void trainer_stop(struct trainer *trainer)
{
    desk_request_stop(&trainer->desk);
}

void trainer_intervals(struct trainer *trainer, struct interval intervals[CHORE_COUNT])
{
    const struct board *board = desk_lock(&trainer->desk);
    memcpy(intervals, board->intervals, sizeof board->intervals);
    desk_unlock(&trainer->desk);
}

void trainer_chore_due(struct trainer *trainer, enum chore chore)
{
    if (chore != CHORE_FLUSH) {
        trainer->desk.due_chores |= chore_bit(chore);
        return;
    }
    /* A flush need not wait for the end of a step or an evaluation. */
    const struct board *board = desk_lock(&trainer->desk);
    if (board->events)
        event_log_flush(board->events);
    desk_unlock(&trainer->desk);
}

enum run_phase trainer_phase(struct trainer *trainer)
{
    enum run_phase phase = desk_lock(&trainer->desk)->phase;
    desk_unlock(&trainer->desk);
    return phase;
}

json_t *trainer_status(struct trainer *trainer)
{
    return status_to_json(&trainer->desk, trainer->request.job,
                          collective_size(trainer->request.ranks));
}

uint64_t trainer_heartbeat(struct trainer *trainer)
{
    return trainer->desk.heartbeat;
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
    desk_destroy(&trainer->desk);
    job_destroy(trainer->request.job);
    free(trainer);
}
