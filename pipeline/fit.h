/* Makes decoded samples the shape that a job asks for. Any thread. */
#pragma once

#include "pipeline/codec/image.h"
#include "pipeline/options.h"

/* TD_BAD_DATA, with the setting that would help, unless `fit` can turn a picture of `found` height
 * and width into `wanted`. The caller adds the file's name. */
enum td_status fit_check(struct shape found, struct shape wanted, enum fit fit,
                         struct td_error *err);

/* The window that evaluation and prediction cut. */
struct window fit_centre(struct shape found, struct shape wanted);

/* Checks the size, converts the channels, then resizes or cuts the centre. `image->data` came from
 * malloc, may be replaced, and stays the caller's on every outcome. */
enum td_status fit_samples(struct samples *image, struct shape wanted, enum fit fit,
                           struct td_error *err);
