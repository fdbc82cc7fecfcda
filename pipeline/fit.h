/* Makes decoded samples the shape that a job asks for. Any thread. */
#pragma once

#include "pipeline/codec/image.h"
#include "pipeline/options.h"

/* TD_BAD_DATA, with the setting that would help, unless `fit` can turn a picture of `found` height
 * and width into `wanted`. The caller adds the file's name. */
enum td_status fit_check(struct shape found, struct shape wanted, enum fit fit,
                         struct td_error *err);

/* Whether the whole of a picture, or all that has the shape's proportions, is scaled to the shape.
 */
static inline bool fit_resizes(enum fit fit)
{
    return fit == FIT_RESIZE || fit == FIT_PAD || fit == FIT_CENTER_CROP;
}

/* How one of a job's two tensors is fitted. */
struct fitting {
    struct shape shape;
    enum fit fit;
    bool nearest; /* its values stand for classes, and are never blended */
    int scale;    /* of a target that enlarges the input, whose bars it must match; else 1 */
};

struct fitting fitting_of_input(const struct pipeline_options *options);
struct fitting fitting_of_target(const struct pipeline_options *options);

/* The part of the shape that a picture of `found` height and width fills: all but the bars of pad.
 */
struct window fit_filled(struct shape found, struct fitting fitting);

/* Checks the size, converts the channels, then resizes, pads or cuts the centre. `image->data` came
 * from malloc, may be replaced, and stays the caller's on every outcome. */
enum td_status fit_samples(struct samples *image, struct fitting fitting, struct td_error *err);
