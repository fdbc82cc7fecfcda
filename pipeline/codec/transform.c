#include "pipeline/codec/transform.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/decoders.h"

static void replace(struct samples *image, struct samples with)
{
    free(image->data);
    *image = with;
}

/* Rec. 601 in 16-bit fixed point. The weights add up to one, so grey stays as it is. */
enum { RED_WEIGHT = 19595, GREEN_WEIGHT = 38470, BLUE_WEIGHT = 7471, WHOLE_WEIGHT = 65536 };

static void convert_bytes(const uint8_t *from, int have, uint8_t *to, int want, size_t pixels)
{
    for (size_t i = 0; i < pixels; i++, from += have, to += want) {
        int red = from[0], green = from[have >= 3 ? 1 : 0], blue = from[have >= 3 ? 2 : 0];
        if (want >= 3) {
            to[0] = (uint8_t)red;
            to[1] = (uint8_t)green;
            to[2] = (uint8_t)blue;
        } else {
            int sum = red * RED_WEIGHT + green * GREEN_WEIGHT + blue * BLUE_WEIGHT;
            to[0] = (uint8_t)((sum + WHOLE_WEIGHT / 2) / WHOLE_WEIGHT);
        }
        if (want % 2 == 0)
            to[want - 1] = have % 2 == 0 ? from[have - 1] : UINT8_MAX;
    }
}

static void convert_any(const struct samples *from, struct samples *to, size_t pixels)
{
    size_t have = (size_t)from->shape.channels, want = (size_t)to->shape.channels;
    double opaque = fmax(sample_type_info(from->type).maximum, 1);
    for (size_t i = 0; i < pixels; i++) {
        double rgb[3];
        for (size_t c = 0; c < 3; c++)
            rgb[c] = sample_get(from, i * have + (have >= 3 ? c : 0));
        if (want < 3)
            rgb[0] =
                (rgb[0] * RED_WEIGHT + rgb[1] * GREEN_WEIGHT + rgb[2] * BLUE_WEIGHT) / WHOLE_WEIGHT;
        for (size_t c = 0; c < (want >= 3 ? 3 : 1); c++)
            sample_set(to, i * want + c, rgb[c]);
        if (want % 2 == 0)
            sample_set(to, (i + 1) * want - 1,
                       have % 2 == 0 ? sample_get(from, (i + 1) * have - 1) : opaque);
    }
}

enum td_status image_set_channels(struct samples *image, int channels, struct td_error *err)
{
    struct shape shape = image->shape;
    if (shape.channels == channels)
        return TD_OK;
    if (shape.channels > 4 || channels > 4)
        return td_fail(err, TD_BAD_DATA, "expected %d channels, found %d", channels,
                       shape.channels);
    struct samples out = {image->type, shape_of_image(shape.height, shape.width, channels), NULL};
    TD_TRY(image_allocate(&out, err));
    size_t pixels = (size_t)shape.height * (size_t)shape.width;
    if (image->type == SAMPLE_UINT8)
        convert_bytes(image->data, shape.channels, out.data, channels, pixels);
    else
        convert_any(image, &out, pixels);
    replace(image, out);
    return TD_OK;
}

static size_t pixel_bytes(const struct samples *image)
{
    return (size_t)image->shape.channels * sample_type_info(image->type).size_bytes;
}

void image_crop(struct samples *image, struct window window)
{
    size_t bytes = pixel_bytes(image), row_bytes = (size_t)window.width * bytes;
    char *data = image->data;
    for (size_t y = 0; y < (size_t)window.height; y++) {
        size_t first = ((size_t)window.top + y) * (size_t)image->shape.width + (size_t)window.left;
        memmove(data + y * row_bytes, data + first * bytes, row_bytes);
    }
    image->shape = shape_of_image(window.height, window.width, image->shape.channels);
}

enum td_status image_pad(struct samples *image, int top, int left, int height, int width,
                         struct td_error *err)
{
    struct samples out = {image->type, shape_of_image(height, width, image->shape.channels), NULL};
    TD_TRY(image_allocate(&out, err));
    memset(out.data, 0, samples_size_bytes(&out));
    size_t bytes = pixel_bytes(image), row_bytes = (size_t)image->shape.width * bytes;
    for (size_t y = 0; y < (size_t)image->shape.height; y++)
        memcpy((char *)out.data + (((size_t)top + y) * (size_t)width + (size_t)left) * bytes,
               (const char *)image->data + y * row_bytes, row_bytes);
    replace(image, out);
    return TD_OK;
}

struct window stored_window(struct window upright, struct shape stored, int orientation)
{
    struct window window = upright;
    if (orientation_transposes(orientation))
        window = (struct window){upright.left, upright.top, upright.width, upright.height};
    if (orientation == 3 || orientation == 4 || orientation == 6 || orientation == 7)
        window.top = stored.height - window.top - window.height;
    if (orientation == 2 || orientation == 3 || orientation == 7 || orientation == 8)
        window.left = stored.width - window.left - window.width;
    return window;
}

/* The index in the stored picture of an upright pixel. */
static ptrdiff_t stored_index(int y, int x, struct shape stored, int orientation)
{
    struct window pixel = stored_window((struct window){y, x, 1, 1}, stored, orientation);
    return (ptrdiff_t)pixel.top * stored.width + pixel.left;
}

enum td_status image_turn_upright(struct samples *image, int orientation, struct td_error *err)
{
    if (orientation < 2 || orientation > 8)
        return TD_OK;
    struct samples out = {image->type, upright_shape(image->shape, orientation), NULL};
    TD_TRY(image_allocate(&out, err));
    ptrdiff_t bytes = (ptrdiff_t)pixel_bytes(image);
    char *to = out.data;
    for (int y = 0; y < out.shape.height; y++) {
        ptrdiff_t first = stored_index(y, 0, image->shape, orientation);
        ptrdiff_t step = stored_index(y, 1, image->shape, orientation) - first;
        for (int x = 0; x < out.shape.width; x++, to += bytes)
            memcpy(to, (const char *)image->data + (first + x * step) * bytes, (size_t)bytes);
    }
    replace(image, out);
    return TD_OK;
}

void image_fill_nodata(struct samples *image, struct nodata nodata)
{
    size_t channels = (size_t)image->shape.channels, size = shape_size(image->shape);
    for (size_t channel = 0; nodata.declared && channel < channels; channel++) {
        double sum = 0, count = 0;
        for (size_t i = channel; i < size; i += channels) {
            double value = sample_get(image, i);
            bool known = !nodata_marks(nodata, value) && isfinite(value);
            sum += known ? value : 0;
            count += known;
        }
        for (size_t i = channel; i < size; i += channels)
            if (nodata_marks(nodata, sample_get(image, i)))
                sample_set(image, i, sum / fmax(count, 1));
    }
}
