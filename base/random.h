/* Counter-based random numbers: each is a function of seed, purpose and position, so no generator
 * has state to save and no thread's timing can show. Results depend on these functions and on the
 * numbers of the purposes, so neither ever changes. */
#pragma once

#include <math.h>
#include <stdint.h>

enum random_purpose {
    RANDOM_WEIGHTS = 1,
    RANDOM_DROPOUT = 2,
    RANDOM_FILE_ORDER = 3,
    RANDOM_SHUFFLE = 4,
    RANDOM_CROP = 5,
    RANDOM_AUGMENT = 6,
    RANDOM_NOISE = 7,
    RANDOM_TEST_NOISE = 8,
    RANDOM_IMPORT_ORDER = 9,
    RANDOM_BALANCE = 10,
    RANDOM_FOCUS = 20,
    RANDOM_BLIND_SPOT = 21,
    RANDOM_TEST_BLIND_SPOT = 22,
};

/* 64 bits at `position` of the stream `key` (SplitMix64). They can be the key of a substream. */
static inline uint64_t random_bits(uint64_t key, uint64_t position)
{
    uint64_t z = key + (position + 1) * 0x9e3779b97f4a7c15u;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
    z = (z ^ z >> 27) * 0x94d049bb133111ebu;
    return z ^ z >> 31;
}

static inline uint64_t random_key(uint64_t seed, enum random_purpose purpose)
{
    return random_bits(random_bits(seed, 0), purpose);
}

/* Uniform in [0, bound). */
static inline uint64_t random_below(uint64_t key, uint64_t position, uint64_t bound)
{
    return (uint64_t)((unsigned __int128)random_bits(key, position) * bound >> 64);
}

/* Uniform in [0, 1). */
static inline float random_uniform(uint64_t key, uint64_t position)
{
    return (float)(random_bits(key, position) >> 40) * 0x1p-24f;
}

/* Standard normal (Box-Muller). */
static inline float random_normal(uint64_t key, uint64_t position)
{
    uint64_t bits = random_bits(key, position);
    float radius = sqrtf(-2 * logf((float)((bits >> 40) + 1) * 0x1p-24f));
    return radius * cosf((float)(bits & 0xffffff) * (float)(2 * M_PI * 0x1p-24));
}
