#include "config/option.h"
#include "tests/config/jobs.h"

TestSuite(all_errors, .init = scratch_enter, .fini = scratch_leave);

static struct buffer errors_of(const char *text)
{
    struct buffer errors = {0};
    scratch_write_text("job.conf", text);
    job_list_errors("job.conf", NULL, 0, &errors);
    return errors;
}

/* `starts` ends with NULL. */
static void assert_errors(const char *text, const char *const *starts)
{
    struct buffer errors = errors_of(text);
    const char *next = buffer_text(&errors), *end = next + errors.size;
    for (; *starts; starts++, next += strlen(next) + 1)
        cr_assert(next < end && strncmp(next, *starts, strlen(*starts)) == 0, "%s, not %s", *starts,
                  next);
    cr_assert(next == end, "one too many: %s", next);
    buffer_free(&errors);
}

Test(all_errors, each_mistake_is_listed_once_and_brings_no_others)
{
    assert_errors(CLASSIFIER, (const char *[]){NULL});
    assert_errors(CLASSIFIER "[trian]\nl2 = 1\n[train]\nlr = 1\nl2 = x\nbeta1 = 2\nshuffle\n"
                             "[layer a]\ntype = conv\nkernel = 3\n[input]\nrange = 1\n",
                  (const char *[]){"job.conf:7: unknown section", "job.conf:10: unknown key",
                                   "job.conf:13: expected `key", "job.conf:18: input.range",
                                   "job.conf:15: layer.a.type", "job.conf:12: train.beta1",
                                   "job.conf:11: train.l2", NULL});
    assert_errors(
        CLASSIFIER "[augment]\nshift = 8\n[train]\nschedule = cosine\n",
        (const char *[]){"job.conf:8: augment.shift", "job.conf:10: train.schedule", NULL});
}

/* Later keys take their defaults from earlier ones. */
Test(all_errors, any_key_may_be_the_bad_one)
{
    for (const struct option *option = option_table; option < option_table + option_count;
         option++) {
        struct buffer errors = {0};
        char override[100];
        snprintf(override, sizeof override, "%s%s.%s=~/", section_names[option->section],
                 option->section == SECTION_LAYER ? ".a" : "", option->name);
        scratch_write_text("job.conf", RESTORER "[layer a]\ntype = max_pool\nsize = 2\n");
        job_list_errors("job.conf", (const char *[]){override}, 1, &errors);
        struct td_error err;
        struct job *job;
        bool refused = job_load("job.conf", (const char *[]){override}, 1, &job, &err) != TD_OK;
        cr_assert_str_eq(buffer_text(&errors), refused ? err.message : "", "%s", override);
        job_destroy(job);
        buffer_free(&errors);
    }
}

Test(all_errors, a_file_that_is_no_job_gives_a_short_list)
{
    struct buffer text = {0};
    for (int i = 0; i < 10000; i++)
        buffer_printf(&text, "%d,%d\n", i, i);
    struct buffer errors = errors_of(buffer_text(&text));
    cr_assert(errors.size > 1000 && errors.size < 10000);
    buffer_free(&errors);
    buffer_free(&text);
}
