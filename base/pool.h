/* Threads that share out the tasks of one loop at a time.
 *
 * Callers cut work into tasks by shape alone and combine partial sums in task order, so no result
 * depends on the number of threads. Each thread starts on its own contiguous share of the tasks,
 * the same share in every loop, which keeps data in one core's cache; then it takes what others
 * have not begun. A loop waits only for threads that hold a task. Idle threads spin briefly, then
 * sleep. Denormals are flushed to zero inside tasks, on every thread. */
#pragma once

#include <stdint.h>

#include "base/status.h"

struct pool;

/* `worker` is below pool_threads(), and no two running tasks have the same: it selects scratch. */
typedef void pool_task(void *context, int task, int worker);

/* `threads` counts the caller. */
enum td_status pool_create(int threads, struct pool **out, struct td_error *err);
void pool_destroy(struct pool *pool);
int pool_threads(const struct pool *pool);

/* Runs tasks 0 to count - 1, and returns when all are done. One caller at a time, and never from
 * a task. A single task runs on the caller at the cost of a function call; a longer loop costs
 * about half a microsecond, so tasks should take a few microseconds or more. */
void pool_run(struct pool *pool, int count, pool_task *run, void *context);

struct pool_loop {
    int count;
    pool_task *run;
    void *context;
};

/* Runs loops that do not depend on each other as one. */
void pool_run_together(struct pool *pool, const struct pool_loop *loops, int count);

typedef void pool_errand(void *context);

/* As pool_run, but the caller first does an errand of its own, while the others begin. The errand
 * is no task: its denormals are left alone. With a NULL pool, the caller does everything. */
void pool_run_beside(struct pool *pool, int count, pool_task *run, void *context,
                     pool_errand *errand);

typedef void pool_range_task(void *context, size_t first, size_t end, int worker);

/* Runs items 0 to count - 1 as tasks of `grain` items, the last of which may be short. */
void pool_run_ranges(struct pool *pool, size_t count, size_t grain, pool_range_task *run,
                     void *context);

/* The threads to cut a loop for, where the cut cannot change any bits. */
int pool_width(const struct pool *pool);

/* For such a cut, a grain that gives each thread as many tasks. It is at most `grain`, at least a
 * quarter of that, and unless it is small a multiple of a cache line's floats. */
size_t pool_even_grain(const struct pool *pool, size_t count, size_t grain);

/* For benchmarks and tests, which want to see the loops of more threads than there are. */
struct pool_census {
    int width;                                                          /* what pool_width says */
    void (*note)(struct pool_census *census, int task, double seconds); /* as each task ends */
};

/* Until called again with NULL, loops run on the caller alone and in order. Call it before planning
 * any work, which may look at the width. */
void pool_take_census(struct pool *pool, struct pool_census *census);
