/* Smooth lines, dots and lettering on an RGB picture. Pixel (x, y) covers x to x + 1, y to y + 1.
 * Whatever lies outside the picture is left out. */
#pragma once

#include <stdint.h>

struct canvas {
    int width, height;
    uint8_t *pixels; /* [height, width, 3] */
};

struct point {
    float x, y;
};

struct pen {
    uint32_t colour; /* 0xRRGGBB */
    float width, opacity;
};

enum { CANVAS_TEXT_HEIGHT = 14, CANVAS_TEXT_LIMIT = 30 };

/* With round ends, so a line from a point to itself is a dot. */
void canvas_line(struct canvas *canvas, struct point from, struct point to, struct pen pen);

/* Shows up to CANVAS_TEXT_LIMIT characters, and those outside ASCII as "?". `at` is level with the
 * middle of the capitals; `anchor` puts it at the start (0), the middle (0.5) or the end (1). */
void canvas_text(struct canvas *canvas, struct point at, float anchor, const char *text,
                 uint32_t colour);
float canvas_text_width(const char *text);
