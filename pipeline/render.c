#include "pipeline/render.h"

#include <assert.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

/* Four channels of a pixel. With fewer, the rest belong to the next pixel, and come to nothing. */
typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

enum {
    LANES = 4,
    MARGIN = 2, /* pixels of zeros around a plane, so that resampling needs no test at its edges */
    BLUR_DEVIATIONS = 3,
    MAX_BLUR_RADIUS = BLUR_DEVIATIONS * MAX_BLUR_PIXELS,
    RUN = 64, /* pixels whose places are worked out together */
};

struct workspace {
    ptrdiff_t height, width, channels;
    ptrdiff_t length, stride; /* of a row's values, and from one row of a plane to the next */
    float *plane, *blurred;   /* at their first pixels */
    float *row;               /* with room for MAX_BLUR_RADIUS pixels on each side */
};

static void clear_margins(const struct workspace *w, float *plane)
{
    size_t side = (size_t)(MARGIN * w->channels), rows = (size_t)(MARGIN * w->stride);
    memset(plane - rows - side, 0, (rows + side) * sizeof *plane);
    for (ptrdiff_t y = 0; y < w->height; y++)
        memset(plane + y * w->stride + w->length, 0, 2 * side * sizeof *plane);
    memset(plane + w->height * w->stride, 0, (rows - side + LANES) * sizeof *plane);
}

static bool lay_out(struct shape shape, struct buffer *scratch, struct workspace *w)
{
    ptrdiff_t channels = shape.channels, length = shape.width * channels;
    ptrdiff_t stride = length + 2 * channels * MARGIN, reach = MAX_BLUR_RADIUS * channels + LANES;
    ptrdiff_t plane = (shape.height + 2 * MARGIN) * stride + LANES;
    scratch->size = 0;
    float *memory =
        buffer_extend(scratch, (size_t)(2 * plane + length + 2 * reach) * sizeof(float));
    if (!memory)
        return false;
    float *first = memory + MARGIN * (stride + channels);
    *w = (struct workspace){shape.height, shape.width, channels,      length,
                            stride,       first,       first + plane, memory + 2 * plane + reach};
    memset(w->row + length, 0, LANES * sizeof(float));
    return true;
}

static const void *stored_row(const struct samples *in, const struct workspace *w, ptrdiff_t y)
{
    return (const char *)in->data + (size_t)(y * w->length) * sample_type_info(in->type).size_bytes;
}

/* Brightness multiplies, and contrast stretches each channel about its mean: together, a scaling.
 */
static void choose_tone(const struct samples *in, const struct look *look,
                        const struct workspace *w, struct scaling *tone)
{
    *tone = (struct scaling){.type = in->type, .period = 1, .gain = {1}};
    if (look->contrast == 1) {
        tone->gain[0] = (float)look->brightness;
        return;
    }
    float *restrict sums = memset(w->blurred, 0, (size_t)w->length * sizeof *sums);
    for (ptrdiff_t y = 0; y < w->height; y++) {
        scaling_apply(tone, stored_row(in, w, y), (size_t)w->length, w->row);
        for (ptrdiff_t i = 0; i < w->length; i++)
            sums[i] += w->row[i];
    }
    int channels = w->channels <= MAX_CHANNEL_VALUES ? (int)w->channels : 1;
    tone->period = MAX_CHANNEL_VALUES / channels * channels;
    for (int c = 0; c < channels; c++) {
        double sum = 0;
        for (ptrdiff_t i = c; i < w->length; i += channels)
            sum += sums[i];
        double mean = sum * channels / (double)(w->height * w->length);
        for (int i = c; i < tone->period; i += channels) {
            tone->gain[i] = (float)(look->brightness * look->contrast);
            tone->offset[i] = (float)(look->brightness * (1 - look->contrast) * mean);
        }
    }
}

/* Moves the first three of three or four channels from or towards their grey, by Rec. 601. */
static void saturate(const struct workspace *w, float factor, const float *from, float *to)
{
    const quad own = {factor, factor, factor, 1}, greyed = 1 - own;
    for (ptrdiff_t i = 0, end = w->length, step = w->channels; i < end; i += step) {
        float grey = 0.299f * from[i] + 0.587f * from[i + 1] + 0.114f * from[i + 2];
        *(quad *)(to + i) = *(const quad *)(from + i) * own + grey * greyed;
    }
}

/* Integers saturate as a camera's would, at the ends of their type. */
static void clip(float *values, ptrdiff_t count, enum sample_type type)
{
    bool is_unsigned = type == SAMPLE_UINT8 || type == SAMPLE_UINT16 || type == SAMPLE_UINT32;
    float high = (float)sample_type_info(type).maximum, low = is_unsigned ? 0 : -high - 1;
    for (ptrdiff_t i = 0; high > 0 && i < count; i++) {
        float value = values[i] > low ? values[i] : low;
        values[i] = value < high ? value : high;
    }
}

static void load(const struct samples *in, const struct look *look, const struct workspace *w)
{
    struct scaling tone;
    choose_tone(in, look, w, &tone);
    bool saturates = look->saturation != 1 && (w->channels == 3 || w->channels == 4);
    for (ptrdiff_t y = 0; y < w->height; y++) {
        float *to = w->plane + y * w->stride;
        scaling_apply(&tone, stored_row(in, w, y), (size_t)w->length, saturates ? w->row : to);
        if (saturates)
            saturate(w, (float)look->saturation, w->row, to);
        if (look_recolors(look))
            clip(to, w->length, in->type);
    }
}

/* e^-x as (1 - x / n)^n, since the C library's differs between CPUs. */
static double decay(double x)
{
    double power = fmax(1 - x * 0x1p-20, 0);
    for (int i = 0; i < 20; i++)
        power *= power;
    return power;
}

/* Sets the weights from the centre outwards, and returns the radius. */
static int gaussian(double deviation, float weights[static MAX_BLUR_RADIUS + 1])
{
    assert(deviation <= MAX_BLUR_PIXELS);
    int radius = (int)ceil(BLUR_DEVIATIONS * deviation);
    double total = -1;
    for (int k = 0; k <= radius; k++) {
        weights[k] = (float)decay(k * k / (2 * deviation * deviation));
        total += 2 * weights[k];
    }
    for (int k = 0; k <= radius; k++)
        weights[k] = (float)(weights[k] / total);
    return radius;
}

/* out = the sum of weights[k] * (before[k] + after[k]), with the centre counted once. */
static void weigh(const float *const *before, const float *const *after, const float *weights,
                  int radius, ptrdiff_t count, float *out)
{
    enum { QUADS = 4, VALUES = QUADS * LANES }; /* whose sums stay in registers */
    ptrdiff_t i = 0;
    for (; i + VALUES <= count; i += VALUES) {
        quad sums[QUADS];
        for (int q = 0; q < QUADS; q++)
            sums[q] = weights[0] * ((const quad *)(before[0] + i))[q];
        for (int k = 1; k <= radius; k++)
            for (int q = 0; q < QUADS; q++)
                sums[q] += weights[k] *
                           (((const quad *)(before[k] + i))[q] + ((const quad *)(after[k] + i))[q]);
        for (int q = 0; q < QUADS; q++)
            ((quad *)(out + i))[q] = sums[q];
    }
    for (; i < count; i++) {
        out[i] = weights[0] * before[0][i];
        for (int k = 1; k <= radius; k++)
            out[i] += weights[k] * (before[k][i] + after[k][i]);
    }
}

/* Down, then across. Past an edge, its pixels repeat. */
static void blur(const struct workspace *w, double deviation)
{
    float weights[MAX_BLUR_RADIUS + 1];
    const float *before[MAX_BLUR_RADIUS + 1], *after[MAX_BLUR_RADIUS + 1];
    int radius = gaussian(deviation, weights);
    assert(radius > 0);
    for (ptrdiff_t y = 0; y < w->height; y++) {
        for (int k = 0; k <= radius; k++) {
            before[k] = w->plane + MAX(y - k, 0) * w->stride;
            after[k] = w->plane + MIN(y + k, w->height - 1) * w->stride;
        }
        weigh(before, after, weights, radius, w->length, w->row);
        for (ptrdiff_t i = 0; i < radius * w->channels; i++) {
            w->row[-1 - i] = w->row[w->channels - 1 - i];
            w->row[w->length + i] = w->row[w->length - w->channels + i];
        }
        for (int k = 0; k <= radius; k++) {
            before[k] = w->row - k * w->channels;
            after[k] = w->row + k * w->channels;
        }
        weigh(before, after, weights, radius, w->length, w->blurred + y * w->stride);
    }
}

struct places {
    int32_t whole[RUN]; /* counted from the pixel before the first */
    float fraction[RUN];
};

static void find_places(struct source_axis axis, ptrdiff_t y, ptrdiff_t x, ptrdiff_t size,
                        struct places *restrict out)
{
    double first = axis.start + (double)y * axis.down + (double)x * axis.across + 1;
    double base = fmin(fmax(floor(first), 0), (double)size); /* keeps the floats small, so exact */
    float start = (float)(first - base), step = (float)axis.across;
    float low = (float)-base, high = (float)((double)size + 1 - base);
    for (int i = 0; i < RUN; i++) {
        float place = start + (float)i * step;
        place = place > low ? place : low;
        place = place < high ? place : high;
        int32_t whole = (int32_t)place;
        whole -= (float)whole > place;
        out->whole[i] = whole + (int32_t)base;
        out->fraction[i] = place - (float)whole;
    }
}

static void resample_row(const struct workspace *w, const float *plane, struct source_map map,
                         ptrdiff_t y)
{
    const ptrdiff_t channels = w->channels, stride = w->stride, width = w->width;
    const float *origin = plane - stride - channels;
    float *to = w->row;
    for (ptrdiff_t x = 0; x < width; x += RUN) {
        struct places rows, columns;
        find_places(map.row, y, x, w->height, &rows);
        find_places(map.column, y, x, width, &columns);
        for (ptrdiff_t i = 0; i < MIN(RUN, width - x); i++, to += channels) {
            const float *above = origin + rows.whole[i] * stride + columns.whole[i] * channels;
            ptrdiff_t c = 0;
            do {
                const float *below = above + stride;
                quad top = *(const quad *)(above + c), bottom = *(const quad *)(below + c);
                top += (*(const quad *)(above + channels + c) - top) * columns.fraction[i];
                bottom += (*(const quad *)(below + channels + c) - bottom) * columns.fraction[i];
                *(quad *)(to + c) = top + (bottom - top) * rows.fraction[i];
            } while ((c += LANES) < channels);
        }
    }
}

void render_change(const struct samples *in, const struct change *change,
                   const struct scaling *scaling, struct buffer *scratch, float *out)
{
    struct workspace w;
    if (!lay_out(in->shape, scratch, &w))
        return;
    load(in, &change->look, &w);
    bool blurs = change->look.blur > 0.1; /* less leaves the neighbours no weight */
    if (blurs)
        blur(&w, change->look.blur);
    float *plane = blurs ? w.blurred : w.plane;
    clear_margins(&w, plane);

    struct scaling of_floats = *scaling;
    of_floats.type = SAMPLE_FLOAT32;
    struct source_map map = augment_source_map(&change->placement, in->shape);
    for (ptrdiff_t y = 0; y < w.height; y++) {
        resample_row(&w, plane, map, y);
        scaling_apply(&of_floats, w.row, (size_t)w.length, out + y * w.length);
    }
}
