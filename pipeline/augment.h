/* What is done to each training example: a function of the seed and the number of the example. */
#pragma once

#include "pipeline/options.h"

/* In this order: transpose, mirror, turn and zoom about the centre, shift. */
struct placement {
    bool transpose, mirror_rows, mirror_columns;
    double radians, zoom; /* with 0 and 1, pixels move whole */
    double pixel_aspect;  /* a pixel's width over its height, by the input's pixels */
    int down, right;
};

/* Three factors, of which 1 changes nothing, and a Gaussian's deviation in pixels. */
struct look {
    double brightness, contrast, saturation, blur;
};

struct change {
    struct placement placement;
    struct look look;
};

struct changes {
    struct change input, target; /* the same movement, each in its own pixels */
};

static inline bool placement_is_whole(const struct placement *placement)
{
    return placement->radians == 0 && placement->zoom == 1;
}

static inline bool look_recolors(const struct look *look)
{
    return look->brightness != 1 || look->contrast != 1 || look->saturation != 1;
}

/* As opposed to only moving whole pixels. */
static inline bool change_computes_values(const struct change *change)
{
    return !placement_is_whole(&change->placement) || look_recolors(&change->look) ||
           change->look.blur > 0;
}

/* Whether augment_choose ever changes anything. Noise is not its business. */
static inline bool augment_changes_pixels(const struct augment_options *a)
{
    return a->flip != FLIP_NONE || a->rotate90 || a->shift > 0 || a->rotate > 0 || a->zoom > 0 ||
           a->brightness > 0 || a->contrast > 0 || a->saturation > 0 || a->blur > 0;
}

struct changes augment_choose(const struct pipeline_options *options, int64_t example);

/* Where a row or a column of the result lies in the source: at start + y * down + x * across. */
struct source_axis {
    double start, down, across;
};

struct source_map {
    struct source_axis row, column;
};

struct source_map augment_source_map(const struct placement *placement, struct shape shape);

/* Writes samples of the same type and shape to `out`, and never blends two: each pixel is a copy of
 * the nearest. What comes in from outside is zero. */
void augment_place(const struct samples *in, const struct placement *placement, void *out);
