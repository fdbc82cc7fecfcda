#include "pipeline/target/mask_file.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/codec/transform.h"

/* A stored value. That of a grey pixel is the same three times. */
struct colour {
    double red, green, blue;
};

enum { UNKNOWN = -1, IGNORED = 0, FAINT = 8 };

struct coding {
    const struct pipeline_options *options;
    const struct palette *palette; /* if the pixels are its indices, and its colours count */
    int top;                       /* of two classes that are 0 and this, and cut at half; or 0 */
};

static struct colour grey(double value)
{
    return (struct colour){value, value, value};
}

static bool is_grey(struct colour colour)
{
    return colour.red == colour.green && colour.red == colour.blue;
}

static bool same(struct colour a, struct colour b)
{
    return a.red == b.red && a.green == b.green && a.blue == b.blue;
}

static struct colour listed(const struct pixel_values *list, int index)
{
    const uint16_t *values = list->values[index];
    return (struct colour){values[0], values[1], values[2]};
}

static struct colour in_palette(const struct palette *palette, int index)
{
    const uint8_t *values = palette->colours[index];
    return (struct colour){values[0], values[1], values[2]};
}

static struct colour colour_of_code(const struct coding *coding, int code)
{
    const struct pipeline_options *options = coding->options;
    if (code == IGNORED)
        return listed(&options->ignore, 0);
    if (options->mask_values.count)
        return listed(&options->mask_values, code - 1);
    return grey(coding->top ? (code - 1) * coding->top : code - 1);
}

static int code_of_colour(const struct coding *coding, struct colour colour)
{
    const struct pipeline_options *options = coding->options;
    for (int code = options->ignore.count ? IGNORED : 1; code <= options->classes; code++)
        if (same(colour, colour_of_code(coding, code)))
            return code;
    if (!coding->top || !is_grey(colour) || !(colour.red > 0 && colour.red < coding->top))
        return UNKNOWN;
    return code_of_colour(coding, grey(2 * colour.red > coding->top ? coding->top : 0));
}

/* Alpha is left out. */
static struct colour colour_at(const struct coding *coding, const struct samples *mask,
                               size_t pixel)
{
    size_t at = pixel * (size_t)mask->shape.channels;
    if (coding->palette)
        return in_palette(coding->palette, ((const uint8_t *)mask->data)[at]);
    if (mask->shape.channels < 3)
        return grey(sample_get(mask, at));
    return (struct colour){sample_get(mask, at), sample_get(mask, at + 1),
                           sample_get(mask, at + 2)};
}

/* The end of the run of equal pixels that begins at `pixel`. Masks are mostly long runs. */
static size_t run_end(const struct samples *mask, size_t pixel)
{
    size_t step = (size_t)mask->shape.channels * sample_type_info(mask->type).size_bytes;
    size_t size = samples_size_bytes(mask), at = (pixel + 1) * step;
    const uint8_t *bytes = mask->data;
    while (at + 8 <= size && memcmp(bytes + at, bytes + at - step, 8) == 0)
        at += 8;
    while (at < size && bytes[at] == bytes[at - step])
        at++;
    return at / step;
}

/* The top that `mask_values = 0 255`, or the like, states; or 0. */
static int stated_top(const struct pipeline_options *options)
{
    const struct pixel_values *list = &options->mask_values;
    if (list->count != 2 || list->colours)
        return 0;
    int a = list->values[0][0], b = list->values[1][0];
    return (a == 0 || b == 0) && (a + b == UINT8_MAX || a + b == UINT16_MAX) ? a + b : 0;
}

/* As BMP and GIF store any grey picture. */
static bool is_grey_ramp(const struct palette *palette)
{
    int i = 0;
    while (i < palette->count && same(in_palette(palette, i), grey(i)))
        i++;
    return i == (int)COUNT_OF(palette->colours);
}

/* The pixels of a palette picture are class numbers, unless its colours are the job's values.
 * Programs fill a palette up with black, and one that is all black says nothing. */
static bool goes_by_colours(const struct pipeline_options *options, const struct palette *palette)
{
    bool two = options->classes == 2 && !options->mask_values.count;
    bool greys = true, known = true, lit = false, bright = false;
    for (int i = 0; i < palette->count; i++) {
        struct colour colour = in_palette(palette, i);
        greys &= is_grey(colour);
        known &= (i > 0 && colour.red == 0) || (two && colour.red == UINT8_MAX) ||
                 code_of_colour(&(struct coding){options, NULL, 0}, colour) != UNKNOWN;
        lit |= colour.red > 0;
        bright |= 2 * colour.red > UINT8_MAX;
    }
    return options->mask_values.colours || options->ignore.colours ||
           (greys && lit &&
            (known || stated_top(options) || (two && bright && !options->ignore.count)));
}

/* Decides whether a mask of two classes is cut at half. Faint values with no edge to explain them
 * are class numbers, which that would turn into background. */
static enum td_status find_top(struct coding *coding, const struct samples *mask, bool lossy,
                               struct td_error *err)
{
    const struct pipeline_options *options = coding->options;
    int top = stated_top(options);
    bool possible = top || (options->classes == 2 && !options->mask_values.count);
    double most = 0, faint = 0;
    bool edges = false;
    size_t pixels = shape_size(mask->shape) / (size_t)mask->shape.channels;
    for (size_t i = 0; possible && i < pixels; i = run_end(mask, i)) {
        struct colour colour = colour_at(coding, mask, i);
        if (options->ignore.count && same(colour, listed(&options->ignore, 0)))
            continue;
        most = fmax(most, colour.red);
        faint = colour.red < FAINT ? fmax(faint, colour.red) : faint;
        edges |= colour.red >= FAINT && colour.red != UINT8_MAX && colour.red != UINT16_MAX;
    }
    int nearest = most > UINT8_MAX ? UINT16_MAX : UINT8_MAX;
    coding->top = top ? top : 2 * most > nearest ? nearest : 0;
    if (lossy && (!possible || options->ignore.count || (most > 0 && 2 * most < UINT8_MAX)))
        return td_fail(err, TD_BAD_DATA,
                       "a mask saved as JPEG has lost its exact values, so only 0 and 255 for two "
                       "classes can be read; export the masks again as PNG");
    if (coding->top && faint > 0 && !edges && !lossy)
        return td_fail(err, TD_BAD_DATA,
                       "the mask holds the value %g, but its classes %s 0 and %d%s", faint,
                       top ? "are" : "seem to be", coding->top,
                       top ? "" : "; if the higher marks unlabelled pixels, give it as `ignore`");
    return TD_OK;
}

static enum td_status fail_unknown(const struct coding *coding, struct colour colour, size_t row,
                                   size_t column, struct td_error *err)
{
    const struct pipeline_options *options = coding->options;
    if (is_grey(colour))
        td_error_set(err, "value %g", colour.red);
    else
        td_error_set(err, "colour %g,%g,%g", colour.red, colour.green, colour.blue);
    td_error_set(err, "row %zu, column %zu: the mask's %s", row, column, err->message);
    if (options->mask_values.count)
        return td_fail(err, TD_BAD_DATA, "%s is neither in `mask_values` nor `ignore`",
                       err->message);
    return td_fail(err, TD_BAD_DATA,
                   "%s is not a class from 0 to %d; raise `classes`, list each class's value in "
                   "`mask_values`, or give this one as `ignore`",
                   err->message, options->classes - 1);
}

/* In place: a code is never longer than the pixel that it replaces. */
static enum td_status recode(const struct coding *coding, struct samples *mask,
                             struct td_error *err)
{
    size_t width = (size_t)mask->shape.width, pixels = width * (size_t)mask->shape.height;
    for (size_t i = 0, end; i < pixels; i = end) {
        struct colour colour = colour_at(coding, mask, i);
        int code = code_of_colour(coding, colour);
        if (code == UNKNOWN)
            return fail_unknown(coding, colour, i / width, i % width, err);
        end = run_end(mask, i);
        memset((uint8_t *)mask->data + i, code, end - i);
    }
    mask->type = SAMPLE_UINT8;
    mask->shape.channels = 1;
    return TD_OK;
}

enum td_status mask_decode(const struct pipeline_options *options, struct byte_span picture,
                           uint64_t page, struct samples *mask, struct target_style *style,
                           struct td_error *err)
{
    *style = (struct target_style){0};
    bool lossy = format_of_content(picture.data, picture.size) == FORMAT_JPEG;
    if (picture.data)
        TD_TRY(image_decode_indexed(picture.data, picture.size, page, mask, &style->palette, err));
    if (lossy)
        TD_TRY(image_set_channels(mask, 1, err));
    if (mask->shape.channels > 4)
        return td_fail(err, TD_BAD_DATA, "expected a mask, found a picture of %d channels",
                       mask->shape.channels);
    if (is_grey_ramp(&style->palette))
        style->palette.count = 0;
    struct coding coding = {options, NULL, 0};
    if (style->palette.count && goes_by_colours(options, &style->palette))
        coding.palette = &style->palette;
    style->deep = mask->type == SAMPLE_UINT16;
    TD_TRY(find_top(&coding, mask, lossy, err));
    TD_TRY(recode(&coding, mask, err));
    style->top = coding.top;
    if (coding.palette && !options->mask_values.colours)
        style->palette.count = 0;
    return TD_OK;
}

/* Turns the colours into indices, unless the palette lacks one of them. */
static bool index_colours(const struct pipeline_options *options, struct palette *palette,
                          struct colour *colours, int first)
{
    int indices[MAX_MASK_CLASSES + 1];
    for (int code = first; code <= options->classes; code++) {
        int index = options->mask_values.colours ? 0 : (int)colours[code].red;
        while (options->mask_values.colours && index < palette->count &&
               !same(colours[code], in_palette(palette, index)))
            index++;
        if (index >= (options->mask_values.colours ? palette->count : 256))
            return false;
        indices[code] = index;
    }
    for (int code = first; code <= options->classes; code++) {
        colours[code] = grey(indices[code]);
        palette->count = indices[code] < palette->count ? palette->count : indices[code] + 1;
    }
    return true;
}

/* Fills a run of `count` pixels with its first. */
static void repeat_pixel(uint8_t *run, size_t pixel_bytes, size_t count)
{
    for (size_t done = pixel_bytes, size = count * pixel_bytes; done < size; done *= 2)
        memcpy(run + done, run, done < size - done ? done : size - done);
}

enum td_status mask_encode(const struct pipeline_options *options, struct target_style *style,
                           struct samples *mask, struct td_error *err)
{
    size_t pixels = shape_size(mask->shape);
    const uint8_t *codes = mask->data;
    int first = memchr(codes, IGNORED, pixels) ? IGNORED : 1;
    struct colour colours[MAX_MASK_CLASSES + 1];
    bool deep = style->deep, coloured = options->mask_values.colours;
    for (int code = first; code <= options->classes; code++) {
        struct colour colour = colour_of_code(&(struct coding){options, NULL, style->top}, code);
        deep |= fmax(colour.red, fmax(colour.green, colour.blue)) > UINT8_MAX;
        coloured |= !is_grey(colour);
        colours[code] = colour;
    }
    if (style->palette.count && !index_colours(options, &style->palette, colours, first))
        style->palette.count = 0;

    struct samples out = {deep ? SAMPLE_UINT16 : SAMPLE_UINT8, mask->shape, NULL};
    size_t channels = coloured && !style->palette.count ? 3 : 1;
    out.shape.channels = (int)channels;
    out.data = malloc(samples_size_bytes(&out));
    if (!out.data)
        return td_no_memory(err);
    size_t pixel_bytes = channels * sample_type_info(out.type).size_bytes;
    for (size_t i = 0, end; i < pixels; i = end) {
        struct colour colour = colours[codes[i]];
        double parts[] = {colour.red, colour.green, colour.blue};
        for (size_t k = 0; k < channels; k++)
            sample_set(&out, i * channels + k, parts[k]);
        end = run_end(mask, i);
        repeat_pixel((uint8_t *)out.data + i * pixel_bytes, pixel_bytes, end - i);
    }
    free(mask->data);
    *mask = out;
    return TD_OK;
}
