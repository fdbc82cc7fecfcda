#include "pipeline/levels.h"

#include <math.h>
#include <string.h>

enum { CHUNK = 1024, DIGIT_BITS = 8, DIGITS = 1 << DIGIT_BITS, RANKS = 2 };

/* Unsigned numbers in the order of the samples, with as few bits as their type allows. */
static int key_bits(enum sample_type type)
{
    return type == SAMPLE_UINT8 ? 8 : type == SAMPLE_UINT16 ? 16 : 32;
}

static uint32_t key_of(float value, int bits)
{
    if (bits < 32)
        return (uint32_t)value;
    uint32_t key;
    memcpy(&key, &value, sizeof key);
    return key >> 31 ? ~key : key | 1u << 31;
}

static float value_of(uint32_t key, int bits)
{
    float value = (float)key;
    key = key >> 31 ? key & ~(1u << 31) : ~key;
    if (bits == 32)
        memcpy(&value, &key, sizeof value);
    return value;
}

/* Finds the values of two ranks without sorting or copying: each pass settles one more digit. */
static void select_ranks(const struct samples *picture, size_t ranks[RANKS], float out[RANKS])
{
    const struct scaling plain = {.type = picture->type, .period = 1, .gain = {1}};
    size_t total = shape_size(picture->shape), bytes = sample_type_info(picture->type).size_bytes;
    int bits = key_bits(picture->type);
    uint32_t known[RANKS] = {0};
    for (int shift = bits - DIGIT_BITS; shift >= 0; shift -= DIGIT_BITS) {
        size_t counts[RANKS][DIGITS] = {{0}};
        for (size_t start = 0; start < total; start += CHUNK) {
            float values[CHUNK];
            size_t count = total - start < CHUNK ? total - start : CHUNK;
            scaling_apply(&plain, (const char *)picture->data + start * bytes, count, values);
            for (size_t i = 0; i < count; i++) {
                uint32_t head = key_of(values[i], bits) >> shift;
                for (int k = 0; k < RANKS; k++)
                    counts[k][head % DIGITS] += head / DIGITS == known[k];
            }
        }
        for (int k = 0; k < RANKS; k++) {
            uint32_t digit = 0;
            while (ranks[k] >= counts[k][digit])
                ranks[k] -= counts[k][digit++];
            known[k] = known[k] * DIGITS + digit;
        }
    }
    for (int k = 0; k < RANKS; k++)
        out[k] = value_of(known[k], bits);
}

struct levels levels_of(const struct pipeline_options *options, const struct samples *picture)
{
    if (options->normalize == NORMALIZE_NONE)
        return LEVELS_UNCHANGED;
    double last = (double)shape_size(picture->shape) - 1;
    size_t ranks[RANKS] = {(size_t)rint(last * (LOW_PERCENTILE / 100)),
                           (size_t)rint(last * (HIGH_PERCENTILE / 100))};
    float found[RANKS];
    select_ranks(picture, ranks, found);
    struct value_range stored = scaling_stored_range(&options->input, picture->type);
    double width = stored.high - stored.low;
    struct levels levels = {(float)((found[0] - stored.low) / width),
                            (float)(((double)found[1] - found[0]) / width)};
    if (!isnormal(levels.span))
        levels.span = 1;
    return isfinite(levels.low) ? levels : LEVELS_UNCHANGED;
}

struct value_range levels_range(struct value_range range, struct levels levels)
{
    if (levels.low == 0 && levels.span == 1)
        return range;
    double width = (range.high - range.low) / levels.span, low = range.low - levels.low * width;
    return (struct value_range){low, low + width};
}

void levels_scaling(struct scaling *scaling, const struct tensor_options *tensor,
                    enum sample_type type, struct levels levels)
{
    scaling_init(scaling, tensor, type);
    if (levels.low == 0 && levels.span == 1)
        return;
    for (int i = 0; i < scaling->period; i++) {
        struct value_range range = scaling_range(tensor, i);
        scaling->gain[i] /= levels.span;
        scaling->offset[i] = (float)(levels_range(range, levels).low +
                                     (scaling->offset[i] - range.low) / levels.span);
    }
}
