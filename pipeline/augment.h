/* Flips, turns and shifts. Each is a function of the seed and the number of the example. */
#pragma once

#include "pipeline/options.h"

/* In this order: transpose, mirror, shift. */
struct placement {
    bool transpose, mirror_rows, mirror_columns;
    int down, right;
};

struct placements {
    struct placement input, target; /* the same change, each in its own pixels */
};

static inline bool augment_moves_pixels(const struct augment_options *augment)
{
    return augment->flip != FLIP_NONE || augment->rotate90 || augment->shift > 0;
}

struct placements augment_choose(const struct pipeline_options *options, int64_t example);

/* Writes samples of the same type and shape to `out`. A shift brings in zeros. */
void augment_place(const struct samples *in, struct placement placement, void *out);
