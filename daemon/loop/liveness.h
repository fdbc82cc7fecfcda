/* Tells a stuck trainer from a slow one. Loop thread only.
 *
 * A trainer is alive while its heartbeat grows. When one step outlasts the watchdog's period, or
 * the CPUs are taken, there is no heartbeat, but some thread is running, ready to run or waiting
 * for a disk. That counts too, up to a limit that an endless loop reaches. Threads that all sleep,
 * as in a deadlock, do not. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum { LONGEST_STEP_SECONDS = 3600 };

/* Zero-initialise it. */
struct liveness {
    uint64_t heartbeat;
    double quiet_seconds; /* since the heartbeat last grew */
};

/* `elapsed_seconds` is the time since the last call. Threads named `ignored` are not the trainer's,
 * and neither is the caller. */
bool liveness_check(struct liveness *liveness, uint64_t heartbeat, double elapsed_seconds,
                    const char *ignored);
