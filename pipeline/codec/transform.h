/* Makes a decoded picture fit a shape. Any thread.
 *
 * Each function takes a picture whose `data` came from malloc, and may replace it. The type, which
 * is not float16, stays. On failure the picture is unchanged. */
#pragma once

#include <math.h>

#include "base/status.h"
#include "pipeline/codec/image.h"

/* Between grey, grey with alpha, RGB and RGBA. Grey is repeated, colour is weighed as in Rec. 601,
 * alpha is dropped or else opaque. Other counts of channels must already match: TD_BAD_DATA. */
enum td_status image_set_channels(struct samples *image, int channels, struct td_error *err);

/* Stretches to the size with a triangle filter, which is widened when shrinking so that
 * nothing aliases, treating every channel alike. Does nothing to a picture of that size. */
enum td_status image_resize(struct samples *image, int height, int width, struct td_error *err);

/* A part of a picture, in pixels from its top left corner. */
struct region {
    double top, left, height, width;
};

/* The same for a region inside the picture. With `nearest`, each pixel is a copy of the nearest
 * one, for values that must not be blended. */
enum td_status image_resize_region(struct samples *image, struct region region, int height,
                                   int width, bool nearest, struct td_error *err);

/* Puts the picture at `top`, `left` on a ground of zeros that has room for it. */
enum td_status image_pad(struct samples *image, int top, int left, int height, int width,
                         struct td_error *err);

/* `window` must lie inside the picture. */
void image_crop(struct samples *image, struct window window);

/* Turns a picture stored in the EXIF or TIFF `orientation`, 1 to 8, upright. Others mean 1. */
enum td_status image_turn_upright(struct samples *image, int orientation, struct td_error *err);

static inline bool nodata_marks(struct nodata nodata, double value)
{
    return nodata.declared && (value == nodata.value || (isnan(value) && isnan(nodata.value)));
}

/* Gives the marked values the mean of the others in their channel, or 0 if there are none. */
void image_fill_nodata(struct samples *image, struct nodata nodata);
