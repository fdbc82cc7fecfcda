#include <glob.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/random.h"
#include "tests/config/jobs.h"
#include "tests/support/fault.h"

TestSuite(reading, .init = scratch_enter, .fini = scratch_leave);

static void assert_under_scratch(const char *path, const char *rest)
{
    char here[PATH_MAX];
    cr_assert_not_null(getcwd(here, sizeof here));
    cr_assert(strncmp(path, here, strlen(here)) == 0, "%s", path);
    cr_assert_str_eq(path + strlen(here), rest);
}

static void assert_round_trip(const struct job *job)
{
    struct td_error err;
    struct buffer text = {0};
    struct job *again;
    job_format(job, &text);
    assert_ok(job_parse("stored", buffer_text(&text), &again, &err));
    assert_same_settings(job, again);
    cr_assert_eq(again->warning_count, 0);
    job_destroy(again);
    buffer_free(&text);
}

Test(reading, examples_load_without_warnings_and_round_trip)
{
    struct td_error err;
    glob_t found;
    cr_assert_eq(glob(SOURCE_DIR "/config/examples/*.conf", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct job *job;
        assert_ok(job_load(found.gl_pathv[i], NULL, 0, &job, &err));
        cr_assert_eq(job->warning_count, 0, "%s", job->warnings[0]);
        assert_round_trip(job);
        job_destroy(job);
    }
    globfree(&found);
}

Test(reading, padding_is_a_word_or_numbers)
{
    const char *text = CLASSIFIER "[layer c]\ntype=conv2d\nfilters=2\nkernel=3\n";
    static const char *const spellings[][2] = {{"layer.c.padding=VALID", "valid"},
                                               {"layer.c.padding=0", "0"},
                                               {"layer.c.padding=2x2", "2"},
                                               {"layer.c.padding=0 x 3", "0x3"}};
    struct job *job;
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        job = LOAD(text, spellings[i][0]);
        cr_assert_str_eq(value_of(job, "layer.c.padding"), spellings[i][1]);
        assert_round_trip(job);
        job_destroy(job);
    }
    static const char *const refused[] = {"layer.c.padding=-1", "layer.c.padding=x",
                                          "layer.c.padding=1x", "layer.c.padding=1.5",
                                          "layer.c.kernel=0"};
    struct td_error err;
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_fails(try_job(text, (const char *[]){refused[i], NULL}, &job, &err), TD_BAD_JOB,
                     "`N` or `HxW`");
}

Test(reading, defaults_that_affect_results_are_fixed)
{
    static const char *const expected[][2] = {
        {"run.seed", "1"},
        {"run.start", "resume"},
        {"run.kernels", "auto"},
        {"train.precision", "float32"},
        {"data.on_error", "stop"},
        {"data.test_fraction", "0"},
        {"input.feature", "image_raw"},
        {"input.raw_type", "uint8"},
        {"input.range", "0 1"},
        {"input.fit", "exact"},
        {"augment.flip", "none"},
        {"augment.rotate90", "no"},
        {"augment.shift", "0"},
        {"augment.noise", "0"},
        {"target.feature", "label"},
        {"pipeline.batch_size", "32"},
        {"pipeline.min_after_dequeue", "1000"},
        {"pipeline.shuffle", "yes"},
        {"pipeline.allow_smaller_final_batch", "no"},
        {"layer.c.from", "input"},
        {"layer.c.stride", "1"},
        {"layer.c.padding", "same"},
        {"layer.c.bias", "yes"},
        {"layer.c.activation", "none"},
        {"layer.c.trainable", "yes"},
        {"layer.p.padding", "same"},
        {"layer.p.from", "c"},
        {"layer.p.stride", "2x3"},
        {"layer.n.decay", "0.99"},
        {"layer.n.epsilon", "0.001"},
        {"train.loss", "softmax_cross_entropy"},
        {"train.optimizer", "adam"},
        {"train.learning_rate", "0.001"},
        {"train.beta1", "0.9"},
        {"train.beta2", "0.999"},
        {"train.epsilon", "1e-08"},
        {"train.weight_init", "he"},
        {"train.bias_init", "0"},
        {"train.schedule", "constant"},
        {"train.warmup_steps", "0"},
        {"train.l2", "0"},
        {"train.moving_average", "0"},
        {"train.max_steps", ""},
        {"evaluate.metric", "loss"},
    };
    struct job *job = LOAD(CLASSIFIER "[layer c]\ntype=conv2d\nfilters=2\nkernel=3\n"
                                      "[layer p]\ntype=max_pool\nsize=2x3\n"
                                      "[layer n]\ntype=batch_norm\n");
    for (size_t i = 0; i < COUNT_OF(expected); i++)
        cr_assert_str_eq(value_of(job, expected[i][0]), expected[i][1], "%s", expected[i][0]);
    cr_assert_eq(job->pipeline.crops, 1);
    cr_assert_eq(job->pipeline.seed, job->model.seed);
    cr_assert_geq(job->pipeline.capacity, 1000 + 3 * 32);
    cr_assert(job->threads >= 1 && job->pipeline.num_threads >= 1);
    job_destroy(job);

    job = LOAD(CLASSIFIER, "train.optimizer=momentum");
    cr_assert_eq(job->model.momentum, 0.9);
    job_destroy(job);
}

Test(reading, the_target_follows_the_input)
{
    struct job *job = LOAD(RESTORER, "input.range=-1 1", "input.mean=1,2,3", "input.stddev=auto",
                           "input.full_scale=4095", "input.raw_type=uint16", "target.mean=0.5");
    const struct tensor_options *target = &job->pipeline.target;
    cr_assert(shape_equal(target->shape, shape_of_image(8, 8, 3)));
    cr_assert(target->range.low == -1 && target->full_scale == 4095 && target->stddev.automatic);
    cr_assert(target->mean.count == 1 && target->mean.values[0] == 0.5f);
    cr_assert_eq(target->raw_type, SAMPLE_UINT16);
    cr_assert_eq(job->model.loss, LOSS_MSE);
    assert_round_trip(job);
    job_destroy(job);
}

Test(reading, a_file_as_people_save_it_reads_like_a_clean_one)
{
    struct job *clean = LOAD(CLASSIFIER DENSE("Out") "[log]\nevery = 2 min\n");
    struct job *messy = LOAD("\xef\xbb\xbf# title\r\n[ DATA ] ; where\r\n  Train = \"./d/\"\r\n"
                             "\r\n\t[Input]\r\n\t\tSHAPE: 8 X 8 \u00d7 3  # colour\r"
                             "[target]\n   classes=3.0\t; three\n[LAYER   Out]\n type = Dense\n"
                             "    units = 3\n activation =  ; none\n[data]\n[log]\nevery=120S");
    assert_same_settings(clean, messy);
    job_destroy(clean);
    job_destroy(messy);
}

Test(reading, a_comment_needs_a_space_before_it_and_the_first_separator_counts)
{
    struct job *job =
        LOAD(CLASSIFIER "[data];comment\ntest: /a=b;c#d\t#e\n[input]\nfeature =;x:y\n");
    cr_assert_str_eq(value_of(job, "data.test"), "/a=b;c#d");
    cr_assert_str_eq(value_of(job, "input.feature"), ";x:y");
    job_destroy(job);
}

Test(reading, a_no_break_space_is_a_space_unless_it_is_escaped)
{
#define NBSP "\u00a0"
    struct job *clean = LOAD(CLASSIFIER DENSE("a") "[data]\ntest = /t\n[log]\nevery = 2 min\n");
    struct job *pasted = LOAD(CLASSIFIER "[layer" NBSP "a]\n" NBSP NBSP "type" NBSP "= dense\n"
                                         "units = 3\n[data]\ntest =" NBSP "/t" NBSP "; here\n" NBSP
                                         "\n[log]\nevery = 2" NBSP "min" NBSP);
    assert_same_settings(clean, pasted);
    struct job *escaped = LOAD(CLASSIFIER "[data]\ntest = \"/x\\xc2\\xa0y\"");
    cr_assert_str_eq(value_of(escaped, "data.test"), "/x" NBSP "y");
    assert_round_trip(escaped);
    job_destroy(clean);
    job_destroy(pasted);
    job_destroy(escaped);
}

Test(reading, equal_meanings_have_equal_text)
{
    static const char *const cases[][2] = {
        {"train.learning_rate=1E-3", "0.001"},
        {"train.learning_rate=0.30000000000000004", "0.30000000000000004"},
        {"train.max_steps=1e6", "1000000"},
        {"train.max_steps=1.000e3", "1000"},
        {"train.learning_rate=1.000", "1"},
        {"train.bias_init=-0", "0"},
        {"train.class_weights=1, 0.1 ,2.50", "1 0.1 2.5"},
        {"run.seed=18446744073709551615", "18446744073709551615"},
        {"RUN.Threads = AUTO", "auto"},
        {"pipeline.shuffle=False", "no"},
        {"log.every=1 Steps", "1 step"},
        {"log.every=3epoch", "3 epochs"},
        {"log.every=1.5 min", "90 s"},
        {"log.every=1 h", "60 min"},
        {"log.every=NEVER", "never"},
        {"layer.a.from=INPUT", "input"},
        {"data.test=//a/./b//", "/a/b"},
        {"data.test=/a/link/../b", "/a/link/../b"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct job *job = LOAD(CLASSIFIER DENSE("a"), cases[i][0]);
        cr_assert_str_eq(value_of(job, cases[i][0]), cases[i][1], "%s", cases[i][0]);
        assert_round_trip(job);
        job_destroy(job);
    }
}

Test(reading, long_lines_and_names_are_whole)
{
    struct buffer text = {0};
    buffer_printf(&text, CLASSIFIER "[layer %0100d]\ntype=batch_norm\n[train]\nclass_weights =", 7);
    for (int i = 0; i < 20000; i++)
        buffer_printf(&text, " %d", i);
    struct job *job = LOAD(buffer_text(&text), "target.classes=20000");
    cr_assert_eq(job->model.class_weights.values[19999], 19999);
    cr_assert_eq(strlen(job->model.layers[0].name), 100);
    assert_round_trip(job);
    job_destroy(job);
    buffer_free(&text);
}

Test(reading, paths_start_at_the_file_or_at_the_current_folder)
{
    struct td_error err;
    struct job *job;
    unsetenv("STATE_DIRECTORY");
    scratch_write_text("a/[b]/my.job.conf", CLASSIFIER "[data]\nvalidation = ../v\n"
                                                       "validation_targets = *.rec\n");
    assert_ok(job_load("a/[b]/my.job.conf", (const char *[]){"data.test=t"}, 1, &job, &err));
    assert_under_scratch(job->path, "/a/[b]/my.job.conf");
    assert_under_scratch(job->pipeline.data.sources[SPLIT_TRAIN], "/a/[b]/d");
    assert_under_scratch(job->pipeline.data.sources[SPLIT_VALIDATION], "/a/v");
    assert_under_scratch(job->pipeline.data.targets[SPLIT_VALIDATION], "/a/\\[b]/*.rec");
    assert_under_scratch(job->pipeline.data.sources[SPLIT_TEST], "/t");
    assert_under_scratch(job->run_dir, "/runs/my.job");
    job_destroy(job);

    setenv("STATE_DIRECTORY", "/var/lib/one:/var/lib/two", 1);
    job = LOAD(CLASSIFIER);
    cr_assert_str_eq(job->run_dir, "/var/lib/one");
    job_destroy(job);
}

Test(reading, any_path_survives_formatting)
{
    static const char letters[] = " \t\n\r;#\"'\\x41=[]:~%\xff\xc3\xa9";
    for (uint64_t round = 0; round < 200; round++) {
        char path[] = "data.test=/0123456789", feature[] = "input.feature=0123456789";
        for (size_t i = 0; i < 10; i++)
            path[11 + i] = feature[14 + i] = letters[random_below(round, i, sizeof letters - 1)];
        struct job *job = LOAD(CLASSIFIER, path, feature);
        assert_round_trip(job);
        job_destroy(job);
    }
}

Test(reading, the_last_override_wins_and_an_empty_one_unsets)
{
    struct td_error err;
    struct job *job =
        LOAD(CLASSIFIER DENSE("a") "[train]\nmax_steps = 5\nlearning_rate = junk\n",
             "layer.a.units=4", "layer.a.units=9", "train.max_steps=", "train.learning_rate=");
    cr_assert_eq(job->model.layers[0].units, 9);
    cr_assert_eq(job->max_steps, -1);
    cr_assert_eq(job->model.schedule.learning_rate, 0.001);
    cr_assert_not(job_find(job, "train.max_steps")->given);
    cr_assert_null(job_find(job, "layer.A.units"));

    struct job *changed;
    unlink("job.conf");
    assert_ok(job_override(job, (const char *[]){"train.max_steps=7"}, 1, &changed, &err));
    job_destroy(job);
    cr_assert(changed->max_steps == 7 && changed->model.layers[0].units == 9);
    job_destroy(changed);
}

static void list_change(void *context, const struct job_change *change)
{
    buffer_printf(context, "%s:%s>%s:%c|", change->key, change->before, change->after,
                  "LRF"[change->kind]);
}

static void assert_changes(struct job *before, struct job *after, const char *expected)
{
    struct buffer changes = {0};
    job_compare(before, after, list_change, &changes);
    cr_assert_str_eq(buffer_text(&changes), expected, "%s", buffer_text(&changes));
    buffer_free(&changes);
    job_destroy(before);
    job_destroy(after);
}

Test(reading, comparing_names_each_change_and_its_kind)
{
#define TWO CLASSIFIER DENSE("a") DENSE("b")
    assert_changes(LOAD(TWO), LOAD(TWO, "train.learning_rate=1e-3"), "");
    assert_changes(LOAD(TWO), LOAD(TWO, "train.max_steps=9", "pipeline.num_epochs=2"),
                   "pipeline.num_epochs:>2:R|train.max_steps:>9:L|");
    assert_changes(LOAD(TWO), LOAD(TWO, "train.optimizer=momentum", "layer.b.units=4"),
                   "layer.b.units:3>4:F|train.optimizer:adam>momentum:F|");
    assert_changes(LOAD(TWO), LOAD(CLASSIFIER DENSE("b") DENSE("a")), "layers:a b>b a:F|");
    assert_changes(LOAD(TWO), LOAD(CLASSIFIER DENSE("b")), "layers:a b>b:F|");
}

Test(reading, each_allocation_may_fail)
{
    struct td_error err;
    scratch_write_text("job.conf",
                       CLASSIFIER DENSE("a") "[train]\nclass_weights=1 2 3\nmomentum=0");
    for (long nth = 1;; nth++) {
        struct job *job;
        fault_arm(FAULT_ALLOCATION, nth);
        enum td_status st = job_load("job.conf", (const char *[]){"run.dir=x"}, 1, &job, &err);
        bool failed = fault_disarm();
        job_destroy(job);
        cr_assert_eq(st, failed ? TD_NO_MEMORY : TD_OK, "allocation %ld: %s", nth, err.message);
        if (!failed)
            break;
    }
}
