#include "pipeline/scaling.h"

#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <immintrin.h>
#endif

static double channel_value(const struct channel_values *values, int channel, double unset)
{
    return values->count == 0 ? unset : values->values[channel % values->count];
}

struct value_range scaling_range(const struct tensor_options *tensor, int channel)
{
    double mean = channel_value(&tensor->mean, channel, 0);
    double stddev = channel_value(&tensor->stddev, channel, 1);
    double low = tensor->sample_rate > 0 ? -tensor->range.high : tensor->range.low;
    return (struct value_range){(low - mean) / stddev, (tensor->range.high - mean) / stddev};
}

struct value_range scaling_stored_range(const struct tensor_options *tensor, enum sample_type type)
{
    double full_scale = tensor->full_scale ? tensor->full_scale : sample_type_info(type).maximum;
    return full_scale ? (struct value_range){0, full_scale} : tensor->range;
}

void scaling_init(struct scaling *scaling, const struct tensor_options *tensor,
                  enum sample_type type)
{
    double full_scale = tensor->full_scale ? tensor->full_scale : sample_type_info(type).maximum;
    double gain = full_scale ? (tensor->range.high - tensor->range.low) / full_scale : 1;
    double offset = full_scale ? tensor->range.low : 0;
    int channels =
        tensor->mean.count > tensor->stddev.count ? tensor->mean.count : tensor->stddev.count;

    scaling->type = type;
    scaling->period = channels > 1 ? MAX_CHANNEL_VALUES / channels * channels : 1;
    for (int i = 0; i < scaling->period; i++) {
        double stddev = channel_value(&tensor->stddev, i, 1);
        scaling->gain[i] = (float)(gain / stddev);
        scaling->offset[i] = (float)((offset - channel_value(&tensor->mean, i, 0)) / stddev);
    }
}

static uint16_t half_from_double(double value)
{
    uint16_t sign = signbit(value) ? 0x8000 : 0;
    double magnitude = fabs(value);
    if (!(magnitude < 65520))
        return sign | (isnan(value) ? 0x7e00 : 0x7c00);
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    return sign | (uint16_t)(((exponent + 14) << 10) + lrint(ldexp(magnitude, 10 - exponent)));
}

#define INLINE static inline __attribute__((always_inline))

INLINE float load(enum sample_type type, const void *samples, size_t i)
{
    switch (type) {
    case SAMPLE_UINT8:
        return ((const uint8_t *)samples)[i];
    case SAMPLE_INT8:
        return ((const int8_t *)samples)[i];
    case SAMPLE_UINT16:
        return ((const uint16_t *)samples)[i];
    case SAMPLE_INT16:
        return ((const int16_t *)samples)[i];
    case SAMPLE_UINT32:
        return (float)((const uint32_t *)samples)[i];
    case SAMPLE_INT32:
        return (float)((const int32_t *)samples)[i];
    case SAMPLE_INT64:
        return (float)((const int64_t *)samples)[i];
    case SAMPLE_FLOAT16:
        return float_of_half(((const uint16_t *)samples)[i]);
    case SAMPLE_FLOAT32:
        return ((const float *)samples)[i];
    default:
        return (float)((const double *)samples)[i];
    }
}

/* Vectorised wherever `type` is a constant. */
INLINE void apply(const struct scaling *restrict scaling, enum sample_type type,
                  const void *restrict samples, size_t count, float *restrict out)
{
    size_t period = (size_t)scaling->period;
    if (period == 1) {
        for (size_t i = 0; i < count; i++)
            out[i] = load(type, samples, i) * scaling->gain[0] + scaling->offset[0];
        return;
    }
    for (size_t start = 0; start < count; start += period) {
        size_t length = count - start < period ? count - start : period;
        for (size_t i = 0; i < length; i++)
            out[start + i] = load(type, samples, start + i) * scaling->gain[i] + scaling->offset[i];
    }
}

#ifdef __x86_64__
/* By hand, because compilers widen bytes in three steps where one instruction does. */
__attribute__((target("avx2"))) static void
apply_bytes_avx2(const struct scaling *scaling, const uint8_t *samples, size_t count, float *out)
{
    size_t done = 0;
    if (scaling->period == 1) {
        __m256 gain = _mm256_set1_ps(scaling->gain[0]), offset = _mm256_set1_ps(scaling->offset[0]);
#pragma GCC unroll 4
        for (; done < count / 8 * 8; done += 8) {
            __m256i wide = _mm256_cvtepu8_epi32(_mm_loadu_si64(samples + done));
            _mm256_storeu_ps(out + done, _mm256_cvtepi32_ps(wide) * gain + offset);
        }
    }
    apply(scaling, SAMPLE_UINT8, samples + done, count - done, out + done);
}
#endif

void scaling_apply(const struct scaling *scaling, const void *samples, size_t count, float *out)
{
#ifdef __x86_64__
    if (scaling->type == SAMPLE_UINT8 && __builtin_cpu_supports("avx2")) {
        apply_bytes_avx2(scaling, samples, count, out);
        return;
    }
#endif
    if (scaling->type == SAMPLE_UINT8)
        apply(scaling, SAMPLE_UINT8, samples, count, out);
    else if (scaling->type == SAMPLE_UINT16)
        apply(scaling, SAMPLE_UINT16, samples, count, out);
    else if (scaling->type == SAMPLE_FLOAT32)
        apply(scaling, SAMPLE_FLOAT32, samples, count, out);
    else
        apply(scaling, scaling->type, samples, count, out);
}

static int64_t to_integer(double value, enum sample_type type)
{
    bool is_signed = type != SAMPLE_UINT8 && type != SAMPLE_UINT16 && type != SAMPLE_UINT32;
    double most = sample_type_info(type).maximum, least = is_signed ? -most - 1 : 0;
    if (isnan(value))
        return 0;
    if (value >= most)
        return type == SAMPLE_INT64 ? INT64_MAX : (int64_t)most;
    return llrint(value > least ? value : least);
}

static void store(enum sample_type type, void *out, size_t i, double value)
{
    if (type == SAMPLE_FLOAT16) {
        ((uint16_t *)out)[i] = half_from_double(value);
    } else if (type == SAMPLE_FLOAT32) {
        ((float *)out)[i] = (float)value;
    } else if (type == SAMPLE_FLOAT64) {
        ((double *)out)[i] = value;
    } else {
        int64_t integer = to_integer(value, type);
        size_t size = sample_type_info(type).size_bytes;
        memcpy((char *)out + i * size, &integer, size); /* its low bytes come first */
    }
}

void scaling_undo(const struct scaling *scaling, const float *values, size_t count, void *out)
{
    int phase = 0;
    for (size_t i = 0; i < count; i++) {
        store(scaling->type, out, i,
              ((double)values[i] - scaling->offset[phase]) / scaling->gain[phase]);
        phase = phase + 1 == scaling->period ? 0 : phase + 1;
    }
}
