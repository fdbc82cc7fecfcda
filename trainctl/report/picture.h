/* Turns what a model sees and gives into pictures for a page. */
#pragma once

#include "base/buffer.h"
#include "pipeline/codec/image.h"
#include "pipeline/options.h"

/* Scaled values, and how to show them. */
struct view {
    const struct tensor_options *tensor;
    const float *values;
    struct shape shape;
    double black, white; /* as shares of the tensor's range */
};

static inline bool tensor_is_picture(const struct tensor_options *tensor)
{
    return tensor->shape.height > 1 && tensor->shape.width > 1 && !tensor->sample_rate;
}

/* Samples of more than 8 bits seldom fill their range, so they are stretched. */
struct view view_of(const struct tensor_options *tensor, const float *values, struct shape shape);

/* Lays a colour over a pixel that has been made grey. Its channels go from 0 to 255. */
typedef void picture_tint(const void *context, int y, int x, double rgb[static 3]);

struct picture {
    struct view view;
    int side;           /* the most pixels across and down */
    bool crop;          /* a larger picture shows its middle, instead of shrinking */
    picture_tint *tint; /* or NULL */
    const void *context;
    const char *caption;
};

/* Three or four channels are shown as colours; of any other number, the first as grey. */
enum td_status picture_write(struct buffer *page, const struct picture *picture,
                             struct td_error *err);

static inline void picture_blend(double rgb[static 3], const unsigned char *colour, double share)
{
    for (int i = 0; i < 3; i++)
        rgb[i] += share * (colour[i] - rgb[i]);
}
