/* Who runs a pass of convolution, and the memory lent to it. */
#pragma once

#include "model/kernels/conv/integers.h"
#include "model/kernels/conv/primitives.h"
#include "model/kernels/kernels.h"
#include "model/kernels/pool.h"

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

/* How many tasks some work is worth: each should take microseconds. */
static inline int tasks_worth(double multiply_adds)
{
    enum { MOST_TASKS = 128, LEAST_MULTIPLY_ADDS = 200000 };
    return smaller(MOST_TASKS, power_of_two_within(multiply_adds / LEAST_MULTIPLY_ADDS));
}

/* Packed filters are cut into panels of a tile's width, each contiguous. The last may be narrower.
 */
static inline int panel_columns(const struct kernels *kernels)
{
    return kernels->tile_vectors * kernels->width;
}
