/* Box-Muller, with series in place of the C library's functions: those differ between CPUs, and
 * cannot be vectorised. Results depend on every constant here. */
#include "pipeline/noise.h"

#include <string.h>

#include "base/random.h"

enum { PAIRS = 32, BLOCK = 2 * PAIRS };

/* ln x for x in (0, 1]. With x = m 2^e and m within a factor of sqrt 2 of 1,
 * ln m = 2 artanh((m - 1) / (m + 1)). */
static inline float logarithm(float x)
{
    const int32_t root_half = 0x3f3504f3, one_power = 1 << 23;
    int32_t bits;
    memcpy(&bits, &x, sizeof bits);
    int32_t exponent = (bits - root_half) >> 23;
    bits -= exponent * one_power;
    float m;
    memcpy(&m, &bits, sizeof m);
    float s = (m - 1) / (m + 1), q = s * s;
    return (float)exponent * (float)M_LN2 + s * (2 + q * (2.f / 3 + q * (2.f / 5 + q * (2.f / 7))));
}

/* Both within 1e-5 for |x| <= pi / 2. */
static inline float sine(float x)
{
    float q = x * x;
    return x * (1 - q * (1.f / 6 - q * (1.f / 120 - q * (1.f / 5040 - q * (1.f / 362880)))));
}

static inline float cosine(float x)
{
    float q = x * x, tail = 1.f / 720 - q * (1.f / 40320 - q * (1.f / 3628800));
    return 1 - q * (1.f / 2 - q * (1.f / 24 - q * tail));
}

/* The angle covers half the circle, and one more bit chooses the half. */
static void fill_normals(uint64_t key, uint64_t block, float out[static restrict BLOCK])
{
    int32_t lengths[PAIRS], angles[PAIRS];
    for (int i = 0; i < PAIRS; i++) {
        uint64_t bits = random_bits(key, block * PAIRS + (uint64_t)i);
        lengths[i] = (int32_t)(bits >> 40) + 1;
        angles[i] = (int32_t)bits;
    }
    for (int i = 0; i < PAIRS; i++) {
        float radius = sqrtf(-2 * logarithm((float)lengths[i] * 0x1p-24f));
        float angle = (float)(angles[i] >> 8) * (float)(M_PI * 0x1p-24);
        out[i] = radius * sine(angle);
        out[PAIRS + i] = radius * cosine(angle) * (float)(1 - 2 * (angles[i] & 1));
    }
}

void noise_add(const struct pipeline_options *options, uint64_t key, float *values, size_t count)
{
    /* Repeated, so that a block can begin at any channel. */
    float deviations[MAX_CHANNEL_VALUES + BLOCK];
    const struct tensor_options *input = &options->input;
    double deviation = options->augment.noise / 255 * (input->range.high - input->range.low);
    size_t period = input->stddev.count > 0 ? (size_t)input->stddev.count : 1;
    for (size_t i = 0; i < period; i++)
        deviations[i] =
            (float)(deviation / (input->stddev.count > 0 ? input->stddev.values[i] : 1));
    for (size_t i = period; i < period + BLOCK; i++)
        deviations[i] = deviations[i - period];

    for (size_t start = 0; start < count; start += BLOCK) {
        float normals[BLOCK];
        fill_normals(key, start / BLOCK, normals);
        const float *scales = deviations + start % period;
        size_t length = count - start < BLOCK ? count - start : BLOCK;
        for (size_t i = 0; i < length; i++)
            values[start + i] += scales[i] * normals[i];
    }
}
