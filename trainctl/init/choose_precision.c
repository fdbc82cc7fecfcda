#include "trainctl/init/choose_precision.h"

#include <math.h>

/* In a step's forward pass. With fewer, other work takes the time. */
static const double LEAST_MULTIPLY_ADDS = 1e8;
/* A brief timing can be off by this much, and bfloat16 is seldom the slower. */
static const double TIMING_ERROR = 1.15;

static double step_multiply_adds(const struct trial *trial)
{
    double sum = 0;
    for (int i = 0; i < model_topology(trial->model)->layer_count; i++)
        sum += model_multiply_adds(trial->model, i);
    return sum * trial->job->pipeline.batch_size;
}

enum td_status choose_precision(struct choices *choices, struct trial *trial, double *step_seconds,
                                struct td_error *err)
{
    choices->speedup = 1;
    if (step_multiply_adds(trial) < LEAST_MULTIPLY_ADDS || !engine_bfloat16_name(trial->engine))
        return TD_OK;
    double seconds;
    TD_TRY(trial_set_precision(trial, PRECISION_BFLOAT16, err));
    TD_TRY(trial_time_step(trial, 0.05, &seconds, err));
    if (seconds > TIMING_ERROR * *step_seconds)
        return trial_set_precision(trial, PRECISION_FLOAT32, err);
    choices->speedup = fmax(1, *step_seconds / seconds);
    *step_seconds = seconds;
    recipe_set(choices->recipe, SECTION_TRAIN, "precision", "bfloat16",
               "Faster on this CPU. One without the instructions trains in float32.");
    return TD_OK;
}
