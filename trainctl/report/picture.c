#include "trainctl/report/picture.h"

#include <stdlib.h>

#include "base/scoped.h"
#include "pipeline/codec/transform.h"
#include "pipeline/scaling.h"
#include "trainctl/report/page.h"

static int shown_channels(struct shape shape)
{
    return shape.channels == 3 || shape.channels == 4 ? 3 : 1;
}

static double share_of(const struct view *view, size_t pixel, int channel)
{
    struct value_range range = scaling_range(view->tensor, channel);
    double value = view->values[pixel * (size_t)view->shape.channels + (size_t)channel];
    return (value - range.low) / (range.high - range.low);
}

struct view view_of(const struct tensor_options *tensor, const float *values, struct shape shape)
{
    struct view view = {tensor, values, shape, 0, 1};
    if (tensor_type(tensor) == SAMPLE_UINT8)
        return view;
    double low = INFINITY, high = -INFINITY;
    for (size_t pixel = 0; pixel < (size_t)shape.height * (size_t)shape.width; pixel++) {
        for (int channel = 0; channel < shown_channels(shape); channel++) {
            double share = share_of(&view, pixel, channel);
            low = fmin(low, share);
            high = fmax(high, share);
        }
    }
    return high > low ? (struct view){tensor, values, shape, low, high} : view;
}

static void paint(const struct picture *picture, struct window window, int step, int channels,
                  uint8_t *out)
{
    const struct view *view = &picture->view;
    for (int y = window.top; y < window.top + window.height; y += step) {
        for (int x = window.left; x < window.left + window.width; x += step) {
            size_t pixel = (size_t)y * (size_t)view->shape.width + (size_t)x;
            double rgb[3];
            for (int i = 0; i < 3; i++) {
                double share = share_of(view, pixel, i % shown_channels(view->shape));
                rgb[i] =
                    255 * fmin(1, fmax(0, (share - view->black) / (view->white - view->black)));
            }
            if (picture->tint) {
                rgb[0] = rgb[1] = rgb[2] = (rgb[0] + rgb[1] + rgb[2]) / 3;
                picture->tint(picture->context, y, x, rgb);
            }
            for (int i = 0; i < channels && i < 3; i++)
                *out++ = (uint8_t)lround(rgb[i]);
        }
    }
}

enum td_status picture_write(struct buffer *page, const struct picture *picture,
                             struct td_error *err)
{
    struct shape shape = picture->view.shape;
    int side = picture->side;
    int height = picture->crop && shape.height > side ? side : shape.height;
    int width = picture->crop && shape.width > side ? side : shape.width;
    struct window window = {(shape.height - height) / 2, (shape.width - width) / 2, height, width};
    int channels = picture->tint ? 3 : shown_channels(shape);
    /* Of a very large picture, nine pixels or more for each that is shown are enough. */
    int step = (int)fmax(1, fmax(height, width) / (3 * side));
    struct samples image = {
        SAMPLE_UINT8,
        shape_of_image((height + step - 1) / step, (width + step - 1) / step, channels), NULL};
    image.data = malloc(shape_size(image.shape));
    if (!image.data)
        return td_no_memory(err);
    paint(picture, window, step, channels, image.data);

    double scale = fmin(1, side / fmax(height, width));
    SCOPED(buffer_free) struct buffer png = {0};
    enum td_status st = image_resize(&image, (int)fmax(1, round(height * scale)),
                                     (int)fmax(1, round(width * scale)), err);
    if (st == TD_OK)
        st = image_encode_png(&image, PNG_EFFORT_FAST, &png, err);
    free(image.data);
    if (st == TD_OK)
        page_picture(page, &png, picture->caption);
    return st;
}
