#include "model/kernels/conv/band.h"

#include <string.h>

enum { MOST_STRIP_CELLS = 64, BAND_BYTES = 96 << 10, WHOLE_ROWS_FLOATS = 6 << 10 };

/* Inputs that `cells` neighbouring cells read. */
static ptrdiff_t span(const struct phase_grid *grid, ptrdiff_t cells)
{
    return (cells - 1) * grid->step + grid->reach;
}

static struct band_layout layout_in_strips(const struct correlation *c, enum band_format format,
                                           int channels, int cells, int most_strip_cells)
{
    struct band_layout layout = {
        .format = format,
        .y = phase_grid_of(&c->y, c->transposed),
        .x = phase_grid_of(&c->x, c->transposed),
        .channels = channels,
    };
    layout.strip_cells = divide_up(layout.x.cells, divide_up(layout.x.cells, most_strip_cells));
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

struct band_layout band_layout_of(const struct correlation *c, enum band_format format,
                                  int channels, int cells)
{
    return layout_in_strips(c, format, channels, cells, MOST_STRIP_CELLS);
}

/* Threads share out a single strip by rows, as they do in other layers, and so find their inputs in
 * their own caches. It pays to be wider than usual for that, while its rows are short. */
static int most_cells_of_whole_pixels(const struct correlation *c, int channels, int cells)
{
    ptrdiff_t read_floats = (ptrdiff_t)c->x.inputs * channels * c->y.taps;
    return read_floats <= WHOLE_ROWS_FLOATS && c->x.outputs <= cells
               ? (int)larger(c->x.outputs, MOST_STRIP_CELLS)
               : MOST_STRIP_CELLS;
}

static bool needs_padding(const struct phase_grid *grid, const struct conv_axis *axis)
{
    return grid->first_input < 0 || grid->first_input + span(grid, grid->cells) > axis->inputs;
}

struct band_layout band_layout_of_whole_pixels(const struct correlation *c, enum band_format format,
                                               int cells)
{
    int channels = divide_up(c->input_channels, format == BAND_CHANNEL_PAIRS ? 2 : 1);
    struct band_layout layout = layout_in_strips(c, format, channels, cells,
                                                 most_cells_of_whole_pixels(c, channels, cells));
    if (format == BAND_FLOATS && c->groups == 1 && !needs_padding(&layout.y, &c->y) &&
        !needs_padding(&layout.x, &c->x)) {
        layout.row = (ptrdiff_t)c->x.inputs * c->input_channels;
        layout.staged_bytes = 0;
    }
    return layout;
}

void band_copy_pixels(const struct band *band, const struct pairing *pixels, const float *from,
                      ptrdiff_t image, ptrdiff_t image_floats)
{
    if (band->layout->format == BAND_CHANNEL_PAIRS)
        band->bfloat16->pair_columns(pixels, from);
    else if (band->layout->format == BAND_IMAGE_PAIRS)
        band->bfloat16->pair_matrices(pixels, from,
                                      image + 1 < band->images ? from + image_floats : NULL);
    else if (pixels->to_row == pixels->columns && pixels->from_row == pixels->columns)
        memcpy(pixels->to, from, pixels->rows * pixels->to_row * sizeof(float));
    else
        band->kernels->conv->copy(pixels->to, pixels->to_row,
                                  (struct matrix_view){from, pixels->from_row, 1}, pixels->rows,
                                  pixels->columns);
}

/* `pixels` inputs of row y, from column x on. */
static void stage_row(const struct band *band, const float *input, ptrdiff_t image, ptrdiff_t y,
                      ptrdiff_t x, ptrdiff_t pixels, float *to)
{
    const struct correlation *c = band->correlation;
    ptrdiff_t pitch = band->layout->channels;
    ptrdiff_t begin = clamped(-x, 0, pixels), end = clamped(c->x.inputs - x, begin, pixels);
    if (y < 0 || y >= c->y.inputs || begin == end) {
        memset(to, 0, pixels * pitch * sizeof(float));
        return;
    }
    ptrdiff_t pixel = input_pixel(c), image_floats = pixel * c->y.inputs * c->x.inputs;
    const float *from = input + image * image_floats + (y * c->x.inputs + x + begin) * pixel;
    if (begin > 0)
        memset(to, 0, begin * pitch * sizeof(float));
    band_copy_pixels(
        band,
        &(struct pairing){to + begin * pitch, pitch, pixel, end - begin, band->channels.count},
        from + band->channels.first, image, image_floats);
    if (end < pixels)
        memset(to + end * pitch, 0, (pixels - end) * pitch * sizeof(float));
}

/* Neighbouring lines of one strip. */
struct piece {
    ptrdiff_t image;
    struct range y, x; /* on the phase grid */
};

static struct piece piece_at(const struct band_layout *layout, ptrdiff_t line, ptrdiff_t end)
{
    ptrdiff_t strip = line / layout->y.cells, y = line % layout->y.cells;
    return (struct piece){
        .image = strip / layout->strips * band_images_together(layout),
        .y = {y, smaller(end - line, layout->y.cells - y)},
        .x = range_piece(layout->x.cells, strip % layout->strips, layout->strip_cells),
    };
}

static struct range inputs_of(const struct phase_grid *grid, struct range cells)
{
    return (struct range){cells.first * grid->step + grid->first_input, span(grid, cells.count)};
}

void band_stage(struct band *band, const float *input, struct range lines)
{
    const struct correlation *c = band->correlation;
    const struct band_layout *layout = band->layout;
    ptrdiff_t image_floats = (ptrdiff_t)c->y.inputs * c->x.inputs * input_pixel(c);
    ptrdiff_t staged = 0;
    bool in_place = layout->staged_bytes == 0;
    band->values = in_place ? input : band->staged;
    for (band->line_count = 0; band->line_count < lines.count;) {
        struct piece piece = piece_at(layout, lines.first + band->line_count, range_end(lines));
        struct range y = inputs_of(&layout->y, piece.y), x = inputs_of(&layout->x, piece.x);
        if (in_place)
            staged =
                piece.image * image_floats + y.first * layout->row + x.first * layout->channels;
        for (ptrdiff_t i = 0; i < piece.y.count; i++)
            band->lines[band->line_count++] =
                (struct band_line){staged + i * layout->y.step * layout->row, piece.image,
                                   piece.y.first + i, piece.x.first, piece.x.count};
        if (in_place)
            continue;
        bool skips_rows = layout->y.step > layout->y.reach;
        for (ptrdiff_t i = 0; i < y.count; i++, staged += layout->row)
            if (!skips_rows || i % layout->y.step < layout->y.reach)
                stage_row(band, input, piece.image, y.first + i, x.first, x.count,
                          band->staged + staged);
    }
}

static void foresee(const struct band_layout *layout, const struct images *images,
                    const struct phase_grid *y, const struct phase_grid *x, struct range lines,
                    struct lookahead *ahead)
{
    for (ptrdiff_t line = range_end(lines), end = line + lines.count; line < end;) {
        struct piece piece = piece_at(layout, line, end);
        for (int i = 0; i < band_images_together(layout); i++)
            lookahead_add_pixels(ahead, images, piece.image + i, inputs_of(y, piece.y),
                                 inputs_of(x, piece.x));
        line += piece.y.count;
    }
}

void band_foresee_input(const struct band *band, const float *input, struct range lines,
                        struct lookahead *ahead)
{
    const struct correlation *c = band->correlation;
    struct images images = {input,       band->images,   c->y.inputs,
                            c->x.inputs, input_pixel(c), band->channels};
    foresee(band->layout, &images, &band->layout->y, &band->layout->x, lines, ahead);
}

void band_foresee_output(const struct band *band, const struct images *output, struct extent cell,
                         struct range lines, struct lookahead *ahead)
{
    struct phase_grid y = {.step = cell.height, .reach = cell.height};
    struct phase_grid x = {.step = cell.width, .reach = cell.width};
    if (output->values)
        foresee(band->layout, output, &y, &x, lines, ahead);
}
