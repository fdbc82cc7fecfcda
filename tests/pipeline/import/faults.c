/* However an import ends, the next gives the same bytes and leaves nothing else behind. */
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/files.h"
#include "base/random.h"
#include "base/system.h"
#include "tests/pipeline/import/sources.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

static struct td_error err;

/* These tests sync tens of thousands of times, which on a disk takes a minute. */
static char in_memory[] = "/dev/shm/trainerd-test-XXXXXX";

static void enter(void)
{
    scratch_enter();
    if (mkdtemp(in_memory))
        cr_assert(chdir(in_memory) == 0);
}

static void leave(void)
{
    assert_ok(remove_tree(in_memory, &err));
    scratch_leave();
}

TestSuite(faults, .init = enter, .fini = leave);

/* Leaves no import. */
static uint64_t undisturbed(const struct dataset_request *request)
{
    uint64_t hash = import_and_hash(request);
    cr_assert_eq(count_paths("records/*"), 3, "two splits and the lock");
    assert_ok(remove_tree("records", &err));
    return hash;
}

static void fail_each(enum sample_source source, unsigned kinds, int threads)
{
    struct pipeline_options options = write_source(source);
    options.data.on_error = ON_ERROR_SKIP; /* which must not skip what the system failed at */
    struct dataset_request request = request_for(&options);
    request.threads = threads;
    uint64_t expected = undisturbed(&request);
    int descriptors = count_paths("/proc/self/fd/*");
    for (long nth = 1;; nth++) {
        struct dataset *dataset;
        fault_arm(kinds, nth);
        enum td_status st = dataset_open(&request, &dataset, &err);
        bool reached = fault_disarm();
        dataset_close(dataset);
        cr_assert(reached ? st == TD_IO || st == TD_NO_MEMORY : st == TD_OK,
                  "call %ld gave status %d: %s", nth, st, err.message);
        cr_assert_eq(count_paths("records/*.partial-*"), 0, "call %ld", nth);
        cr_assert_eq(undisturbed(&request), expected, "call %ld", nth);
        cr_assert_eq(count_paths("/proc/self/fd/*"), descriptors, "call %ld", nth);
        if (!reached)
            break;
    }
}

Test(faults, class_folders)
{
    fail_each(CLASS_FOLDERS, FAULT_ANY, 1);
}

Test(faults, paired_folders)
{
    fail_each(PAIRED_FOLDERS, FAULT_ALLOCATION, 1);
}

Test(faults, several_threads)
{
    fail_each(CLASS_FOLDERS, FAULT_DISK | FAULT_THREAD, 3);
}

Test(faults, idx)
{
    fail_each(IDX_FILES, FAULT_ANY, 1);
}

Test(faults, csv)
{
    fail_each(CSV_FILE, FAULT_ANY, 1);
}

Test(faults, records)
{
    fail_each(RECORD_FILE, FAULT_ANY, 1);
}

static bool count_down(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)activity, (void)done, (void)total;
    return --*(int *)context > 0;
}

Test(faults, cancelled_at_each_report)
{
    for (enum sample_source source = 0; source < SOURCE_COUNT; source++) {
        struct pipeline_options options = write_source(source);
        struct dataset_request request = request_for(&options), watched = request;
        uint64_t expected = undisturbed(&request);
        for (int nth = 1, left = 0; left <= 0; nth += 3) {
            struct dataset *dataset;
            left = nth;
            watched.progress = &(struct progress){count_down, &left};
            enum td_status st = dataset_open(&watched, &dataset, &err);
            cr_assert_eq(st, left > 0 ? TD_OK : TD_CANCELLED);
            dataset_close(dataset);
            cr_assert_eq(undisturbed(&request), expected);
        }
    }
}

static pid_t import_in_child(const struct dataset_request *request)
{
    pid_t child = fork();
    cr_assert(child >= 0);
    struct dataset *dataset;
    if (child == 0)
        _exit((int)dataset_open(request, &dataset, &err));
    return child;
}

Test(faults, killed_at_any_moment)
{
#ifdef __SANITIZE_THREAD__
    cr_skip("ThreadSanitizer allows no threads in a forked child");
#endif
    struct pipeline_options options = write_source(CLASS_FOLDERS);
    struct dataset_request request = request_for(&options);
    request.threads = 2;
    double start = monotonic_seconds();
    uint64_t expected = undisturbed(&request);
    double microseconds = (monotonic_seconds() - start) * 1e6;
    for (uint64_t trial = 0; trial < 40; trial++) {
        pid_t child = import_in_child(&request);
        usleep((useconds_t)(fmin(microseconds, 1e5) * random_uniform(1, trial)));
        cr_assert(kill(child, SIGKILL) == 0 && waitpid(child, NULL, 0) == child);
        cr_assert_eq(undisturbed(&request), expected);
    }
}

Test(faults, several_processes_at_once)
{
    struct pipeline_options options = write_source(CLASS_FOLDERS);
    struct dataset_request request = request_for(&options);
    uint64_t expected = undisturbed(&request);
    for (int trial = 0; trial < 5; trial++) {
        for (int i = 0; i < 4; i++)
            import_in_child(&request);
        for (int i = 0, status; i < 4; i++)
            cr_assert(wait(&status) > 0 && status == 0);
        cr_assert_eq(undisturbed(&request), expected);
    }
}
