/* `balance`: each pass leaves out examples of the common classes at random, so that a class's share
 * of those that are drawn follows its count to the power of 1 - balance. */
#pragma once

#include "base/random.h"
#include "pipeline/options.h"

/* What is left out is still read, so no class is thinned further than to one example in this many.
 */
enum { BALANCE_MOST_THINNING = 50 };

/* Fills `chances[classes]`, which the result borrows. Some class has examples. */
struct thinning balance_thinning(double balance, const int64_t *counts, int classes,
                                 float *chances);

/* `serial` numbers the records that a run reads, so each pass decides anew. */
static inline bool balance_leaves_out(const float *chances, uint64_t seed, int64_t serial,
                                      int32_t label)
{
    return chances &&
           random_uniform(random_key(seed, RANDOM_BALANCE), (uint64_t)serial) >= chances[label];
}
