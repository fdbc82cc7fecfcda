/* Each write, fsync, rename, allocation and thread start of a whole run fails in turn. Whatever
 * becomes of that start, the next one must end with the bits of an undisturbed run. */
#include <errno.h>
#include <ftw.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/checksum.h"
#include "base/files.h"
#include "base/log.h"
#include "daemon/trainer/trainer.h"
#include "model/checkpoint/locate.h"
#include "session/saved_run.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

static const char job_text[] = "[run]\ndir = run\nthreads = 2\n"
                               "[data]\ntrain = rows.csv\ntest = rows.csv\n"
                               "[input]\nfeature = a b\nshape = 2\nmean = auto\n"
                               "[target]\nfeature = kind\nclasses = 2\n"
                               "[pipeline]\nbatch_size = 2\nmin_after_dequeue = 3\n"
                               "num_threads = 1\n"
                               "[layer dropout]\ntype = dropout\nkeep_probability = 0.8\n"
                               "[layer logits]\ntype = dense\nunits = 2\n"
                               "[train]\nloss = softmax_cross_entropy\nmax_steps = 4\n"
                               "[summary]\nvariables = never\nactivations = never\n"
                               "[evaluate]\nevery = never\n"
                               "[checkpoint]\nevery = 2 steps\nkeep = 1\n";

static void set_up(void)
{
    scratch_enter_in_memory();
    log_set_level(LOG_LEVEL_SILENT);
    scratch_write_text("job.conf", job_text);
    scratch_write_text("rows.csv", "a,b,kind\n1,2,0\n3,1,1\n0,4,0\n5,2,1\n2,6,0\n");
}

TestSuite(faults, .init = set_up, .fini = scratch_leave);

/* The saver waits a second before it tries a failed save again, and hundreds fail here. */
int __wrap_pthread_cond_clockwait(void);
int __wrap_pthread_cond_clockwait(void)
{
    return ETIMEDOUT;
}

static void ignore_wake(void *context)
{
    (void)context;
}

struct start {
    const char *override; /* or NULL */
    enum start_mode mode;
    unsigned fault_kinds;
    long nth;
};

/* Runs the job to its end. */
static enum td_status run(struct start start, struct td_error *err)
{
    struct trainer_request request = {.mode = start.mode, .wake = ignore_wake};
    TD_TRY(make_directories("run", err));
    TD_TRY(job_load("job.conf", &start.override, start.override != NULL, &request.job, err));
    fault_arm(start.fault_kinds, start.nth);
    struct trainer *trainer = NULL;
    enum td_status st = trainer_start(&request, &trainer, err);
    if (st == TD_OK)
        st = trainer_join(trainer, err);
    trainer_destroy(trainer);
    return st;
}

/* Of the newest checkpoint's variables and optimizer state. */
static uint64_t result_hash(const char *run_dir)
{
    struct td_error err;
    struct saved_run saved;
    assert_ok(saved_run_open_newest(run_dir, &saved, &err));
    cr_assert_eq(saved.state.step, 4);
    cr_assert_eq(saved.damage.size, 0, "%s", saved.damage.data);
    char listed[PATH_MAX];
    assert_ok(checkpoint_locate(run_dir, listed, &err));
    cr_assert_str_eq(listed, bundle_prefix(saved.bundle));
    int count;
    const struct bundle_tensor *tensors = bundle_tensors(saved.bundle, &count);
    uint64_t hash = 0;
    for (int i = 0; i < count; i++)
        if (tensors[i].type == BUNDLE_FLOAT)
            hash = hash_extend(hash, &tensors[i].stored.crc, sizeof tensors[i].stored.crc);
    saved_run_close(&saved);
    cr_assert_neq(hash, 0);
    return hash;
}

static int copy_into_run(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)place;
    struct td_error err;
    char copy[PATH_MAX];
    struct buffer bytes = {0};
    assert_ok(path_format(copy, &err, "run%s", path + strlen("earlier")));
    if (type == FTW_D)
        return mkdir(copy, 0777);
    assert_ok(read_file(path, SIZE_MAX / 2, &bytes, &err));
    scratch_write(copy, buffer_text(&bytes), bytes.size);
    buffer_free(&bytes);
    return 0;
}

static uint64_t tree_sum;

static int add_to_sum(const char *path, const struct stat *info, int type, struct FTW *place)
{
    (void)info, (void)place;
    struct td_error err;
    struct buffer bytes = {0};
    if (type == FTW_F)
        assert_ok(read_file(path, SIZE_MAX / 2, &bytes, &err));
    tree_sum +=
        hash_extend(hash_extend(0, path, strlen(path) + 1), buffer_text(&bytes), bytes.size);
    buffer_free(&bytes);
    return 0;
}

/* Whether the run directory's names and bytes are those of the last call. Most faults strike before
 * anything is written, and one recovery from the same files is enough. */
static bool left_the_same_files(void)
{
    uint64_t before = tree_sum;
    tree_sum = 0;
    cr_assert_eq(nftw("run", add_to_sum, 8, 0), 0);
    return tree_sum == before;
}

/* `earlier` is the step limit of a run that is already there, or NULL. */
static void fail_each(unsigned kinds, const char *earlier, enum start_mode mode)
{
    struct td_error err;
    assert_ok(run((struct start){0}, &err));
    uint64_t expected = result_hash("run");
    if (earlier) {
        assert_ok(remove_tree("run", &err));
        assert_ok(run((struct start){.override = earlier}, &err));
        cr_assert_eq(rename("run", "earlier"), 0);
    }
    long failures = 0;
    bool struck = true;
    for (long nth = 1; struck; nth++) {
        assert_ok(remove_tree("run", &err));
        if (earlier)
            cr_assert_eq(nftw("earlier", copy_into_run, 8, 0), 0);
        err.message[0] = '\0';
        enum td_status st = run((struct start){NULL, mode, kinds, nth}, &err);
        struck = fault_disarm();
        cr_assert(st == TD_OK || (struck && (st == TD_IO || st == TD_NO_MEMORY) && err.message[0]),
                  "call %ld: status %d, \"%s\"", nth, st, err.message);
        failures += st != TD_OK;
        if (left_the_same_files())
            continue;

        cr_assert_eq(run((struct start){0}, &err), TD_OK, "after call %ld: %s", nth, err.message);
        cr_assert_eq(result_hash("run"), expected, "after call %ld", nth);
        if (mode == START_MODE_FRESH && path_exists("run/previous/1"))
            cr_assert_eq(result_hash("run/previous/1"), expected, "after call %ld", nth);
    }
    cr_assert_gt(failures, 0);
}

Test(faults, writes_in_a_first_start)
{
    fail_each(FAULT_WRITE, NULL, START_MODE_RESUME);
}

Test(faults, syncs_in_a_first_start)
{
    fail_each(FAULT_FSYNC, NULL, START_MODE_RESUME);
}

Test(faults, renames_in_a_first_start)
{
    fail_each(FAULT_RENAME, NULL, START_MODE_RESUME);
}

Test(faults, allocations_and_threads_in_a_first_start)
{
    fail_each(FAULT_ALLOCATION | FAULT_THREAD, NULL, START_MODE_RESUME);
}

Test(faults, any_call_in_a_resume)
{
    fail_each(FAULT_ANY, "train.max_steps=3", START_MODE_RESUME);
}

Test(faults, renames_in_a_fresh_start)
{
    fail_each(FAULT_RENAME, "train.max_steps=4", START_MODE_FRESH);
}
