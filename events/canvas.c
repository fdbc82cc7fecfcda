#include "events/canvas.h"

#include <math.h>
#include <stb_easy_font.h>

enum { FONT_SCALE = CANVAS_TEXT_HEIGHT / 7 };

static void blend(struct canvas *canvas, int x, int y, uint32_t colour, float opacity)
{
    if (x < 0 || x >= canvas->width || y < 0 || y >= canvas->height)
        return;
    uint8_t *pixel = canvas->pixels + 3 * (y * canvas->width + x);
    for (int c = 0; c < 3; c++) {
        int ink = (int)(colour >> (16 - 8 * c) & 0xff);
        pixel[c] = (uint8_t)lrintf(pixel[c] + (ink - pixel[c]) * opacity);
    }
}

static float clamp(float value, float low, float high)
{
    return value > low ? (value < high ? value : high) : low;
}

void canvas_line(struct canvas *canvas, struct point from, struct point to, struct pen pen)
{
    float reach = pen.width / 2 + 0.5f;
    int left = (int)clamp(fminf(from.x, to.x) - reach, 0, canvas->width);
    int right = (int)clamp(fmaxf(from.x, to.x) + reach + 1, 0, canvas->width);
    int top = (int)clamp(fminf(from.y, to.y) - reach, 0, canvas->height);
    int bottom = (int)clamp(fmaxf(from.y, to.y) + reach + 1, 0, canvas->height);
    float dx = to.x - from.x, dy = to.y - from.y, length_squared = fmaxf(dx * dx + dy * dy, 1e-9f);
    for (int y = top; y < bottom; y++) {
        for (int x = left; x < right; x++) {
            float px = x + 0.5f - from.x, py = y + 0.5f - from.y;
            float along = clamp((px * dx + py * dy) / length_squared, 0, 1);
            px -= along * dx;
            py -= along * dy;
            float cover = clamp(reach - sqrtf(px * px + py * py), 0, 1);
            if (cover > 0)
                blend(canvas, x, y, pen.colour, cover * pen.opacity);
        }
    }
}

static void to_ascii(char out[static CANVAS_TEXT_LIMIT + 1], const char *text)
{
    int used = 0;
    for (; *text && used < CANVAS_TEXT_LIMIT; text++)
        if ((*text & 0xc0) != 0x80) /* not the rest of a UTF-8 character */
            out[used++] = *text >= ' ' && *text <= '~' ? *text : '?';
    out[used] = '\0';
}

float canvas_text_width(const char *text)
{
    char ascii[CANVAS_TEXT_LIMIT + 1];
    to_ascii(ascii, text);
    return (float)(FONT_SCALE * (stb_easy_font_width(ascii) - 1)); /* less the last gap */
}

void canvas_text(struct canvas *canvas, struct point at, float anchor, const char *text,
                 uint32_t colour)
{
    char ascii[CANVAS_TEXT_LIMIT + 1];
    to_ascii(ascii, text);

    /* The font gives each stroke as the four corners of a rectangle. */
    struct corner {
        float x, y, z;
        uint8_t colour[4];
    } strokes[CANVAS_TEXT_LIMIT * 16][4];
    int count = stb_easy_font_print(0, 0, ascii, NULL, strokes, sizeof strokes);
    int left = (int)lrintf(at.x - anchor * canvas_text_width(ascii));
    int top = (int)lrintf(at.y - CANVAS_TEXT_HEIGHT / 2.0f);
    for (int i = 0; i < count; i++) {
        const struct corner *first = &strokes[i][0], *last = &strokes[i][2];
        for (int y = (int)first->y * FONT_SCALE; y < (int)last->y * FONT_SCALE; y++)
            for (int x = (int)first->x * FONT_SCALE; x < (int)last->x * FONT_SCALE; x++)
                blend(canvas, left + x, top + y, colour, 1);
    }
}
