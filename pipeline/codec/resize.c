/* A separable triangle filter. Each row of the result is a weighed sum of rows, which is then
 * filtered along its length. stb_image_resize is no substitute: it aborts on some pairs of sizes.
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/scoped.h"
#include "pipeline/codec/decoders.h"
#include "pipeline/codec/transform.h"

/* The stretch of the source that makes one place of the result. Its weights add up to one. */
struct taps {
    size_t first, count;
    float *weights;
};

/* Makes `to` places of the `length` that begins at `start` among `from`. */
static struct taps *make_filter(int from, double start, double length, int to, bool nearest,
                                struct arena *arena)
{
    double step = length / to, radius = nearest ? 1 : fmax(step, 1);
    size_t most = 2 * (size_t)ceil(radius) + 1;
    struct taps *filter = arena_alloc(arena, (size_t)to, sizeof *filter);
    float *weights = arena_alloc(arena, (size_t)to * most, sizeof *weights);
    for (int i = 0; filter && weights && i < to; i++, weights += most) {
        double centre = start + (i + 0.5) * step - 0.5, total = 0;
        double first = fmax(ceil(centre - radius), 0),
               last = fmin(floor(centre + radius), from - 1);
        if (nearest)
            first = last = fmin(floor(centre + 0.5), from - 1);
        filter[i] = (struct taps){(size_t)first, (size_t)(last - first) + 1, weights};
        for (size_t k = 0; k < filter[i].count; k++) {
            weights[k] = (float)(radius - fabs(first + (double)k - centre));
            total += weights[k];
        }
        for (size_t k = 0; k < filter[i].count; k++)
            weights[k] = (float)(weights[k] / total);
    }
    return filter;
}

/* Nearly all the time of shrinking a photograph. Runs of a fixed length become vector code. */
static void add_bytes(const uint8_t *restrict bytes, size_t size, float weight,
                      float *restrict sums)
{
    enum { RUN = 16 };
    for (; size >= RUN; size -= RUN, bytes += RUN, sums += RUN)
        for (size_t i = 0; i < RUN; i++)
            sums[i] += weight * (float)bytes[i];
    for (size_t i = 0; i < size; i++)
        sums[i] += weight * (float)bytes[i];
}

static void sum_rows(const struct samples *from, struct taps rows, float *sums)
{
    size_t size = (size_t)from->shape.width * (size_t)from->shape.channels;
    memset(sums, 0, size * sizeof *sums);
    for (size_t k = 0; k < rows.count; k++) {
        size_t start = (rows.first + k) * size;
        if (from->type == SAMPLE_UINT8)
            add_bytes((const uint8_t *)from->data + start, size, rows.weights[k], sums);
        else
            for (size_t i = 0; i < size; i++)
                sums[i] += rows.weights[k] * (float)sample_get(from, start + i);
    }
}

static void filter_row(const float *sums, const struct taps *columns, size_t y, struct samples *to)
{
    size_t width = (size_t)to->shape.width, channels = (size_t)to->shape.channels;
    for (size_t x = 0, at = y * width * channels; x < width; x++)
        for (size_t c = 0; c < channels; c++, at++) {
            float value = 0;
            for (size_t k = 0; k < columns[x].count; k++)
                value += columns[x].weights[k] * sums[(columns[x].first + k) * channels + c];
            if (to->type == SAMPLE_UINT8)
                ((uint8_t *)to->data)[at] = value < UINT8_MAX ? (uint8_t)lrintf(value) : UINT8_MAX;
            else
                sample_set(to, at, value);
        }
}

static void copy_nearest(const struct samples *from, size_t row, const struct taps *columns,
                         size_t y, struct samples *to)
{
    size_t bytes = (size_t)to->shape.channels * sample_type_info(to->type).size_bytes,
           width = (size_t)to->shape.width;
    const char *start = (const char *)from->data + row * (size_t)from->shape.width * bytes;
    for (size_t x = 0; x < width; x++)
        memcpy((char *)to->data + (y * width + x) * bytes, start + columns[x].first * bytes, bytes);
}

enum td_status image_resize_region(struct samples *image, struct region region, int height,
                                   int width, bool nearest, struct td_error *err)
{
    struct shape shape = image->shape;
    if (shape.height == height && shape.width == width && region.height == height &&
        region.width == width)
        return TD_OK;
    SCOPED(arena_free) struct arena arena = {0};
    const struct taps *rows =
        make_filter(shape.height, region.top, region.height, height, nearest, &arena);
    const struct taps *columns =
        make_filter(shape.width, region.left, region.width, width, nearest, &arena);
    float *sums = arena_alloc(&arena, (size_t)shape.width * (size_t)shape.channels, sizeof *sums);
    struct samples out = {image->type, shape_of_image(height, width, shape.channels), NULL};
    TD_TRY(arena.failed ? td_no_memory(err) : image_allocate(&out, err));
    for (size_t y = 0; y < (size_t)height; y++) {
        if (nearest) {
            copy_nearest(image, rows[y].first, columns, y, &out);
            continue;
        }
        sum_rows(image, rows[y], sums);
        filter_row(sums, columns, y, &out);
    }
    free(image->data);
    *image = out;
    return TD_OK;
}

enum td_status image_resize(struct samples *image, int height, int width, struct td_error *err)
{
    struct region whole = {0, 0, image->shape.height, image->shape.width};
    return image_resize_region(image, whole, height, width, false, err);
}
