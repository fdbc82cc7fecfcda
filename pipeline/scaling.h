/* From stored samples to what the model sees, and back. Integers map 0...full_scale onto `range`;
 * floats do so only if the job gives a full_scale. Then `mean` and `stddev` apply. Lists and CSV
 * cells are float32, whatever they hold. The bits are the same on every CPU. */
#pragma once

#include "pipeline/options.h"

/* value = sample * gain + offset */
struct scaling {
    enum sample_type type;
    int period; /* the arrays repeat the channels up to this length; 1 if all are alike */
    float gain[MAX_CHANNEL_VALUES], offset[MAX_CHANNEL_VALUES];
};

/* A `mean` or `stddev` that is still `auto` is left out. */
void scaling_init(struct scaling *scaling, const struct tensor_options *tensor,
                  enum sample_type type);

/* `count` samples, beginning with a pixel's first channel. */
void scaling_apply(const struct scaling *scaling, const void *samples, size_t count, float *out);
/* The inverse. Integers are rounded and clipped to their type, and NaN becomes 0. */
void scaling_undo(const struct scaling *scaling, const float *values, size_t count, void *out);

/* The samples of this type that become the two ends of `range`. */
struct value_range scaling_stored_range(const struct tensor_options *tensor, enum sample_type type);

/* Where the two ends of `range` lie in a channel, once `mean` and `stddev` have applied.
 * Sound swings both ways, so its low end is the negative of its high one. */
struct value_range scaling_range(const struct tensor_options *tensor, int channel);
