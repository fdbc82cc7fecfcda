/* Makes a decoded picture fit a shape. Any thread.
 *
 * Each function takes a picture whose `data` came from malloc, and may replace it. The type stays.
 * On failure the picture is unchanged. */
#pragma once

#include "daemon/base/status.h"
#include "pipeline/codec/image.h"

/* Between grey, grey with alpha, RGB and RGBA. Grey is repeated, colour is weighed as in Rec. 601,
 * alpha is dropped or else opaque. Other counts of channels must already match: TD_BAD_DATA. */
enum td_status image_set_channels(struct samples *image, int channels, struct td_error *err);

/* Stretches to the size with a triangle filter, which is widened when shrinking (as Pillow's
 * BILINEAR), treating every channel alike. Does nothing to a picture of that size. */
enum td_status image_resize(struct samples *image, int height, int width, struct td_error *err);

/* `window` must lie inside the picture. */
void image_crop(struct samples *image, struct window window);
