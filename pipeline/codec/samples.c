#include "pipeline/codec/samples.h"

#include <math.h>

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
