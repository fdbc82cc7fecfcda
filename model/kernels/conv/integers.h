/* The arithmetic of cutting work into pieces. Nothing here is negative. */
#pragma once

#include <stddef.h>

enum { LINE_FLOATS = 16 }; /* a cache line, and a multiple of every vector width */

static inline ptrdiff_t smaller(ptrdiff_t a, ptrdiff_t b)
{
    return a < b ? a : b;
}

static inline ptrdiff_t larger(ptrdiff_t a, ptrdiff_t b)
{
    return a > b ? a : b;
}

static inline ptrdiff_t clamped(ptrdiff_t value, ptrdiff_t low, ptrdiff_t high)
{
    return larger(low, smaller(value, high));
}

static inline ptrdiff_t divide_up(ptrdiff_t value, ptrdiff_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline ptrdiff_t round_up(ptrdiff_t value, ptrdiff_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

/* Room for `floats` in an odd number of cache lines. Rows that are so far apart do not compete for
 * the same sets of a cache. */
static inline ptrdiff_t odd_lines(ptrdiff_t floats)
{
    return (divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

/* The largest power of two not above `limit`, and at least 1: such a number of equal tasks leaves
 * no core idle on most machines. */
static inline int power_of_two_within(double limit)
{
    int power = 1;
    while (power * 2.0 <= limit && power < 1 << 30)
        power *= 2;
    return power;
}

struct range {
    ptrdiff_t first, count;
};

/* Share `index` of `shares` nearly equal ones. */
static inline struct range range_share(struct range whole, ptrdiff_t index, ptrdiff_t shares)
{
    ptrdiff_t begin = whole.count * index / shares, end = whole.count * (index + 1) / shares;
    return (struct range){whole.first + begin, end - begin};
}

/* The same of 0 to total - 1, cut only at multiples of `unit`. */
static inline struct range range_share_in_units(ptrdiff_t total, ptrdiff_t unit, ptrdiff_t index,
                                                ptrdiff_t shares)
{
    struct range units = range_share((struct range){0, divide_up(total, unit)}, index, shares);
    return (struct range){units.first * unit,
                          smaller(units.count * unit, total - units.first * unit)};
}

static inline ptrdiff_t range_end(struct range range)
{
    return range.first + range.count;
}

/* Piece `index` of 0 to total - 1, when all but the last piece have `size` items. */
static inline struct range range_piece(ptrdiff_t total, ptrdiff_t index, ptrdiff_t size)
{
    return (struct range){index * size, smaller(size, total - index * size)};
}

/* Lays out buffers one after another: the offset of `bytes` more, on a cache line. */
static inline size_t reserve(size_t *size_bytes, size_t bytes)
{
    size_t offset = *size_bytes;
    *size_bytes += round_up(bytes, LINE_FLOATS * sizeof(float));
    return offset;
}
