/* Memory that a task will soon need, fetched a few lines at a time while it multiplies.
 *
 * A task alternates between moving a piece of a tensor and multiplying within its cache. Left
 * alone, the memory would idle during the one and the multipliers during the other. Everything here
 * is a hint, and changes no result. */
#pragma once

#include "model/kernels/conv/integers.h"

enum { LOOKAHEAD_RUNS = 64 }; /* more are dropped */

struct lookahead {
    int next, count;
    ptrdiff_t floats, floats_per_step;
    struct lookahead_run {
        const float *values;
        ptrdiff_t first, end;
        ptrdiff_t repeats, length, stride; /* more stretches may follow */
    } runs[LOOKAHEAD_RUNS];
};

struct images {
    const void *values; /* [count, height, width, channels], of four bytes each; or NULL */
    ptrdiff_t count, height, width, channels;
    struct range slice; /* the channels that are wanted */
};

#define ALL_CHANNELS ((struct range){0, 0})

static inline void lookahead_clear(struct lookahead *ahead)
{
    ahead->next = ahead->count = 0;
    ahead->floats = ahead->floats_per_step = 0;
}

void lookahead_add(struct lookahead *ahead, const float *values, struct range floats);
/* `floats` is the first of the rows, which are `stride` apart. */
void lookahead_add_rows(struct lookahead *ahead, const float *values, struct range floats,
                        ptrdiff_t rows, ptrdiff_t stride);
/* Whatever part of the rectangle exists. */
void lookahead_add_pixels(struct lookahead *ahead, const struct images *images, ptrdiff_t image,
                          struct range y, struct range x);

/* Spreads what has been added over about so many steps. */
static inline void lookahead_pace(struct lookahead *ahead, ptrdiff_t steps)
{
    ahead->floats_per_step = divide_up(ahead->floats, larger(1, steps));
}

/* A long burst of fetches would hold up the multiplications, so conv_kernels.multiply takes a step
 * for so much of the depth of each register tile. Other kernels take one for each tile. */
enum { LOOKAHEAD_DEPTH = 8 };

static inline __attribute__((always_inline)) void lookahead_steps(struct lookahead *ahead,
                                                                  int steps)
{
    for (ptrdiff_t left = steps * ahead->floats_per_step; left > 0 && ahead->next < ahead->count;) {
        struct lookahead_run *run = &ahead->runs[ahead->next];
        ptrdiff_t at = run->first, until = smaller(run->end, at + left);
        for (; at < until; at += LINE_FLOATS)
            __builtin_prefetch(run->values + at, 0, 2);
        left -= at - run->first;
        run->first = at;
        if (at >= run->end && run->repeats-- > 0) {
            run->end += run->stride;
            run->first = run->end - run->length;
        } else if (at >= run->end) {
            ahead->next++;
        }
    }
}

static inline __attribute__((always_inline)) void lookahead_step(struct lookahead *ahead)
{
    lookahead_steps(ahead, 1);
}
