#include "daemon/trainer/meter.h"

#include <math.h>

#define WINDOW_SECONDS 2.0

void meter_restart(struct meter *meter, struct meter_reading now)
{
    meter->older = meter->newer = now;
}

struct rates meter_update(struct meter *meter, struct meter_reading now)
{
    if (now.seconds - meter->newer.seconds >= WINDOW_SECONDS) {
        meter->older = meter->newer;
        meter->newer = now;
    }
    const struct meter_reading *then = &meter->older;
    double seconds = now.seconds - then->seconds;
    return (struct rates){
        .steps_per_second = (double)(now.steps - then->steps) / seconds,
        .input_wait_fraction = fmin(1, (now.input_seconds - then->input_seconds) / seconds),
        .communication_fraction =
            fmin(1, (now.communication_seconds - then->communication_seconds) / seconds),
    };
}
