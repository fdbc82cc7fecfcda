#include "daemon/loop/periodic_timers.h"

#include <math.h>

void periodic_timers_init(struct periodic_timers *periodic, uv_loop_t *loop)
{
    for (int i = 0; i < PERIODIC_COUNT; i++) {
        uv_timer_init(loop, &periodic->timers[i]);
        periodic->timers[i].data = periodic;
    }
}

static void on_due(uv_timer_t *timer)
{
    struct periodic_timers *periodic = timer->data;
    trainer_action_due(periodic->trainer, (enum periodic)(timer - periodic->timers));
}

void periodic_timers_update(struct periodic_timers *periodic, struct trainer *trainer)
{
    struct interval intervals[PERIODIC_COUNT];
    bool training = trainer_phase(trainer) == RUN_RUNNING;
    trainer_intervals(trainer, intervals);
    periodic->trainer = trainer;
    for (int i = 0; i < PERIODIC_COUNT; i++) {
        uv_timer_t *timer = &periodic->timers[i];
        if (!training || intervals[i].unit != INTERVAL_SECONDS) {
            uv_timer_stop(timer);
            continue;
        }
        uint64_t period_ms = (uint64_t)fmin(fmax(1, round(1000 * intervals[i].count)), 1e15);
        if (!uv_is_active((uv_handle_t *)timer) || uv_timer_get_repeat(timer) != period_ms)
            uv_timer_start(timer, on_due, period_ms, period_ms);
    }
}
