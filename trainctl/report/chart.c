#include "trainctl/report/chart.h"

#include <math.h>

#include "trainctl/report/page.h"

enum { LEFT = 52, RIGHT = 400, TOP = 10, BOTTOM = 220, MAX_POINTS = 1000, MAX_DOTS = 20 };

struct axis {
    double low, tick;
    int ticks;
};

/* With ticks at round numbers. */
static struct axis axis_over(double low, double high)
{
    double least = (high > low ? high - low : fmax(fabs(high), 1)) / 5;
    double power = pow(10, floor(log10(least))), digit = least / power;
    double tick = power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
    low = floor(low / tick) * tick;
    return (struct axis){low, tick, (int)fmax(1, ceil((high - low) / tick))};
}

static double place(struct axis axis, double value, double from, double to)
{
    return from + (value - axis.low) / (axis.tick * axis.ticks) * (to - from);
}

static void draw_axes(struct buffer *page, const struct chart *chart, struct axis x, struct axis y)
{
    const char *unit = chart->percent ? "%" : "";
    for (int i = 0; i <= y.ticks; i++) {
        double value = y.low + i * y.tick, at = place(y, value, BOTTOM, TOP);
        buffer_printf(page,
                      "<path d='M%d %.1fH%d' stroke='#e2e6eb'/>"
                      "<text x='%d' y='%.1f' text-anchor='end'>%.4g%s</text>",
                      LEFT, at, RIGHT, LEFT - 6, at + 4, value, unit);
    }
    for (int i = 0; i <= x.ticks; i++) {
        double value = x.low + i * x.tick;
        buffer_printf(page, "<text x='%.1f' y='%d' text-anchor='middle'>%.8g%s</text>",
                      place(x, value, LEFT, RIGHT), BOTTOM + 17, value, unit);
    }
    buffer_printf(page, "<text x='%d' y='%d' text-anchor='middle'>%s</text>", (LEFT + RIGHT) / 2,
                  BOTTOM + 35, chart->x_title);
}

/* A line of very many points is drawn through the means of neighbouring ones. One of few shows
 * where they are. */
static void draw_line(struct buffer *page, const struct buffer *line, int colour, struct axis x,
                      struct axis y)
{
    const struct point *points = (const struct point *)line->data;
    size_t count = line->size / sizeof *points, group = count / MAX_POINTS + 1;
    const unsigned char *rgb = page_colour(colour);
    buffer_printf(page,
                  "<path fill='none' stroke='#%02x%02x%02x' stroke-width='2' "
                  "stroke-linecap='round' stroke-linejoin='round' d='M",
                  rgb[0], rgb[1], rgb[2]);
    for (size_t first = 0; first < count; first += group) {
        size_t size = first + group < count ? group : count - first;
        struct point mean = {0, 0};
        for (size_t i = first; i < first + size; i++) {
            mean.x += points[i].x / (double)size;
            mean.y += points[i].y / (double)size;
        }
        buffer_printf(page, "%.1f %.1f ", place(x, mean.x, LEFT, RIGHT),
                      place(y, mean.y, BOTTOM, TOP));
    }
    page_add(page, "'/>");
    for (size_t i = 0; count <= MAX_DOTS && i < count; i++)
        buffer_printf(page, "<circle cx='%.1f' cy='%.1f' r='3.5' fill='#%02x%02x%02x'/>",
                      place(x, points[i].x, LEFT, RIGHT), place(y, points[i].y, BOTTOM, TOP),
                      rgb[0], rgb[1], rgb[2]);
}

bool chart_draw(struct buffer *page, const struct chart *chart)
{
    struct point low = {0, INFINITY}, high = {0, -INFINITY};
    for (int i = 0; i < chart->line_count; i++) {
        const struct buffer *line = &chart->lines[i].points;
        page->failed |= line->failed;
        for (size_t k = 0; k < line->size / sizeof(struct point); k++) {
            struct point point = ((const struct point *)line->data)[k];
            low.y = fmin(low.y, point.y);
            high = (struct point){fmax(high.x, point.x), fmax(high.y, point.y)};
        }
    }
    if (low.y > high.y)
        return false;
    struct axis x = axis_over(0, chart->percent ? 100 : fmax(high.x, 5));
    struct axis y = chart->percent ? x : axis_over(low.y, high.y);
    buffer_printf(page, "<figure><b>%s</b><svg viewBox='0 0 425 262' role='img' aria-label='%s'>",
                  chart->title, chart->title);
    draw_axes(page, chart, x, y);
    for (int i = 0; i < chart->line_count; i++)
        if (chart->lines[i].points.size > 0)
            draw_line(page, &chart->lines[i].points, i, x, y);
    page_add(page, "</svg><figcaption>");
    for (int i = 0; i < chart->line_count; i++)
        if (chart->lines[i].points.size > 0)
            page_key(page, i, chart->lines[i].name);
    page_add(page, "</figcaption></figure>\n");
    return true;
}

void chart_free(struct chart *chart)
{
    for (int i = 0; i < MAX_CHART_LINES; i++)
        buffer_free(&chart->lines[i].points);
}
