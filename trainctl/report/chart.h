/* Line charts, as SVG within a page. */
#pragma once

#include "base/buffer.h"

enum { MAX_CHART_LINES = 10 };

struct point {
    double x, y; /* finite */
};

struct chart {
    const char *title, *x_title;
    bool percent; /* both axes go from 0 to 100 */
    int line_count;
    struct chart_line {
        char name[128];
        struct buffer points;
    } lines[MAX_CHART_LINES];
};

/* Draws nothing, and returns false, if no line has a point. */
bool chart_draw(struct buffer *page, const struct chart *chart);
void chart_free(struct chart *chart);
