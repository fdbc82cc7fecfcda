/* Products whose factors are rounded to bfloat16, and whose sums are float32.
 *
 * The instructions take their factors in pairs. Two neighbouring terms of a sum share a word of the
 * size of a float, the first in its lower half; a last term without a partner gets a zero. So a
 * product has half the depth, and whatever counts or moves floats serves for words too. */
#pragma once

#include "model/kernels/conv/primitives.h"
#include "model/kernels/kernels.h"

/* Rows of floats that are to be paired. Each result has `to_row` words to a row. */
struct pairing {
    float *to;
    ptrdiff_t to_row, from_row;
    int rows, columns;
};

/* They go with a `struct kernels` of 16 floats to a vector. */
struct bfloat16_kernels {
    const char *name; /* of the instructions, for the log */

    /* For conv/choice.c, whose cycle is the time of two vector multiply-adds in float32. */
    double word_cycles;  /* for one word of a vector of sums ... */
    double tile_cycles;  /* ... but at least this for one word of a row of sums */
    double store_cycles; /* for a vector of sums, beyond what float32 takes */
    int depth_step;      /* a product costs as if its words were a multiple of this */

    /* As in conv_kernels, but the factors of products are words, and so are the results of `copy`
     * (which pairs rows), `winograd_filter` (filters), and the transforms of images (channels).
     * Only those members are set, and Winograd's only if they are worth using. */
    struct conv_kernels conv;

    /* Word [r][j] is from[r][2 * j] and from[r][2 * j + 1]. */
    void (*pair_columns)(const struct pairing *pairing, const float *from);
    /* Word [r][j] is first[r][j] and second[r][j], or zero if `second` is NULL. */
    void (*pair_matrices)(const struct pairing *pairing, const float *first, const float *second);
    /* Word [r][j] is half j of rows 2 * r and 2 * r + 1 of `from`, which holds words of paired
     * columns. `rows` and `columns` count halves. Both sides are padded. */
    void (*pair_again)(const struct pairing *pairing, const float *from);
};

/* The fastest that go with `kernels` on this CPU and give the right results, or NULL. It warns of
 * any that do not. */
const struct bfloat16_kernels *bfloat16_kernels_best(const struct kernels *kernels, bool amx);

/* Where a NULL `bfloat16` means float32: */

static inline ptrdiff_t count_words(const struct bfloat16_kernels *bfloat16, ptrdiff_t terms)
{
    return bfloat16 ? divide_up(terms, 2) : terms;
}

static inline const struct conv_kernels *factor_kernels(const struct kernels *kernels,
                                                        const struct bfloat16_kernels *bfloat16)
{
    return bfloat16 ? &bfloat16->conv : kernels->conv;
}
