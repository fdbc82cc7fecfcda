/* `normalize = percentile`: each picture's own dark and bright levels become the ends of `range`,
 * and a target that is a picture is stretched as its input is. Any thread. */
#pragma once

#include "base/batch.h"
#include "pipeline/scaling.h"

#define LOW_PERCENTILE 1.0
#define HIGH_PERCENTILE 99.8

/* Of all of a picture's values, by the nearest rank. If the two are equal, the span is 1.
 * LEVELS_UNCHANGED unless the job normalizes. */
struct levels levels_of(const struct pipeline_options *options, const struct samples *picture);

/* Those of the target, given its input's. Numbers and classes are not stretched. */
static inline struct levels levels_of_target(const struct pipeline_options *options,
                                             struct levels input)
{
    return !options->classes && shape_is_spatial(options->target.shape) ? input : LEVELS_UNCHANGED;
}

/* As scaling_init and scaling_range, for one picture. The range is where the two ends of the stored
 * scale have gone. */
void levels_scaling(struct scaling *scaling, const struct tensor_options *tensor,
                    enum sample_type type, struct levels levels);
struct value_range levels_range(struct value_range range, struct levels levels);
