#include "trainctl/init/raw_values.h"

#include <math.h>
#include <stdlib.h>

#include "base/status.h"

enum { LANES = 8, LEAST_SIDE = 8, MOST_ASPECT = 4, MOST_PROBES = 20000 };

/* The bytes at one place within each word of eight. */
struct lane {
    double mean, roughness;
};

static bool lanes_differ(struct lane a, struct lane b)
{
    return fabs(a.mean - b.mean) > 0.3 * fmax(a.mean, b.mean) + 2 ||
           fmax(a.roughness, b.roughness) > 2 * fmin(a.roughness, b.roughness) + 2;
}

/* The low and the high bytes of wide numbers behave differently, so their width is the period with
 * which the lanes repeat. */
static size_t find_width(struct raw_values values)
{
    const uint8_t *bytes = values.data;
    size_t words = values.size_bytes * (size_t)values.records / LANES;
    struct lane lanes[LANES] = {0};
    for (size_t i = LANES; i < words * LANES; i++) {
        lanes[i % LANES].mean += bytes[i] / (double)words;
        lanes[i % LANES].roughness += abs(bytes[i] - bytes[i - LANES]) / (double)words;
    }
    for (size_t width = LANES; width > 1; width /= 2)
        for (size_t i = 0; i < width / 2 && values.size_bytes % width == 0; i++)
            if (lanes_differ(lanes[i], lanes[i + width / 2]))
                return width;
    return 1;
}

static struct samples view_as(struct raw_values values, enum sample_type type)
{
    int count = (int)(values.size_bytes / sample_type_info(type).size_bytes);
    return (struct samples){type, {1, values.records, count, 3}, (void *)values.data};
}

static bool is_plausible(struct raw_values values, enum sample_type type, double most)
{
    struct samples samples = view_as(values, type);
    for (size_t i = 0; i < shape_size(samples.shape); i++) {
        double size = fabs(sample_get(&samples, i));
        if (size != 0 && !(size > 1e-20 && size < most))
            return false;
    }
    return true;
}

/* The mean difference between values that lie `lag` apart in a record. */
static double roughness(const struct samples *samples, size_t lag)
{
    size_t count = (size_t)samples->shape.channels, total = shape_size(samples->shape), probes = 0;
    double sum = 0;
    for (size_t i = 0; i<total; i += total> MOST_PROBES ? total / MOST_PROBES * 6 + 1 : 1) {
        if (i % count + lag < count) {
            sum += fabs(sample_get(samples, i + lag) - sample_get(samples, i));
            probes++;
        }
    }
    return probes ? sum / (double)probes : INFINITY;
}

static enum sample_type type_of_width(struct raw_values values, size_t width)
{
    if (width == 2) { /* read as unsigned, signed values leap each time they cross 0 */
        struct samples with_sign = view_as(values, SAMPLE_INT16);
        struct samples without = view_as(values, SAMPLE_UINT16);
        return 2 * roughness(&with_sign, 1) < roughness(&without, 1) ? SAMPLE_INT16 : SAMPLE_UINT16;
    }
    enum sample_type real = width == 4 ? SAMPLE_FLOAT32 : SAMPLE_FLOAT64;
    enum sample_type whole = width == 4 ? SAMPLE_INT32 : SAMPLE_INT64;
    if (width == 4 || width == 8) {
        if (is_plausible(values, real, 1e12))
            return real;
        if (is_plausible(values, whole, 1 << 24))
            return whole;
    }
    return width == 8 ? type_of_width(values, 4) : SAMPLE_UINT8;
}

enum sample_type raw_values_type(struct raw_values values, struct shape stated)
{
    size_t pixels = (size_t)stated.height * (size_t)stated.width;
    size_t count = pixels * (size_t)stated.channels;
    if (count > 0 && values.size_bytes % count == 0)
        return type_of_width(values, values.size_bytes / count);
    size_t width = values.size_bytes == 2 * pixels ? 2 : find_width(values);
    if (pixels > 0 && values.size_bytes % pixels == 0 && values.size_bytes / pixels % width != 0)
        width = 1;
    return type_of_width(values, width);
}

struct candidate {
    struct shape shape;
    double roughness; /* from row to row */
};

static void consider(struct candidate *best, const struct samples *samples, int height, int width,
                     int channels)
{
    struct shape shape = shape_of_image(height, width, channels);
    if (shape_size(shape) != (size_t)samples->shape.channels || height < LEAST_SIDE ||
        width < LEAST_SIDE || height > MOST_ASPECT * width || width > MOST_ASPECT * height)
        return;
    double own = roughness(samples, (size_t)width * (size_t)channels);
    if (own < best->roughness)
        *best = (struct candidate){shape, own};
}

/* With the right width, each value is much like the one below it. */
struct shape raw_values_shape(struct raw_values values, enum sample_type type, struct shape stated,
                              bool expect_picture)
{
    struct samples samples = view_as(values, type);
    int count = samples.shape.channels;
    int64_t pixels = (int64_t)stated.height * stated.width;
    if (pixels > 1 && count % pixels == 0)
        return shape_of_image(stated.height, stated.width, (int)(count / pixels));

    struct candidate square = {.roughness = INFINITY}, any = square;
    /* In colour, a value is more like that of the next pixel than that of the next channel. */
    int channels = 1;
    for (int more = 3; more <= 4; more++)
        if (roughness(&samples, (size_t)more) < 0.9 * roughness(&samples, (size_t)channels))
            channels = more;
    const int tried[] = {channels, 3}; /* grey may be stored as colour */
    for (size_t i = 0; i < COUNT_OF(tried) && !square.shape.rank; i++) {
        int side = (int)lround(sqrt((double)count / tried[i]));
        consider(&square, &samples, side, side, tried[i]);
    }
    for (int width = LEAST_SIDE; (int64_t)width * width <= (int64_t)MOST_ASPECT * count; width++)
        consider(&any, &samples, count / channels / width, width, channels);

    double unrelated = roughness(&samples, (size_t)count * 37 / 100 / 12 * 12 + 12);
    if (any.roughness < 0.6 * fmin(square.roughness, unrelated))
        return any.shape;
    bool likely = expect_picture || square.shape.width >= 16 || square.roughness < 0.8 * unrelated;
    return square.shape.rank && likely ? square.shape : shape_of_vector(count);
}
