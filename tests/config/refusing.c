#include "tests/config/jobs.h"

TestSuite(refusing, .init = scratch_enter, .fini = scratch_leave);

struct refusal {
    const char *text, *words, *overrides[4];
};

static void assert_refused(const struct refusal *cases, size_t count)
{
    struct td_error err;
    struct job *job;
    for (size_t i = 0; i < count; i++)
        cr_assert(try_job(cases[i].text, cases[i].overrides, &job, &err) == TD_BAD_JOB &&
                      strstr(err.message, cases[i].words),
                  "expected \"%s\"; the last message is \"%s\"", cases[i].words, err.message);
}

#define IN_FILE(text, words)                                                                       \
    {                                                                                              \
        CLASSIFIER text, words,                                                                    \
        {                                                                                          \
            NULL                                                                                   \
        }                                                                                          \
    }
#define BY_SET(text, words, ...)                                                                   \
    {                                                                                              \
        text, words,                                                                               \
        {                                                                                          \
            __VA_ARGS__                                                                            \
        }                                                                                          \
    }

Test(refusing, bad_syntax_and_names)
{
    static const struct refusal cases[] = {
        IN_FILE("[train]\nlearnig_rate = 1", "job.conf:8: unknown key \"learnig_rate\" in [train]; "
                                             "the nearest is `learning_rate`"),
        IN_FILE("[train]\nbatch_size = 1", "`batch_size` in [pipeline]"),
        IN_FILE("[train]\nLR = 1", "the nearest is `learning_rate`"),
        IN_FILE(DENSE("a") "activation = Softmax", "loss applies the softmax"),
        IN_FILE("[layer a]\ntype = flatten", "`dense` flattens"),
        IN_FILE("[pipeline]\nepochs = 1", "`num_epochs`"),
        IN_FILE("[trian]\n", "job.conf:7: unknown section [trian]; the nearest is [train]"),
        IN_FILE("[data]\n\nTRAIN = e",
                "job.conf:9: the key `train` is repeated; it is also on line 2"),
        IN_FILE(DENSE("a") DENSE("a"), "job.conf:10: [layer a] is repeated"),
        IN_FILE("[layer a]\n", "job.conf:7: layer.a.type: missing"),
        IN_FILE("[layer a]\ntype = dense", "layer.a.units: missing"),
        IN_FILE("[layer]\n", "needs a name"),
        IN_FILE("[layer a.b]\n", "letters, digits"),
        IN_FILE("[layer input]\n", "reserved"),
        IN_FILE("[train fast]\n", "takes no name"),
        IN_FILE("[train\n", "closing `]`"),
        IN_FILE("[train] l2 = 1\n", "follows the section's name"),
        IN_FILE("shuffle\n", "job.conf:7: expected `key = value`"),
        IN_FILE("[data]\ntest = \"a ;b\"", "closing quote"),
        IN_FILE("[data]\ntest = ~/t", "only a shell expands `~`"),
        IN_FILE(DENSE("a") "kernel = 3", "job.conf:10: layer.a.kernel: does not apply"),
        IN_FILE(DENSE("a") "from = b\n" DENSE("b"), "earlier layers"),
        BY_SET("seed = 1", "before the first [section]", NULL),
        BY_SET("", "job.conf: data.train: missing", NULL),
        BY_SET(CLASSIFIER DENSE("hidden"), "the nearest is `hidden`", "layer.Hidden.units=1"),
        BY_SET(CLASSIFIER, "--set train.lss=mse: unknown key", "train.lss=mse"),
    };
    assert_refused(cases, COUNT_OF(cases));
}

Test(refusing, bad_values)
{
    static const char *const overrides[] = {
        "train.learning_rate=0,01",
        "train.learning_rate=nan",
        "train.learning_rate=1e99",
        "train.learning_rate=-1",
        "train.learning_rate=0x1",
        "train.max_steps=10,000",
        "train.max_steps=10.000",
        "train.max_steps=-1",
        "train.max_steps=1.5",
        "train.beta1=1",
        "train.optimizer=rmsprop",
        "run.seed=-1",
        "run.seed=18446744073709551616",
        "checkpoint.keep=3e9",
        "pipeline.shuffle=maybe",
        "input.shape=8x8x3x1",
        "input.shape=8x0",
        "input.shape=8x",
        "input.shape=20000x20000x1",
        "input.range=1 0",
        "input.range=1",
        "input.stddev=0",
        "log.every=100",
        "log.every=0 s",
        "log.every=1.000 steps",
        "log.every=1.5 steps",
    };
    for (size_t i = 0; i < COUNT_OF(overrides); i++)
        assert_refused(&(struct refusal){CLASSIFIER, ": expected ", {overrides[i]}}, 1);
}

Test(refusing, keys_that_contradict_each_other)
{
    static const struct refusal cases[] = {
        IN_FILE("[pipeline]\ncapacity = 1000",
                "job.conf:8: pipeline.capacity: 1000 must be above min_after_dequeue"),
        IN_FILE("[layer sum]\ntype = add", "two or more"),
        IN_FILE(DENSE("a") DENSE("b") "from = a, input", "takes one input"),
        BY_SET(CLASSIFIER, "needs `softmax_cross_entropy`", "train.loss=mse"),
        BY_SET(RESTORER, "needs `mse` or `l1`", "train.loss=softmax_cross_entropy"),
        BY_SET(CLASSIFIER, "takes no `classes`", "target.kind=values"),
        BY_SET(RESTORER, "needs `classes`", "target.kind=class"),
        BY_SET(CLASSIFIER, "not both", "target.shape=3"),
        BY_SET(CLASSIFIER, "[target] needs", "target.classes="),
        BY_SET(RESTORER, "must be the input's", "target.shape=4x4x3"),
        BY_SET(RESTORER, "not both", "data.train_targets=t"),
        BY_SET(CLASSIFIER, "not both", "data.test=t", "data.test_fraction=0.1"),
        BY_SET(CLASSIFIER, "two patterns", "data.pair=*_noisy"),
        BY_SET(CLASSIFIER, "2 values for 3 channels", "input.mean=0,5"),
        BY_SET(CLASSIFIER, "target.mean: 3 values, taken from [input], for 1 channel",
               "input.mean=1 2 3", "target.classes=", "target.shape=1"),
        BY_SET(CLASSIFIER, "sound is", "input.sample_rate=8000"),
        BY_SET(CLASSIFIER, "square", "input.shape=8x9", "augment.rotate90=yes"),
        BY_SET(CLASSIFIER, "height and a width", "input.shape=9", "augment.flip=both"),
        BY_SET(CLASSIFIER, "height and a width", "input.shape=1x9x1", "augment.rotate=5"),
        BY_SET(CLASSIFIER, "height and a width", "input.shape=9", "augment.blur=1"),
        BY_SET(CLASSIFIER, "leave nothing", "augment.shift=8"),
        BY_SET(CLASSIFIER, "2 weights for 3 classes", "train.class_weights=1 2"),
        BY_SET(CLASSIFIER, "all of them are 0", "train.class_weights=0 0 0"),
        BY_SET(CLASSIFIER, "`cosine` needs", "train.schedule=cosine"),
        BY_SET(CLASSIFIER, "`decay_steps`", "train.schedule=exponential", "train.decay_rate=0.5"),
        BY_SET(CLASSIFIER, "`psnr` needs", "evaluate.metric=psnr"),
        BY_SET(RESTORER, "`values` needs `loss` or `psnr`", "evaluate.metric=accuracy"),
        BY_SET(CLASSIFIER, "steps or epochs", "evaluate.patience=2"),
        BY_SET(CLASSIFIER, "`validation`", "evaluate.patience=2", "evaluate.every=1 epoch"),
    };
    assert_refused(cases, COUNT_OF(cases));
}

static void assert_one_warning(struct job *job, const char *words)
{
    cr_assert_eq(job->warning_count, 1);
    cr_assert(strstr(job->warnings[0], words), "%s", job->warnings[0]);
    job_destroy(job);
}

Test(refusing, idle_keys_are_pointed_out_but_leave_the_job_usable)
{
    assert_one_warning(LOAD(CLASSIFIER "[train]\nbeta1 = 0.5", "train.optimizer=sgd"),
                       "job.conf:8: train.beta1: ignored, since it applies only with `optimizer");
    assert_one_warning(LOAD(CLASSIFIER DENSE("a"), "layer.a.type=batch_norm"), "layer.a.units");
    assert_one_warning(LOAD(CLASSIFIER "[data]\ntest=t\ntest_targets=u", "data.test="),
                       "test_targets");
    assert_one_warning(LOAD(CLASSIFIER DENSE("a") DENSE("b") "from = input"), "[layer a]");
}

Test(refusing, what_is_no_job_file_or_no_override)
{
    struct td_error err;
    struct job *job;
    assert_fails(job_load("absent.conf", NULL, 0, &job, &err), TD_BAD_JOB, "absent.conf");
    assert_fails(job_load(".", NULL, 0, &job, &err), TD_BAD_JOB, "directory");
    scratch_write("wide.conf", "\xff\xfe[\0r\0", 6);
    assert_fails(job_load("wide.conf", NULL, 0, &job, &err), TD_BAD_JOB, "UTF-8");
    const char *const malformed[] = {"train.l2", "l2=1", "layer.units=1"};
    for (size_t i = 0; i < COUNT_OF(malformed); i++)
        assert_fails(try_job(CLASSIFIER, (const char *[]){malformed[i], NULL}, &job, &err),
                     TD_BAD_USAGE, "KEY=VALUE");
}

Test(refusing, beyond_the_limits)
{
    struct buffer text = {0};
    buffer_printf(&text, CLASSIFIER);
    for (int i = 0; i < 1024; i++)
        buffer_printf(&text, DENSE("l%d"), i);
    job_destroy(LOAD(buffer_text(&text)));
    buffer_printf(&text, DENSE("last"));
    assert_refused(&(struct refusal){buffer_text(&text), "limit of 1024 layers", {NULL}}, 1);
    buffer_printf(&text, "%*s", 1 << 20, "");
    assert_refused(&(struct refusal){buffer_text(&text), "larger than the limit", {NULL}}, 1);
    buffer_free(&text);
}
