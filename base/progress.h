/* How long work says where it is, and learns that it should give up. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct progress {
    /* Called often, by one thread at a time. `total` is 0 when unknown. On false, the work ends
     * with TD_CANCELLED. */
    bool (*update)(void *context, const char *activity, uint64_t done, uint64_t total);
    void *context;
};

/* Accepts NULL. */
static inline bool progress_update(const struct progress *progress, const char *activity,
                                   uint64_t done, uint64_t total)
{
    return !progress || progress->update(progress->context, activity, done, total);
}
