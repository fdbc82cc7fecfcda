/* A float's top 13 bits (sign, exponent and four of the mantissa) name a cell that is at most
 * 6.25 % wide, so at most one limit lies in it. Each cell has a number that, added to the float's
 * bits, leaves the value's slot in those top bits: it carries into them just where the limit is.
 * Slots go up with the bits, as a bucket does only for positive values:
 *
 *     +0 ... FLT_MAX | +inf, NaN | -0 | -tiny ... -FLT_MAX | -inf, NaN */
#include "events/histogram.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum {
    ZERO_LIMIT = HISTOGRAM_BUCKETS / 2, /* the index of the limit 0; also the buckets a side */
    SLOT_POSITIVE_BAD = ZERO_LIMIT,
    SLOT_MINUS_ZERO,
    SLOT_NEGATIVE,
    SLOT_NEGATIVE_BAD = SLOT_NEGATIVE + ZERO_LIMIT,
    SLOT_COUNT,
    CELL_SHIFT = 19,
    CELL_COUNT = 1 << (32 - CELL_SHIFT),
    LANES = 4,    /* sets of counters, so that equal neighbours do not wait for each other */
    BLOCK = 2048, /* values that are summed again, one by one, if any is not finite */
};

#define SIGN_BIT 0x80000000u

static double limits[HISTOGRAM_BUCKETS];
static uint32_t cell_offsets[CELL_COUNT];

static uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static void make_tables(void)
{
    /* The bits of the first float after each slot. No float equals a limit other than 0, so the
     * two signs mirror each other. */
    uint32_t ends[SLOT_COUNT - 1];
    double limit = 1e-12;
    for (int i = 0; i < ZERO_LIMIT; i++) {
        limits[ZERO_LIMIT + 1 + i] = limit < 1e20 ? limit : DBL_MAX;
        limits[ZERO_LIMIT - 1 - i] = -limits[ZERO_LIMIT + 1 + i];
        float nearest = (float)limit;
        ends[i] = limit < 1e20 ? bits_of(nearest) + (nearest < limit) : bits_of(INFINITY);
        ends[SLOT_NEGATIVE + i] = SIGN_BIT | ends[i];
        limit *= 1.1;
    }
    ends[SLOT_POSITIVE_BAD] = SIGN_BIT;
    ends[SLOT_MINUS_ZERO] = SIGN_BIT + 1;

    for (uint32_t cell = 0, slot = 0; cell < CELL_COUNT; cell++) {
        uint32_t start = cell << CELL_SHIFT, width = 1u << CELL_SHIFT;
        while (slot < SLOT_NEGATIVE_BAD && ends[slot] <= start)
            slot++;
        bool split = slot < SLOT_NEGATIVE_BAD && ends[slot] - start < width;
        cell_offsets[cell] = ((slot + 1) << CELL_SHIFT) - (split ? ends[slot] : start + width);
    }
}

static uint32_t slot_of(float value)
{
    uint32_t bits = bits_of(value);
    return (bits + cell_offsets[bits >> CELL_SHIFT]) >> CELL_SHIFT;
}

static void add_moments(struct moments *to, struct moments part)
{
    to->count += part.count;
    to->sum += part.sum;
    to->sum_squares += part.sum_squares;
    to->min = part.min < to->min ? part.min : to->min;
    to->max = part.max > to->max ? part.max : to->max;
}

static void add_each_finite(struct moments *to, const float *values, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        if (isfinite(value))
            add_moments(to, (struct moments){1, value, value * value, value, value});
    }
}

/* The compiler makes vectors of the first inner loop, which the CPU overlaps with the second. The
 * sums are doubles because the deviation of values near 1, such as a batch norm's, is lost in
 * floats. */
static void add_block(struct moments *to, uint32_t slots[SLOT_COUNT][LANES], const float *values)
{
    double sum[LANES] = {0}, squares[LANES] = {0};
    float min[LANES], max[LANES];
    memcpy(min, values, sizeof min);
    memcpy(max, values, sizeof max);
    for (size_t i = 0; i < BLOCK; i += LANES) {
        for (int lane = 0; lane < LANES; lane++) {
            float value = values[i + lane];
            sum[lane] += value;
            squares[lane] += (double)value * value;
            min[lane] = min[lane] < value ? min[lane] : value;
            max[lane] = max[lane] > value ? max[lane] : value;
        }
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++)
            slots[slot_of(values[i + lane])][lane]++;
    }
    struct moments block = {.min = INFINITY, .max = -INFINITY};
    for (int lane = 0; lane < LANES; lane++)
        add_moments(&block, (struct moments){(double)BLOCK / LANES, sum[lane], squares[lane],
                                             min[lane], max[lane]});
    if (isfinite(block.sum))
        add_moments(to, block);
    else
        add_each_finite(to, values, BLOCK);
}

static double slot_total(const uint32_t lanes[LANES])
{
    return (double)lanes[0] + lanes[1] + lanes[2] + lanes[3];
}

static void list_buckets(struct histogram *out, uint32_t slots[SLOT_COUNT][LANES])
{
    out->size = 0;
    for (int bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
        double count = 0; /* nothing is below -DBL_MAX */
        if (bucket > ZERO_LIMIT)
            count = slot_total(slots[bucket - ZERO_LIMIT - 1]);
        else if (bucket > 0)
            count = slot_total(slots[SLOT_NEGATIVE + ZERO_LIMIT - bucket]);
        if (bucket == ZERO_LIMIT + 1)
            count += slot_total(slots[SLOT_MINUS_ZERO]);

        if (count > 0 || bucket == 0 || out->counts[out->size - 1] > 0)
            out->size++;
        out->limits[out->size - 1] = limits[bucket];
        out->counts[out->size - 1] = count;
    }
}

void histogram_compute(struct histogram *out, const float *values, size_t count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_tables);

    uint32_t slots[SLOT_COUNT][LANES] = {0};
    out->moments = (struct moments){.min = INFINITY, .max = -INFINITY};
    for (; count >= BLOCK; values += BLOCK, count -= BLOCK)
        add_block(&out->moments, slots, values);
    for (size_t i = 0; i < count; i++)
        slots[slot_of(values[i])][i % LANES]++;
    add_each_finite(&out->moments, values, count);
    list_buckets(out, slots);
}
