/* Times the job's intervals that are given in seconds. Loop thread only. */
#pragma once

#include <uv.h>

#include "daemon/trainer/trainer.h"

struct chore_timers {
    uv_timer_t timers[CHORE_COUNT];
    struct trainer *trainer;
};

void chore_timers_init(struct chore_timers *chores, uv_loop_t *loop);
void chore_timers_close(struct chore_timers *chores);

/* Follows the trainer's intervals and phase: timers run only while it trains. One whose interval is
 * unchanged keeps its beat. */
void chore_timers_update(struct chore_timers *chores, struct trainer *trainer);
