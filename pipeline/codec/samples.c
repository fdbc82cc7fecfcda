#include "pipeline/codec/samples.h"

#include <assert.h>
#include <math.h>
#include <string.h>

float float_of_half(uint16_t half)
{
    int exponent = half >> 10 & 0x1f, fraction = half & 0x3ff;
    float magnitude = exponent == 0x1f ? (fraction ? NAN : INFINITY)
                      : exponent == 0  ? ldexpf((float)fraction, -24)
                                       : ldexpf((float)(fraction | 0x400), exponent - 25);
    return half >> 15 ? -magnitude : magnitude;
}

double sample_get(const struct samples *samples, size_t index)
{
    const void *data = samples->data;
    switch (samples->type) {
    case SAMPLE_UINT8:
        return ((const uint8_t *)data)[index];
    case SAMPLE_INT8:
        return ((const int8_t *)data)[index];
    case SAMPLE_UINT16:
        return ((const uint16_t *)data)[index];
    case SAMPLE_INT16:
        return ((const int16_t *)data)[index];
    case SAMPLE_UINT32:
        return ((const uint32_t *)data)[index];
    case SAMPLE_INT32:
        return ((const int32_t *)data)[index];
    case SAMPLE_INT64:
        return (double)((const int64_t *)data)[index];
    case SAMPLE_FLOAT16:
        return float_of_half(((const uint16_t *)data)[index]);
    case SAMPLE_FLOAT32:
        return ((const float *)data)[index];
    default:
        return ((const double *)data)[index];
    }
}

void sample_set(struct samples *samples, size_t index, double value)
{
    struct sample_type_info info = sample_type_info(samples->type);
    assert(samples->type != SAMPLE_FLOAT16);
    if (samples->type == SAMPLE_FLOAT32) {
        ((float *)samples->data)[index] = (float)value;
    } else if (samples->type == SAMPLE_FLOAT64) {
        ((double *)samples->data)[index] = value;
    } else {
        double top = nextafter(info.maximum, 0);
        int64_t whole = llrint(fmax(fmin(value, top), -info.maximum - 1));
        memcpy((char *)samples->data + index * info.size_bytes, &whole, info.size_bytes);
    }
}
