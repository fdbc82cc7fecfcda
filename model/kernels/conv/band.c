#include "model/kernels/conv/band.h"

#include <string.h>

enum { MOST_STRIP_CELLS = 64, BAND_BYTES = 96 << 10 };

/* Inputs that `cells` neighbouring cells read. */
static ptrdiff_t span(const struct phase_grid *grid, ptrdiff_t cells)
{
    return (cells - 1) * grid->step + grid->reach;
}

struct band_layout band_layout_of(const struct correlation *c, int channels, int cells)
{
    struct band_layout layout = {
        .y = phase_grid_of(&c->y, c->transposed),
        .x = phase_grid_of(&c->x, c->transposed),
        .channels = channels,
    };
    layout.strip_cells = divide_up(layout.x.cells, divide_up(layout.x.cells, MOST_STRIP_CELLS));
    layout.strips = divide_up(layout.x.cells, layout.strip_cells);
    layout.row = span(&layout.x, layout.strip_cells) * channels;

    ptrdiff_t lines_in_cache = BAND_BYTES / (layout.row * layout.y.step * sizeof(float));
    ptrdiff_t least_lines = divide_up(MOST_STRIP_CELLS, layout.strip_cells);
    layout.max_lines = larger(least_lines, smaller(lines_in_cache, cells / layout.strip_cells));
    layout.max_cells = layout.max_lines * layout.strip_cells;

    /* Each strip that a band touches has rows of its own above and below. */
    ptrdiff_t pieces = smaller(layout.max_lines, (layout.max_lines - 1) / layout.y.cells + 2);
    ptrdiff_t rows = smaller(pieces * span(&layout.y, layout.y.cells),
                             (ptrdiff_t)layout.max_lines * layout.y.step + pieces * layout.y.reach);
    layout.staged_bytes = rows * layout.row * sizeof(float);
    return layout;
}

/* `pixels` inputs of row y, from column x on. */
static void stage_row(const struct band *band, const float *image, ptrdiff_t y, ptrdiff_t x,
                      ptrdiff_t pixels, float *to)
{
    const struct correlation *c = band->correlation;
    ptrdiff_t pitch = band->layout->channels;
    ptrdiff_t begin = clamped(-x, 0, pixels), end = clamped(c->x.inputs - x, begin, pixels);
    if (y < 0 || y >= c->y.inputs || begin == end) {
        memset(to, 0, pixels * pitch * sizeof(float));
        return;
    }
    const float *from = image + (y * c->x.inputs + x + begin) * c->input_channels;
    if (begin > 0)
        memset(to, 0, begin * pitch * sizeof(float));
    if (pitch == c->input_channels)
        memcpy(to + begin * pitch, from, (end - begin) * pitch * sizeof(float));
    else
        band->kernels->conv->copy(
            to + begin * pitch, pitch,
            (struct matrix_view){from + band->channels.first, c->input_channels, 1}, end - begin,
            band->channels.count);
    if (end < pixels)
        memset(to + end * pitch, 0, (pixels - end) * pitch * sizeof(float));
}

void band_stage(struct band *band, const float *input, struct range lines)
{
    const struct correlation *c = band->correlation;
    const struct band_layout *layout = band->layout;
    ptrdiff_t image_floats = (ptrdiff_t)c->y.inputs * c->x.inputs * c->input_channels;
    ptrdiff_t staged = 0;
    for (band->line_count = 0; band->line_count < lines.count;) {
        ptrdiff_t line = lines.first + band->line_count, strip = line / layout->y.cells;
        ptrdiff_t image = strip / layout->strips, y = line % layout->y.cells;
        struct range cells =
            range_piece(layout->x.cells, strip % layout->strips, layout->strip_cells);
        ptrdiff_t count = smaller(lines.count - band->line_count, layout->y.cells - y);
        for (ptrdiff_t i = 0; i < count; i++)
            band->lines[band->line_count++] = (struct band_line){
                staged + i * layout->y.step * layout->row, image, y + i, cells.first, cells.count};

        for (ptrdiff_t i = 0; i < span(&layout->y, count); i++, staged += layout->row)
            if (i % layout->y.step < layout->y.reach) /* else the stride steps over it */
                stage_row(band, input + image * image_floats,
                          y * layout->y.step + layout->y.first_input + i,
                          cells.first * layout->x.step + layout->x.first_input,
                          span(&layout->x, cells.count), band->staged + staged);
    }
}
