/* Pictures, from the values of a batch or ready drawn. */
#include <math.h>
#include <string.h>

#include "events/entry.h"
#include "pipeline/codec/image.h"

struct image_payload {
    struct shape shape;
    uint8_t pixels[];
};

/* A value's grey level is (value - origin) * scale + offset, truncated. */
struct levels {
    float origin, scale, offset;
};

bool entry_emit_image(const struct entry *entry, const uint8_t *pixels, struct shape shape,
                      struct buffer *scratch)
{
    struct samples samples = {SAMPLE_UINT8, shape, (void *)pixels};
    struct td_error err;
    if (image_encode_png(&samples, PNG_EFFORT_FAST, scratch, &err) != TD_OK)
        return false;
    Events__Image image = EVENTS__IMAGE__INIT;
    image.height = shape.height;
    image.width = shape.width;
    image.colorspace = shape.channels;
    image.encoded_image_string = message_bytes(scratch);

    Events__Value value = EVENTS__VALUE__INIT;
    value.kind_case = EVENTS__VALUE__KIND_IMAGE;
    value.image = &image;
    return entry_emit_value(entry, &value);
}

static bool encode_image(const struct entry *entry, struct buffer *scratch)
{
    const struct image_payload *payload = (const void *)entry->payload;
    return entry_emit_image(entry, payload->pixels, payload->shape, scratch);
}

static bool is_finite_pixel(const float *pixel, int depth)
{
    bool finite = true;
    for (int c = 0; c < depth; c++)
        finite &= isfinite(pixel[c]) != 0;
    return finite;
}

/* TensorFlow's rule: zero is black, or mid-grey if any value is negative. */
static struct levels own_levels(const float *values, size_t count, int depth)
{
    float min = 0, max = 0;
    for (size_t i = 0; i < count; i += depth) {
        if (!is_finite_pixel(values + i, depth))
            continue;
        for (int c = 0; c < depth; c++) {
            min = values[i + c] < min ? values[i + c] : min;
            max = values[i + c] > max ? values[i + c] : max;
        }
    }
    float peak = fmaxf(-min, max), top = min < 0 ? 127 : 255;
    return (struct levels){.scale = peak < 1e-6f ? 0 : top / peak, .offset = min < 0 ? 128 : 0};
}

static void paint_pixel(uint8_t *out, const float *pixel, int depth, struct levels levels)
{
    static const uint8_t red[4] = {255, 0, 0, 255};
    bool finite = is_finite_pixel(pixel, depth);
    for (int c = 0; c < depth; c++) {
        float level = (pixel[c] - levels.origin) * levels.scale + levels.offset;
        level = level > 0 ? level : 0;
        out[c] = finite ? (uint8_t)(level < 255 ? level : 255) : red[c];
    }
}

/* Each channel is a grey tile of `grid`, in reading order. */
static void paint_tiles(uint8_t *out, struct shape grid, const float *values, struct shape shape,
                        struct levels levels)
{
    memset(out, 0, shape_size(grid));
    int columns = grid.width / shape.width;
    for (size_t y = 0; y < (size_t)shape.height; y++)
        for (size_t x = 0; x < (size_t)shape.width; x++)
            for (int c = 0; c < shape.channels; c++) {
                size_t row = y + c / columns * shape.height, column = x + c % columns * shape.width;
                paint_pixel(out + row * grid.width + column, values++, 1, levels);
            }
}

static struct shape shown_shape(struct shape shape)
{
    if (shape.channels == 1 || shape.channels == 3 || shape.channels == 4)
        return shape;
    int columns = (int)ceil(sqrt(shape.channels)), rows = (shape.channels + columns - 1) / columns;
    return shape_of_image(rows * shape.height, columns * shape.width, 1);
}

void summary_images(struct event_point at, const char *name, const float *values, int count,
                    struct shape shape, float black, float white)
{
    struct shape shown = shown_shape(shape);
    size_t size = shape_size(shape);
    for (int i = 0; i < count; i++, values += size) {
        char tag[TAG_BYTES];
        snprintf(tag, sizeof tag, "%s/image/%d", name, i);
        struct entry *entry =
            entry_create(at, encode_image, tag, sizeof(struct image_payload) + shape_size(shown));
        if (!entry)
            continue;
        struct image_payload *payload = (void *)entry->payload;
        payload->shape = shown;
        struct levels levels = black == white ? own_levels(values, size, shown.channels)
                                              : (struct levels){black, 255 / (white - black), 0.5f};
        if (shown.channels != shape.channels)
            paint_tiles(payload->pixels, shown, values, shape, levels);
        else
            for (size_t j = 0; j < size; j += shape.channels)
                paint_pixel(payload->pixels + j, values + j, shape.channels, levels);
        entry_submit(entry);
    }
}
