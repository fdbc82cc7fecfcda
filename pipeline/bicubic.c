#include "pipeline/bicubic.h"

#include <math.h>
#include <string.h>

#include "pipeline/scaling.h"

/* The stretch of the source that makes one place of the result. */
struct taps {
    int first, count;
};

/* Keys' cubic, with a = -1/2. */
static double cubic(double x)
{
    x = fabs(x);
    return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? ((2.5 - 0.5 * x) * x - 4) * x + 2 : 0;
}

static size_t most_taps(int from, int to)
{
    return 4 * (size_t)(from / to + 1) + 1;
}

/* The weights add up to one, also where an edge cuts them off. */
static struct taps choose_taps(int from, int to, int place, float *weights)
{
    double step = (double)from / to, spread = fmax(step, 1), centre = (place + 0.5) * step;
    int first = (int)fmax(centre - 2 * spread + 0.5, 0);
    int count = (int)fmin(centre + 2 * spread + 0.5, from) - first;
    double total = 0;
    for (int k = 0; k < count; k++)
        total += weights[k] = (float)cubic((first + k + 0.5 - centre) / spread);
    for (int k = 0; k < count; k++)
        weights[k] = (float)(weights[k] / total);
    return (struct taps){first, count};
}

/* From [from, length] to [to, length]. */
static void filter_rows(const float *in, int from, int to, size_t length, float *weights,
                        float *restrict out)
{
    memset(out, 0, (size_t)to * length * sizeof *out);
    for (int y = 0; y < to; y++, out += length) {
        struct taps taps = choose_taps(from, to, y, weights);
        for (int k = 0; k < taps.count; k++)
            for (size_t i = 0; i < length; i++)
                out[i] += weights[k] * in[(size_t)(taps.first + k) * length + i];
    }
}

/* From [rows, columns, channels] to [columns, rows, channels]. */
static void transpose(const float *in, size_t rows, size_t columns, size_t channels, float *out)
{
    for (size_t y = 0; y < rows; y++)
        for (size_t c = 0; c < channels; c++)
            for (size_t x = 0; x < columns; x++)
                out[(x * rows + y) * channels + c] = in[(y * columns + x) * channels + c];
}

/* Across and then down. Integers are rounded and clipped after each pass, as Pillow's are. */
struct samples bicubic_resize(const struct samples *in, int height, int width,
                              struct buffer *scratch)
{
    struct shape from = in->shape;
    bool whole = sample_type_info(in->type).maximum > 0;
    struct samples out = {whole ? in->type : SAMPLE_FLOAT32, from, NULL};
    out.shape.height = height;
    out.shape.width = width;
    size_t rows = (size_t)from.height, channels = (size_t)from.channels;
    size_t room = (size_t)fmax(height, from.height) * (size_t)fmax(width, from.width) * channels;
    size_t taps = most_taps(from.height, height) + most_taps(from.width, width);
    size_t stored = (room * sample_type_info(out.type).size_bytes + 3) / sizeof(float);
    scratch->size = 0;
    out.data = buffer_extend(scratch, (stored + 2 * room + taps) * sizeof(float));
    if (!out.data)
        return out;
    float *a = (float *)out.data + stored, *b = a + room, *weights = b + room;

    struct scaling plain = {.type = in->type, .period = 1, .gain = {1}};
    scaling_apply(&plain, in->data, shape_size(from), a);
    plain.type = out.type;
    transpose(a, rows, (size_t)from.width, channels, b);
    filter_rows(b, from.width, width, rows * channels, weights, a);
    transpose(a, (size_t)width, rows, channels, b);
    if (whole) {
        scaling_undo(&plain, b, rows * (size_t)width * channels, out.data);
        scaling_apply(&plain, out.data, rows * (size_t)width * channels, b);
    }
    filter_rows(b, from.height, height, (size_t)width * channels, weights, a);
    scaling_undo(&plain, a, shape_size(out.shape), out.data);
    return out;
}
