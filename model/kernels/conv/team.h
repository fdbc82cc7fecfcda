/* Who runs a pass of convolution, and the memory lent to it. */
#pragma once

#include "base/pool.h"
#include "model/kernels/conv/panels.h"
#include "model/kernels/conv/primitives.h"

struct conv_team {
    struct pool *pool;
    float *shared_scratch; /* all scratch starts on a cache line */
    char *worker_scratch;
    size_t worker_stride_bytes;
};

static inline void *team_scratch(const struct conv_team *team, int worker, size_t offset_bytes)
{
    return team->worker_scratch + (size_t)worker * team->worker_stride_bytes + offset_bytes;
}

static inline void *team_shared(const struct conv_team *team, size_t offset_bytes)
{
    return (char *)team->shared_scratch + offset_bytes;
}

/* How many tasks some work is worth: each should take microseconds. */
static inline int tasks_worth(double multiply_adds)
{
    enum { MOST_TASKS = 128, LEAST_MULTIPLY_ADDS = 200000 };
    return smaller(MOST_TASKS, power_of_two_within(multiply_adds / LEAST_MULTIPLY_ADDS));
}

/* `slices`, or as many more as leave no thread without a task: for cuts that repeat much work. */
static inline int team_slices_for_all(const struct conv_team *team, ptrdiff_t parts,
                                      ptrdiff_t slices, ptrdiff_t most)
{
    return larger(slices, smaller(divide_up(pool_width(team->pool), parts), most));
}

/* Into how many slices to cut each of `parts` tasks, where that changes no bits but repeats some
 * work: only as many as the threads need. */
static inline int team_slices(const struct conv_team *team, ptrdiff_t parts, ptrdiff_t most)
{
    ptrdiff_t threads = pool_width(team->pool);
    return clamped(divide_up(threads > 1 ? 2 * threads : 1, parts), 1, most);
}
