#include "daemon/loop/chore_timers.h"

#include <math.h>

void chore_timers_init(struct chore_timers *chores, uv_loop_t *loop)
{
    for (int i = 0; i < CHORE_COUNT; i++) {
        uv_timer_init(loop, &chores->timers[i]);
        chores->timers[i].data = chores;
    }
}

void chore_timers_close(struct chore_timers *chores)
{
    for (int i = 0; i < CHORE_COUNT; i++)
        uv_close((uv_handle_t *)&chores->timers[i], NULL);
}

static void on_due(uv_timer_t *timer)
{
    struct chore_timers *chores = timer->data;
    trainer_chore_due(chores->trainer, (enum chore)(timer - chores->timers));
}

void chore_timers_update(struct chore_timers *chores, struct trainer *trainer)
{
    struct interval intervals[CHORE_COUNT];
    bool training = trainer_phase(trainer) == RUN_RUNNING;
    trainer_intervals(trainer, intervals);
    chores->trainer = trainer;
    for (int i = 0; i < CHORE_COUNT; i++) {
        uv_timer_t *timer = &chores->timers[i];
        if (!training || intervals[i].unit != INTERVAL_SECONDS) {
            uv_timer_stop(timer);
            continue;
        }
        uint64_t period_ms = (uint64_t)fmin(fmax(1, round(1000 * intervals[i].count)), 1e15);
        if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_repeat(timer) != period_ms)
            uv_timer_start(timer, on_due, period_ms, period_ms);
    }
}
