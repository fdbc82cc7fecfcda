/* Augmentation that computes new values: colour, blur, and one bilinear resampling for all of the
 * geometry. It works on floats in the units of the stored samples, with plain arithmetic in a fixed
 * order, so that the bits are the same on every CPU. Any thread. */
#pragma once

#include "base/buffer.h"
#include "pipeline/augment.h"
#include "pipeline/scaling.h"

/* Writes `in`, changed and then scaled, to `out`. What comes in from outside is a stored zero.
 * `scratch` is for reuse between calls; if memory runs out it is failed, and nothing is written. */
void render_change(const struct samples *in, const struct change *change,
                   const struct scaling *scaling, struct buffer *scratch, float *out);
