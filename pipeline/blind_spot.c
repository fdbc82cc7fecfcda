#include "pipeline/blind_spot.h"

#include <string.h>

#include "base/random.h"

enum { REACH = 2, SIDE = 2 * REACH + 1, TRIES = 256 };

/* A pixel nearby that is not hidden, or -1. A hidden one's value must not show anywhere. */
static int64_t choose_neighbour(uint64_t key, struct shape shape, int64_t pixel,
                                const float *weights)
{
    for (uint64_t i = 0; i < TRIES; i++) {
        int cell = (int)random_below(key, i, (uint64_t)SIDE * SIDE);
        int64_t y = pixel / shape.width + cell / SIDE - REACH;
        int64_t x = pixel % shape.width + cell % SIDE - REACH;
        if (y >= 0 && y < shape.height && x >= 0 && x < shape.width &&
            weights[(y * shape.width + x) * shape.channels] == 0)
            return y * shape.width + x;
    }
    return -1;
}

/* One pixel from each of `count` equal stretches, so that they are spread and none comes twice. */
static int64_t hidden_pixel(uint64_t key, int64_t pixels, int64_t count, int64_t index)
{
    int64_t first = index * pixels / count, end = (index + 1) * pixels / count;
    return first + (int64_t)random_below(key, (uint64_t)index, (uint64_t)(end - first));
}

void blind_spot_hide(double share, uint64_t key, struct shape shape, float *values, float *weights)
{
    int64_t pixels = (int64_t)shape.height * shape.width, channels = shape.channels;
    int64_t count = (int64_t)fmax(rint(share * (double)pixels), 1);
    uint64_t places = random_bits(key, 0), neighbours = random_bits(key, 1);
    memset(weights, 0, shape_size(shape) * sizeof *weights);
    for (int64_t i = 0; i < count; i++) {
        int64_t pixel = hidden_pixel(places, pixels, count, i);
        for (int64_t c = 0; c < channels; c++)
            weights[pixel * channels + c] = (float)pixels / (float)count;
    }
    for (int64_t i = 0; i < count; i++) {
        int64_t pixel = hidden_pixel(places, pixels, count, i);
        int64_t from =
            choose_neighbour(random_bits(neighbours, (uint64_t)i), shape, pixel, weights);
        for (int64_t c = 0; c < channels; c++)
            values[pixel * channels + c] = from < 0 ? 0 : values[from * channels + c];
    }
}
