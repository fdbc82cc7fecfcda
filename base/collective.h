/* All that the ranks of one job say to each other. Every rank makes the same calls in the same
 * order, from one thread. A call that cannot complete ends the whole job, so none returns an
 * error. A single process passes NULL wherever a collective is asked for. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

enum { COLLECTIVE_MOST_FLOATS = 1 << 28 }; /* in a transfer */

struct collective {
    int rank, size;

    /* Makes room for so many transfers under way at once. False if there is no memory. */
    bool (*reserve)(struct collective *self, size_t transfers);
    /* These start a transfer, whose `values` are off limits until `wait`. They involve only the two
     * ranks, between which transfers pair up in the order of their starts. */
    void (*send)(struct collective *self, int to, const float *values, size_t count);
    void (*receive)(struct collective *self, int from, float *values, size_t count);
    /* Lets transfers advance. Does not block, and need not match between ranks. */
    void (*poll)(struct collective *self);
    /* Completes this rank's transfers. */
    void (*wait)(struct collective *self);
    /* A blocking sum of a few numbers, with the same bits on each rank. Independent of transfers.
     */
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
