#include "pipeline/plan.h"

#include <limits.h>
#include <math.h>

void plan_training(struct plan *plan)
{
    const struct pipeline_options *options = &plan->options;
    plan->passes = options->num_epochs > 0 ? options->num_epochs : INT64_MAX;
    plan->shuffle = options->shuffle;
    plan->cut = CUT_RANDOM;
    plan->crops = options->crops;
    plan->thinning = options->thinning;
    plan->window = options->shuffle ? options->min_after_dequeue + 1 : 1;
    plan->batch_size = options->batch_size;
    /* Between draws the window is one short. Each thread needs room for one record's crops. */
    int least = plan->crops * (options->num_threads + 1);
    plan->prefetch = options->capacity - (plan->window - 1);
    if (plan->prefetch < least)
        plan->prefetch = least;
    /* What is left out takes a place on its way too. */
    plan->prefetch = (int)fmin(plan->prefetch / fmax(plan_thinned(plan, 1), 0.25), INT_MAX / 2);
}

void plan_evaluation(struct plan *plan, bool whole_images)
{
    plan->passes = plan->crops = plan->window = 1;
    plan->cut = whole_images ? CUT_WHOLE : CUT_CENTRE;
    plan->any_size = whole_images;
    plan->batch_size = whole_images ? plan->ranks : plan->options.batch_size;
    plan->prefetch = plan->batch_size + plan->options.num_threads;
}

size_t plan_element_count(const struct plan *plan)
{
    return (size_t)plan->window + (size_t)plan->prefetch + (size_t)plan->batch_size + 1;
}
