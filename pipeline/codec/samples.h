/* Numbers as a file or a record stores them, before scaling. */
#pragma once

#include <stdint.h>

#include "base/shape.h"

enum sample_type {
    SAMPLE_UINT8,
    SAMPLE_INT8,
    SAMPLE_UINT16,
    SAMPLE_INT16,
    SAMPLE_UINT32,
    SAMPLE_INT32,
    SAMPLE_INT64,
    SAMPLE_FLOAT16,
    SAMPLE_FLOAT32,
    SAMPLE_FLOAT64,
    SAMPLE_TYPE_COUNT,
};

struct sample_type_info {
    const char *name;
    size_t size_bytes;
    double maximum; /* 0 for floating point */
};

static inline struct sample_type_info sample_type_info(enum sample_type type)
{
    static const struct sample_type_info table[SAMPLE_TYPE_COUNT] = {
        {"uint8", 1, 0xff},   {"int8", 1, 0x7f},         {"uint16", 2, 0xffff},
        {"int16", 2, 0x7fff}, {"uint32", 4, 0xffffffff}, {"int32", 4, 0x7fffffff},
        {"int64", 8, 0x1p63}, {"float16", 2, 0},         {"float32", 4, 0},
        {"float64", 8, 0},
    };
    return table[type];
}

/* Dense, in height, width, channel order. Whoever fills one says who owns `data`. */
struct samples {
    enum sample_type type;
    struct shape shape;
    void *data;
};

struct palette {
    int count, channels; /* 3, or 4 with alpha */
    uint8_t colours[256][4];
};

static inline size_t samples_size_bytes(const struct samples *samples)
{
    return shape_size(samples->shape) * sample_type_info(samples->type).size_bytes;
}

/* One value of any type, for code that need not be fast. `data` is aligned for the type. */
double sample_get(const struct samples *samples, size_t index);
/* Any type but float16. Integers are rounded; `value` is one that the type holds, but for rounding
 * errors. */
void sample_set(struct samples *samples, size_t index, double value);

float float_of_half(uint16_t half);
