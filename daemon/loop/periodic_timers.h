/* Times the job's intervals that are given in seconds. Loop thread only. */
#pragma once

#include <uv.h>

#include "daemon/trainer/trainer.h"

struct periodic_timers {
    uv_timer_t timers[PERIODIC_COUNT];
    struct trainer *trainer;
};

void periodic_timers_init(struct periodic_timers *periodic, uv_loop_t *loop);

/* Follows the trainer's intervals and phase: timers run only while it trains. One whose interval is
 * unchanged keeps its beat. */
void periodic_timers_update(struct periodic_timers *periodic, struct trainer *trainer);
