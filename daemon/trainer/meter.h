/* Recent rates: steps per second, and the shares of time spent waiting for input and for other
 * ranks. Pauses do not count. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Running totals. */
struct meter_reading {
    double seconds, input_seconds, communication_seconds;
    int64_t steps;
};

struct rates {
    double steps_per_second, input_wait_fraction, communication_fraction;
};

/* The rates cover the time from `older` on, which is between one window and two. */
struct meter {
    struct meter_reading older, newer;
};

void meter_restart(struct meter *meter, struct meter_reading now);
struct rates meter_update(struct meter *meter, struct meter_reading now);
