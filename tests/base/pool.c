#include "base/pool.h"

#include <float.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#include "tests/support/scratch.h"

enum { THREADS = 4, MOST_TASKS = 70 };

static struct pool *pool;

static void create(void)
{
    struct td_error err;
    assert_ok(pool_create(THREADS, &pool, &err));
}

static void destroy(void)
{
    pool_destroy(pool);
}

TestSuite(pool, .init = create, .fini = destroy);

struct tally {
    int runs[MOST_TASKS];
    atomic_int using[THREADS];
    atomic_bool shared_a_worker;
};

static void tally_task(void *context, int task, int worker)
{
    struct tally *tally = context;
    if (tally->using[worker]++ != 0)
        tally->shared_a_worker = true;
    tally->runs[task]++;
    tally->using[worker]--;
}

Test(pool, every_task_runs_once)
{
    for (int loop = 0; loop < 20000; loop++) {
        struct tally tally = {0};
        int count = loop % MOST_TASKS, wrong = 0;
        pool_run(pool, count, tally_task, &tally);
        for (int i = 0; i < MOST_TASKS; i++)
            wrong += tally.runs[i] != (i < count);
        if (wrong > 0 || tally.shared_a_worker)
            cr_assert_fail("loop %d", loop);
    }
}

static void post(void *context, int task, int worker)
{
    (void)task, (void)worker;
    sem_post(context);
}

static void wait_for_every_task(void *context)
{
    for (int i = 0; i < MOST_TASKS; i++)
        sem_wait(context);
}

Test(pool, tasks_go_on_during_the_callers_errand)
{
    sem_t done;
    int left;
    sem_init(&done, 0, 0);
    pool_run_beside(pool, MOST_TASKS, post, &done, wait_for_every_task);
    sem_getvalue(&done, &left);
    cr_assert_eq(left, 0);
}

static void wait_for_the_others(void *context, int task, int worker)
{
    (void)worker;
    for (int i = 1; task == 0 && i < MOST_TASKS; i++)
        sem_wait(context);
    sem_post(context);
}

Test(pool, others_take_the_share_of_a_thread_that_is_held_up)
{
    sem_t done;
    int left;
    sem_init(&done, 0, 0);
    pool_run(pool, MOST_TASKS, wait_for_the_others, &done);
    sem_getvalue(&done, &left);
    cr_assert_eq(left, 1);
}

struct meeting {
    pthread_barrier_t barrier;
    float halves[THREADS];
};

static void halve_the_smallest_float(void *context, int task, int worker)
{
    (void)task;
    struct meeting *meeting = context;
    volatile float smallest = FLT_MIN;
    meeting->halves[worker] = smallest / 2;
    pthread_barrier_wait(&meeting->barrier);
}

Test(pool, denormals_are_flushed_on_every_thread_and_only_in_tasks)
{
    struct meeting meeting = {.halves = {1, 1, 1, 1}};
    pthread_barrier_init(&meeting.barrier, NULL, THREADS);
    pool_run(pool, THREADS, halve_the_smallest_float, &meeting);
    for (int i = 0; i < THREADS; i++)
        cr_assert_eq(meeting.halves[i], 0);
    volatile float smallest = FLT_MIN;
    cr_assert_gt(smallest / 2, 0);
}

/* Ends once a whole nap has cost next to nothing, which spinning threads would never allow. */
Test(pool, idle_threads_sleep)
{
    struct tally tally = {0};
    pool_run(pool, MOST_TASKS, tally_task, &tally);
    clock_t spent = CLOCKS_PER_SEC;
    for (int nap = 0; nap < 200 && spent > CLOCKS_PER_SEC / 2000; nap++) {
        clock_t before = clock();
        nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
        spent = clock() - before;
    }
    cr_assert_leq(spent, CLOCKS_PER_SEC / 2000);
}

static void note_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    ((size_t *)context)[first / 4] = end;
}

static void note_task(void *context, int task, int worker)
{
    (void)worker;
    ((int *)context)[task]++;
}

Test(pool, loops_that_run_together_number_their_own_tasks)
{
    int first[3] = {0}, second[2] = {0};
    struct pool_loop loops[] = {{3, note_task, first}, {0}, {2, note_task, second}};
    pool_run_together(pool, loops, COUNT_OF(loops));
    cr_assert_arr_eq(first, ((int[]){1, 1, 1}), sizeof first);
    cr_assert_arr_eq(second, ((int[]){1, 1}), sizeof second);
}

Test(pool, an_even_grain_leaves_no_thread_idle_in_the_last_round)
{
    pool_take_census(pool, &(struct pool_census){.width = 32});
    cr_assert_eq(pool_even_grain(pool, (size_t)36 * 8192, 8192), 36 * 8192 / 64);
    cr_assert_eq(pool_even_grain(pool, (size_t)2 * 8192, 8192), 8192 / 4);
    cr_assert_eq(pool_even_grain(pool, 5000, 8192), 8192);
    pool_take_census(pool, NULL);
}

struct task_count {
    struct pool_census census;
    int tasks;
};

static void count_in_order(struct pool_census *census, int task, double seconds)
{
    struct task_count *counted = (struct task_count *)census;
    cr_assert_eq(task, counted->tasks++);
    cr_assert_geq(seconds, 0);
}

Test(pool, ranges_cover_the_items_and_are_counted)
{
    struct task_count counted = {.census = {32, count_in_order}};
    size_t ends[3];
    pool_take_census(pool, &counted.census);
    cr_assert_eq(pool_width(pool), 32);
    pool_run_ranges(pool, 10, 4, note_range, ends);
    pool_take_census(pool, NULL);
    cr_assert_arr_eq(ends, ((size_t[]){4, 8, 10}), sizeof ends);
    cr_assert_eq(counted.tasks, 3);
}
