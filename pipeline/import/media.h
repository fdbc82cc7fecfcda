/* Makes a picture or a sound what a job asks for. Any thread. The caller adds the file's name to
 * an error, and frees the samples' data whatever the outcome. */
#pragma once

#include "base/status.h"
#include "pipeline/fit.h"

/* Converts the channels of a decoded picture; then FIT_EXACT checks its size, FIT_CROP leaves it
 * and the others change it. A shape without height and width takes a picture of as many values.
 * NaN and infinity are errors. */
enum td_status media_fit_image(struct samples *image, struct fitting fitting, struct td_error *err);

/* Checks or converts the rate of a decoded sound, and converts its channels. Unless the fit is
 * exact, a short one is padded with silence; all but FIT_CROP also cut a long one. */
enum td_status media_fit_sound(struct samples *sound, int rate, const struct tensor_options *tensor,
                               enum fit fit, struct td_error *err);

/* If the input is the target made `scale` times smaller, but its size had to be rounded, this
 * lessens the two shapes to the part where they agree, and returns true. */
bool media_trim_pair(struct shape *input, struct shape *target, int scale);
