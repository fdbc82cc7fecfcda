/* Jobs as checkpoints hold them. */
#include "tests/config/jobs.h"

TestSuite(stored, .init = scratch_enter, .fini = scratch_leave);

static struct job *parse(const char *text)
{
    struct td_error err;
    struct job *job;
    assert_ok(job_parse("stored", text, &job, &err));
    return job;
}

/* Each stands for a rule that came after the job was stored. */
Test(stored, opens_though_a_job_file_would_be_refused)
{
    static const char *const texts[] = {
        CLASSIFIER "[data]\ntest = t\ntest_fraction = 0.5\n",
        CLASSIFIER "[augment]\nshift = 8\n",
        CLASSIFIER "[train]\nschedule = cosine\n",
        CLASSIFIER "[evaluate]\npatience = 2\n",
        CLASSIFIER DENSE("a") "kernel = 3\n",
    };
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct td_error err;
        struct job *job, *changed;
        cr_assert_eq(try_job(texts[i], (const char *[]){NULL}, &job, &err), TD_BAD_JOB);
        job = parse(texts[i]);
        assert_ok(job_override(job, (const char *[]){"train.max_steps="}, 1, &changed, &err));
        job_destroy(job);
        job_destroy(changed);
    }
}

Test(stored, is_refused_if_its_model_could_not_run)
{
    struct td_error err;
    struct job *job;
    assert_fails(job_parse("stored", CLASSIFIER "[layer a]\ntype = add\n", &job, &err), TD_BAD_JOB,
                 "two or more");
    assert_fails(job_parse("stored", CLASSIFIER "[train]\nclass_weights = 1 2\n", &job, &err),
                 TD_BAD_JOB, "2 weights");
}

/* Release 1.0.0 accepts both. */
Test(stored, values_at_the_bounds_of_the_first_release_still_open)
{
    job_destroy(parse(
        "[run]\nseed = 18446744073709551615\nthreads = 1024\n[data]\ntrain = d\n"
        "test_fraction = 0.999999\n[input]\nshape = 16384x16384x7\nfit = crop\ncrops = 65536\n"
        "[target]\nclasses = 1000000\n[augment]\nshift = 16383\nnoise = 1e30\n[pipeline]\n"
        "batch_size = 10000000\nnum_threads = 256\nmin_after_dequeue = 1000000000\n"
        "[layer a]\ntype = conv2d\nfilters = 1000000\nkernel = 32768\nstride = 32768\n"
        "[layer b]\ntype = avg_pool\nsize = 32768\n[layer c]\ntype = dense\nunits = 100000000\n"
        "[train]\nlearning_rate = 1e30\nl2 = 1e30\nbeta2 = 0.999999\nmoving_average = 0.999999\n"
        "[summary]\nmax_images = 1000\nflush = 1e9 s\n"));
    job_destroy(parse(
        "[run]\nseed = 0\n[data]\ntrain = d\n[input]\nshape = 1x1x1\nsample_rate = 1\n"
        "full_scale = 1e-30\nstddev = 1e-30\n[target]\nshape = 1\n[pipeline]\nbatch_size = 1\n"
        "min_after_dequeue = 0\ncapacity = 1\n[layer a]\ntype = batch_norm\ndecay = 0\n"
        "epsilon = 1e-30\n[layer b]\ntype = dropout\nkeep_probability = 1e-30\n[train]\n"
        "learning_rate = 0\nbeta1 = 0\nbeta2 = 0\nmax_steps = 0\n[log]\nevery = 0.001 s\n"));
}
