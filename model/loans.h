/* Lays buffers out in one block, so that those in use at different times share memory. */
#pragma once

#include "base/status.h"

enum { LOAN_ALIGNMENT = 64 };

struct loan {
    size_t bytes;
    int first_time, last_time;  /* in use at both */
    int idle_after, idle_until; /* not in use between these two; zeros if it always is */
    struct loan *host; /* or NULL: one of the same size that this one overwrites, and so shares */
    size_t offset;     /* set by loans_place */
};

static inline size_t loan_aligned(size_t bytes)
{
    return (bytes + LOAN_ALIGNMENT - 1) / LOAN_ALIGNMENT * LOAN_ALIGNMENT;
}

/* Threads split every buffer in the same proportions. So where only buffers of equal size share
 * memory, each part of it stays with one thread, and in that core's cache. */
enum loan_sharing { SHARE_FREELY, SHARE_WITH_EQUALS };

enum td_status loans_place(struct loan *loans, size_t count, enum loan_sharing sharing,
                           size_t *total_bytes, struct td_error *err);
