/* The points and the fitted curve of a model with one input and one output. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "events/canvas.h"
#include "events/entry.h"

/* TensorBoard at first shows exactly every other pixel of this width, so no stroke is thinner
 * than two.  */
enum { WIDTH = 700, HEIGHT = 480, RIGHT = WIDTH - 36, TOP = 48, BOTTOM = HEIGHT - 68 };
enum { INK = 0x37474f, GRID = 0xe3e7ea, POINT_COLOUR = 0x1976d2, CURVE_COLOUR = 0xef6c00 };
enum { LABEL_BYTES = 4 * CANVAS_TEXT_LIMIT, GAP = 12 };

static const struct pen curve_pen = {CURVE_COLOUR, 3.5f, 1};

struct plot_payload {
    char x_label[LABEL_BYTES], y_label[LABEL_BYTES];
    int point_count, curve_count;
    struct point values[]; /* the points, then the curve */
};

struct range {
    double low, high;
};

struct axis {
    struct range range;
    double tick;    /* the distance between numbers */
    float from, to; /* the pixels of low and high */
};

struct plot {
    struct canvas canvas;
    struct axis x, y;
};

static bool is_finite(struct point value)
{
    return isfinite(value.x) && isfinite(value.y);
}

static void widen(struct range *range, double value)
{
    range->low = fmin(range->low, value);
    range->high = fmax(range->high, value);
}

/* With a margin, and with at most about `ticks` numbers at 1, 2 or 5 times a power of ten. */
static struct axis make_axis(struct range range, int ticks, float from, float to)
{
    if (range.low > range.high)
        range = (struct range){0, 1};
    double span = range.high - range.low;
    double margin = span > 0 ? span / 20 : range.high != 0 ? fabs(range.high) / 10 : 1;
    range = (struct range){range.low - margin, range.high + margin};
    double rough = (range.high - range.low) / ticks, power = pow(10, floor(log10(rough)));
    double factor = rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1;
    return (struct axis){range, factor * power, from, to};
}

/* As few digits as tell the ticks apart. */
static void format_tick(char out[static 32], const struct axis *axis, double value)
{
    int last = (int)floor(log10(axis->tick) + 1e-9);
    int first = (int)floor(log10(fmax(fabs(axis->range.low), fabs(axis->range.high))));
    if (first >= -4 && first < 7)
        snprintf(out, 32, "%.*f", last < 0 ? -last : 0, value);
    else
        snprintf(out, 32, "%.*g", first > last ? first - last + 1 : 1, value);
}

static long long first_tick(const struct axis *axis)
{
    return llround(ceil(axis->range.low / axis->tick));
}

static float widest_number(const struct axis *axis)
{
    float widest = 0;
    for (long long i = first_tick(axis); i * axis->tick <= axis->range.high; i++) {
        char number[32];
        format_tick(number, axis, i * axis->tick);
        widest = fmaxf(widest, canvas_text_width(number));
    }
    return widest;
}

/* The points set the scale, so that it stays as the fit moves. The curve may widen it, but not so
 * far that a wild fit flattens the points. */
static void choose_axes(struct plot *plot, const struct plot_payload *data)
{
    struct range x = {INFINITY, -INFINITY}, y = x, allowed = {-INFINITY, INFINITY};
    for (int i = 0; i < data->point_count + data->curve_count; i++) {
        if (i == data->point_count && y.low < y.high)
            allowed = (struct range){2 * y.low - y.high, 2 * y.high - y.low};
        if (is_finite(data->values[i])) {
            widen(&x, data->values[i].x);
            widen(&y, fmin(fmax(data->values[i].y, allowed.low), allowed.high));
        }
    }
    plot->y = make_axis(y, 8, BOTTOM, TOP);
    float left = fmaxf(widest_number(&plot->y), 3 * GAP) + 3 * GAP;
    int ticks = 9;
    do
        plot->x = make_axis(x, --ticks, left, RIGHT);
    while (ticks > 3 && ticks * (widest_number(&plot->x) + GAP) > RIGHT - left);
}

static float place(const struct axis *axis, double value)
{
    double share = (value - axis->range.low) / (axis->range.high - axis->range.low);
    return (float)(axis->from + share * (axis->to - axis->from));
}

static void draw_ticks(struct plot *plot, const struct axis *axis)
{
    const struct pen pen = {GRID, 2, 1};
    float left = plot->x.from;
    for (long long i = first_tick(axis); i * axis->tick <= axis->range.high; i++) {
        char number[32];
        format_tick(number, axis, i * axis->tick);
        float at = roundf(place(axis, i * axis->tick));
        if (axis == &plot->x) {
            canvas_line(&plot->canvas, (struct point){at, TOP}, (struct point){at, BOTTOM}, pen);
            float middle = fminf(at, WIDTH - 2 - canvas_text_width(number) / 2);
            canvas_text(&plot->canvas, (struct point){middle, BOTTOM + 18}, 0.5f, number, INK);
        } else {
            canvas_line(&plot->canvas, (struct point){left, at}, (struct point){RIGHT, at}, pen);
            canvas_text(&plot->canvas, (struct point){left - GAP, at}, 1, number, INK);
        }
    }
}

static void draw_frame(struct plot *plot, const struct plot_payload *data)
{
    struct canvas *canvas = &plot->canvas;
    float left = plot->x.from;
    draw_ticks(plot, &plot->x);
    draw_ticks(plot, &plot->y);
    const struct pen pen = {INK, 2, 1};
    const struct point origin = {left, BOTTOM};
    canvas_line(canvas, origin, (struct point){left, TOP}, pen);
    canvas_line(canvas, origin, (struct point){RIGHT, BOTTOM}, pen);
    canvas_text(canvas, (struct point){(left + RIGHT) / 2.0f, HEIGHT - 22}, 0.5f, data->x_label,
                INK);

    const float row = TOP / 2.0f;
    canvas_text(canvas, (struct point){2 * GAP, row}, 0, data->y_label, INK);
    const struct point dot = {RIGHT - 140, row};
    canvas_line(canvas, dot, dot, (struct pen){POINT_COLOUR, 9, 0.8f});
    canvas_text(canvas, (struct point){dot.x + GAP, row}, 0, "data", INK);
    canvas_line(canvas, (struct point){RIGHT - 60, row}, (struct point){RIGHT - 38, row},
                curve_pen);
    canvas_text(canvas, (struct point){RIGHT, row}, 1, "fit", INK);
}

static void draw_points(struct plot *plot, const struct point *values, int count)
{
    struct pen pen = {POINT_COLOUR, count <= 200 ? 9 : 5, count <= 200 ? 0.8f : 0.5f};
    for (int i = 0; i < count; i++) {
        if (is_finite(values[i])) {
            struct point at = {place(&plot->x, values[i].x), place(&plot->y, values[i].y)};
            canvas_line(&plot->canvas, at, at, pen);
        }
    }
}

/* Where the line from `end` to `other` is first within the range of y. */
static struct point place_clipped(const struct plot *plot, struct point end, struct point other)
{
    double y = fmin(fmax(end.y, plot->y.range.low), plot->y.range.high);
    double share = y == end.y ? 0 : (y - end.y) / ((double)other.y - end.y);
    double x = end.x + share * ((double)other.x - end.x);
    return (struct point){place(&plot->x, x), place(&plot->y, y)};
}

static void draw_curve(struct plot *plot, const struct point *values, int count)
{
    for (int i = 0; i + 1 < count; i++) {
        struct point a = values[i], b = values[i + 1];
        if (is_finite(a) && is_finite(b) && fmaxf(a.y, b.y) >= plot->y.range.low &&
            fminf(a.y, b.y) <= plot->y.range.high)
            canvas_line(&plot->canvas, place_clipped(plot, a, b), place_clipped(plot, b, a),
                        curve_pen);
    }
}

static bool encode_plot(const struct entry *entry, struct buffer *scratch)
{
    const struct plot_payload *data = (const void *)entry->payload;
    struct shape shape = shape_of_image(HEIGHT, WIDTH, 3);
    struct plot plot = {.canvas = {WIDTH, HEIGHT, malloc(shape_size(shape))}};
    if (!plot.canvas.pixels)
        return false;
    memset(plot.canvas.pixels, 0xff, shape_size(shape));
    choose_axes(&plot, data);
    draw_frame(&plot, data);
    draw_points(&plot, data->values, data->point_count);
    draw_curve(&plot, data->values + data->point_count, data->curve_count);
    bool kept = entry_emit_image(entry, plot.canvas.pixels, shape, scratch);
    free(plot.canvas.pixels);
    return kept;
}

void summary_plot(struct event_point at, const char *tag, const struct fit_plot *plot)
{
    size_t count = (size_t)plot->point_count + (size_t)plot->curve_count;
    struct entry *entry = entry_create(at, encode_plot, tag,
                                       sizeof(struct plot_payload) + count * sizeof(struct point));
    if (!entry)
        return;
    struct plot_payload *data = (void *)entry->payload;
    snprintf(data->x_label, sizeof data->x_label, "%s", plot->x_label);
    snprintf(data->y_label, sizeof data->y_label, "%s", plot->y_label);
    data->point_count = plot->point_count;
    data->curve_count = plot->curve_count;
    struct point *value = data->values;
    for (int i = 0; i < plot->point_count; i++)
        *value++ = (struct point){plot->point_x[i], plot->point_y[i]};
    for (int i = 0; i < plot->curve_count; i++)
        *value++ = (struct point){plot->curve_x[i], plot->curve_y[i]};
    entry_submit(entry);
}
