#include "pipeline/codec/transform.h"

#include <assert.h>
#include <math.h>
#include <stb_image_resize.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/decoders.h"

static void replace(struct samples *image, struct samples with)
{
    free(image->data);
    *image = with;
}

/* Integers are rounded; `value` is one that the type holds, but for rounding errors. */
static void sample_set(struct samples *image, size_t index, double value)
{
    struct sample_type_info info = sample_type_info(image->type);
    assert(image->type != SAMPLE_FLOAT16);
    if (image->type == SAMPLE_FLOAT32) {
        ((float *)image->data)[index] = (float)value;
    } else if (image->type == SAMPLE_FLOAT64) {
        ((double *)image->data)[index] = value;
    } else {
        double top = nextafter(info.maximum, 0);
        int64_t whole = llrint(fmax(fmin(value, top), -info.maximum - 1));
        memcpy((char *)image->data + index * info.size_bytes, &whole, info.size_bytes);
    }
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

static enum td_status convert_type(const struct samples *from, enum sample_type type,
                                   struct samples *to, struct td_error *err)
{
    *to = (struct samples){type, from->shape, NULL};
    TD_TRY(image_allocate(to, err));
    for (size_t i = 0; i < shape_size(from->shape); i++)
        sample_set(to, i, sample_get(from, i));
    return TD_OK;
}

/* For uint8, uint16 and float32. The caller frees to->data whatever the outcome. */
static enum td_status resample(const struct samples *from, int height, int width,
                               struct samples *to, struct td_error *err)
{
    stbir_datatype type = from->type == SAMPLE_UINT8    ? STBIR_TYPE_UINT8
                          : from->type == SAMPLE_UINT16 ? STBIR_TYPE_UINT16
                                                        : STBIR_TYPE_FLOAT;
    *to = (struct samples){from->type, shape_of_image(height, width, from->shape.channels), NULL};
    TD_TRY(image_allocate(to, err));
    return stbir_resize(from->data, from->shape.width, from->shape.height, 0, to->data, width,
                        height, 0, type, from->shape.channels, STBIR_ALPHA_CHANNEL_NONE, 0,
                        STBIR_EDGE_CLAMP, STBIR_EDGE_CLAMP, STBIR_FILTER_TRIANGLE,
                        STBIR_FILTER_TRIANGLE, STBIR_COLORSPACE_LINEAR, NULL)
               ? TD_OK
               : td_no_memory(err);
}

static enum td_status resample_as_floats(const struct samples *from, int height, int width,
                                         struct samples *to, struct td_error *err)
{
    struct samples floats = {0}, resized = {0};
    enum td_status st = convert_type(from, SAMPLE_FLOAT32, &floats, err);
    if (st == TD_OK)
        st = resample(&floats, height, width, &resized, err);
    if (st == TD_OK)
        st = convert_type(&resized, from->type, to, err);
    free(floats.data);
    free(resized.data);
    return st;
}

enum td_status image_resize(struct samples *image, int height, int width, struct td_error *err)
{
    enum { MAX_CHANNELS = 64 }; /* stb's limits, with offsets that fit an int */
    if (image->shape.height == height && image->shape.width == width)
        return TD_OK;
    if (image->shape.channels > MAX_CHANNELS || shape_size(image->shape) > INT32_MAX / 2 ||
        samples_size_bytes(image) > INT32_MAX)
        return td_fail(err, TD_BAD_DATA, "a picture of %s is too large to resize",
                       shape_format(image->shape).text);
    bool direct = image->type == SAMPLE_UINT8 || image->type == SAMPLE_UINT16 ||
                  image->type == SAMPLE_FLOAT32;
    struct samples out = {0};
    enum td_status st = (direct ? resample : resample_as_floats)(image, height, width, &out, err);
    if (st == TD_OK)
        replace(image, out);
    else
        free(out.data);
    return st;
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
