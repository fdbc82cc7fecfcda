#include "base/pool.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/denormals.h"
#include "base/system.h"

enum { CACHE_LINE = 64, SPINS_PER_CLOCK_READ = 32 };

/* A waiting worker offers its core to others after the first, and any thread sleeps after the
 * second. The caller makes no such offer: beside a busy process it would lose a whole time slice,
 * in which no other thread could take its place. */
static const double YIELD_AFTER_SECONDS = 5e-6, SLEEP_AFTER_SECONDS = 100e-6;
static const double SPREAD_EVERY_SECONDS = 10e-3;

/* A counter that threads can wait on. */
struct signal {
    _Atomic uint32_t value;
    atomic_int sleepers;
};

struct worker {
    /* The tasks of this worker's share that nobody has claimed: first << 32 | end. Claiming one
     * is what entitles a thread to read the pool's loop, which cannot end before that task. */
    alignas(CACHE_LINE) _Atomic uint64_t share;
    atomic_int cpu; /* where it last ran, or -1 */
    struct pool *pool;
    struct thread thread;
};

struct pool {
    /* Written by the caller between loops. One line, so that it all reaches a worker at once. */
    alignas(CACHE_LINE) struct signal loops_started;
    pool_task *run;
    void *context;
    atomic_bool stopping;

    alignas(CACHE_LINE) struct signal tasks_done; /* by all but the caller */

    alignas(CACHE_LINE) struct pool_census *census; /* caller only */

    /* fixed after create */
    int threads;
    struct worker workers[]; /* the caller is worker 0 */
};

static void signal_add(struct signal *signal, uint32_t amount)
{
    atomic_fetch_add(&signal->value, amount);
    if (atomic_load(&signal->sleepers) > 0)
        syscall(SYS_futex, &signal->value, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}

/* Returns the value once it differs from `seen`. */
static uint32_t signal_wait(struct signal *signal, uint32_t seen, bool yields)
{
    for (double start = 0;;) {
        for (int spin = 0; spin < SPINS_PER_CLOCK_READ; spin++) {
            uint32_t value = atomic_load_explicit(&signal->value, memory_order_acquire);
            if (value != seen)
                return value;
            cpu_relax();
        }
        double now = monotonic_seconds();
        if (start == 0) {
            start = now;
        } else if (now - start > SLEEP_AFTER_SECONDS) {
            atomic_fetch_add(&signal->sleepers, 1);
            syscall(SYS_futex, &signal->value, FUTEX_WAIT_PRIVATE, seen, NULL, NULL, 0);
            atomic_fetch_sub(&signal->sleepers, 1);
        } else if (yields && now - start > YIELD_AFTER_SECONDS) {
            sched_yield();
        }
    }
}

/* The owner takes from the front and others from the back. -1 when none is left. */
static int claim(struct worker *owner, bool own)
{
    uint64_t share = atomic_load_explicit(&owner->share, memory_order_relaxed);
    for (;;) {
        uint32_t first = (uint32_t)(share >> 32), end = (uint32_t)share;
        if (first == end)
            return -1;
        uint64_t rest = own ? share + ((uint64_t)1 << 32) : share - 1;
        if (atomic_compare_exchange_weak(&owner->share, &share, rest))
            return (int)(own ? first : end - 1);
    }
}

/* Returns how many it ran. */
static uint32_t run_unclaimed_tasks(struct pool *pool, int self, int owner)
{
    uint32_t done = 0;
    for (int task; (task = claim(&pool->workers[owner], owner == self)) >= 0; done++)
        pool->run(pool->context, task, self);
    return done;
}

static void note_cpu(struct worker *worker)
{
    atomic_store_explicit(&worker->cpu, sched_getcpu(), memory_order_relaxed);
}

/* Linux may wake a thread on its waker's CPU, and leave the two taking turns there for a second
 * while another CPU idles. A worker that finds itself so moves, and then may run anywhere again. */
static void spread(struct pool *pool, int self)
{
    int cpu = sched_getcpu();
    cpu_set_t taken, allowed, vacant;
    CPU_ZERO(&taken);
    for (int i = 0; i < pool->threads; i++)
        if (i != self)
            CPU_SET(atomic_load_explicit(&pool->workers[i].cpu, memory_order_relaxed), &taken);
    if (!CPU_ISSET(cpu, &taken) || sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        return;
    CPU_AND(&taken, &taken, &allowed);
    CPU_XOR(&vacant, &allowed, &taken);
    if (CPU_COUNT(&vacant) > 0 && sched_setaffinity(0, sizeof vacant, &vacant) == 0)
        sched_setaffinity(0, sizeof allowed, &allowed);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    struct pool *pool = worker->pool;
    int self = (int)(worker - pool->workers);
    double spread_at = 0;
    denormals_flush();
    for (uint32_t loop = 0;;) {
        loop = signal_wait(&pool->loops_started, loop, true);
        if (atomic_load(&pool->stopping))
            return NULL;
        if (monotonic_seconds() >= spread_at) {
            spread(pool, self);
            spread_at = monotonic_seconds() + SPREAD_EVERY_SECONDS;
        }
        note_cpu(worker);
        for (int i = 0; i < pool->threads; i++) {
            uint32_t done = run_unclaimed_tasks(pool, self, (self + i) % pool->threads);
            if (done > 0)
                signal_add(&pool->tasks_done, done);
        }
    }
}

/* Returns what tasks_done would come to if the caller ran none of the tasks. */
static uint32_t hand_out(struct pool *pool, int count, pool_task *run, void *context)
{
    note_cpu(&pool->workers[0]);
    uint32_t all_done = atomic_load(&pool->tasks_done.value) + (uint32_t)count;
    pool->run = run;
    pool->context = context;
    uint64_t threads = (uint64_t)pool->threads, first = 0;
    for (uint64_t i = 0; i < threads; i++) {
        uint64_t end = ((i + 1) * (uint64_t)count + threads - 1) / threads;
        atomic_store_explicit(&pool->workers[i].share, first << 32 | end, memory_order_release);
        first = end;
    }
    signal_add(&pool->loops_started, 1);
    return all_done;
}

static void join_in(struct pool *pool, uint32_t all_done)
{
    for (int owner = 0; owner < pool->threads; owner++)
        all_done -= run_unclaimed_tasks(pool, 0, owner);
    for (uint32_t done = atomic_load(&pool->tasks_done.value); done != all_done;)
        done = signal_wait(&pool->tasks_done, done, false);
}

static void run_counted(struct pool_census *census, int count, pool_task *run, void *context)
{
    for (int task = 0; task < count; task++) {
        double start = monotonic_seconds();
        run(context, task, 0);
        census->note(census, task, monotonic_seconds() - start);
    }
}

void pool_run_beside(struct pool *pool, int count, pool_task *run, void *context,
                     pool_errand *errand)
{
    struct pool_census *census = pool && count > 0 ? pool->census : NULL;
    bool shared = pool && pool->threads > 1 && count > 1 && !census;
    uint32_t all_done = shared ? hand_out(pool, count, run, context) : 0;
    if (errand)
        errand(context);
    uint64_t mode = denormals_flush();
    if (shared) {
        join_in(pool, all_done);
    } else if (census) {
        run_counted(census, count, run, context);
    } else {
        for (int task = 0; task < count; task++)
            run(context, task, 0);
    }
    denormals_restore(mode);
}

void pool_run(struct pool *pool, int count, pool_task *run, void *context)
{
    pool_run_beside(pool, count, run, context, NULL);
}

static void run_own_loop(void *context, int task, int worker)
{
    const struct pool_loop *loop = *(const struct pool_loop **)context;
    for (; task >= loop->count; loop++)
        task -= loop->count;
    loop->run(loop->context, task, worker);
}

void pool_run_together(struct pool *pool, const struct pool_loop *loops, int count)
{
    int tasks = 0;
    for (int i = 0; i < count; i++)
        tasks += loops[i].count;
    pool_run(pool, tasks, run_own_loop, &loops);
}

struct ranges {
    size_t count, grain;
    pool_range_task *run;
    void *context;
};

static void run_range(void *context, int task, int worker)
{
    const struct ranges *ranges = context;
    size_t first = (size_t)task * ranges->grain, end = first + ranges->grain;
    ranges->run(ranges->context, first, end < ranges->count ? end : ranges->count, worker);
}

void pool_run_ranges(struct pool *pool, size_t count, size_t grain, pool_range_task *run,
                     void *context)
{
    struct ranges ranges = {count, grain, run, context};
    pool_run(pool, (int)((count + grain - 1) / grain), run_range, &ranges);
}

enum td_status pool_create(int threads, struct pool **out, struct td_error *err)
{
    size_t size = sizeof(struct pool) + (size_t)threads * sizeof(struct worker);
    struct pool *pool = aligned_alloc(CACHE_LINE, size);
    if (!pool)
        return td_no_memory(err);
    memset(pool, 0, size);
    pool->threads = threads;
    for (int i = 0; i < threads; i++)
        pool->workers[i].cpu = -1;
    for (int i = 1; i < threads; i++) {
        struct worker *worker = &pool->workers[i];
        worker->pool = pool;
        enum td_status status = thread_start(&worker->thread, "kernels", work, worker, err);
        if (status != TD_OK) {
            pool_destroy(pool);
            return status;
        }
    }
    *out = pool;
    return TD_OK;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    atomic_store(&pool->stopping, true);
    signal_add(&pool->loops_started, 1);
    for (int i = 1; i < pool->threads; i++)
        thread_join(&pool->workers[i].thread);
    free(pool);
}

int pool_threads(const struct pool *pool)
{
    return pool ? pool->threads : 1;
}

int pool_width(const struct pool *pool)
{
    return pool && pool->census ? pool->census->width : pool_threads(pool);
}

size_t pool_even_grain(const struct pool *pool, size_t count, size_t grain)
{
    size_t width = (size_t)pool_width(pool), line = CACHE_LINE / sizeof(float);
    if (count <= grain)
        return grain;
    size_t tasks = roundup(howmany(count, grain), width);
    size_t even = MAX(howmany(count, tasks), howmany(grain, 4));
    return even < 16 * line ? even : MIN(grain, roundup(even, line));
}

void pool_take_census(struct pool *pool, struct pool_census *census)
{
    pool->census = census;
}
