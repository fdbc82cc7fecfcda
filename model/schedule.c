#include <math.h>

#include "model/model.h"

double schedule_rate(const struct schedule_options *schedule, int64_t step)
{
    double rate = schedule->learning_rate;
    double progress = schedule->decay_steps > 0 ? (double)step / (double)schedule->decay_steps : 0;
    if (schedule->kind == SCHEDULE_EXPONENTIAL)
        rate *= pow(schedule->decay_rate, progress);
    else if (schedule->kind == SCHEDULE_COSINE)
        rate *= (1 + cos(M_PI * fmin(progress, 1))) / 2;
    if (step < schedule->warmup_steps)
        rate *= (double)(step + 1) / (double)schedule->warmup_steps;
    return rate;
}
