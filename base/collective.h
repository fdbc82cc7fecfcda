/* All that the ranks of one job say to each other. Every rank makes the same calls in the same
 * order, from one thread. A call that cannot complete ends the whole job, so none returns an
 * error. A single process passes NULL wherever a collective is asked for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

struct collective {
    int rank, size;

    /* Starts replacing `values` by their sum over the ranks, with the same bits on each.
     * `values` is off limits until sum_wait. */
    void (*sum_start)(struct collective *self, float *values, size_t count);
    /* Lets started sums advance. Does not block, and need not match between ranks. */
    void (*sum_poll)(struct collective *self);
    /* Completes every started sum. */
    void (*sum_wait)(struct collective *self);
    /* A blocking sum of a few numbers. Independent of started sums. */
    void (*sum_doubles)(struct collective *self, double *values, size_t count);
    /* Copies rank `root`'s bytes to the others. With `idle`, waiting sleeps instead of spinning. */
    void (*broadcast)(struct collective *self, int root, void *data, size_t size, bool idle);

    double seconds; /* spent in the calls above so far */
};

static inline int collective_rank(const struct collective *ranks)
{
    return ranks ? ranks->rank : 0;
}

static inline int collective_size(const struct collective *ranks)
{
    return ranks ? ranks->size : 1;
}

static inline void collective_sum(struct collective *ranks, double *values, size_t count)
{
    if (ranks)
        ranks->sum_doubles(ranks, values, count);
}

/* The gravest status of any rank, with its message, which names that rank. */
enum td_status collective_agree(struct collective *ranks, enum td_status status,
                                struct td_error *err);
