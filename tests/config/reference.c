#include "config/reference/page.h"

#include "config/option.h"
#include "tests/config/jobs.h"

TestSuite(reference, .init = scratch_enter, .fini = scratch_leave);

static const char *const pages[] = {SOURCE_DIR "/docs/job-file.md",
                                    SOURCE_DIR "/systemd/man/trainerd.conf.5.scd"};

Test(reference, the_pages_agree_with_the_option_table)
{
    struct td_error err;
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        struct buffer current = {0}, updated = {0};
        assert_ok(reference_render_page(pages[i], &current, &updated, &err));
        cr_assert(strcmp(current.data, updated.data) == 0,
                  "%s is out of date: run `cmake --build build --target job-reference`", pages[i]);
        for (int j = 0; j < option_count; j++)
            cr_assert(i > 0 || strstr(current.data, option_table[j].help), "%s",
                      option_table[j].name);
        buffer_free(&current);
        buffer_free(&updated);
    }
}

Test(reference, the_pages_examples_are_jobs)
{
    struct td_error err;
    for (size_t i = 0; i < COUNT_OF(pages); i++) {
        struct buffer page = {0}, updated = {0};
        assert_ok(reference_render_page(pages[i], &page, &updated, &err));
        char *example = strchr(strstr(page.data, "```"), '\n');
        *strstr(example, "```") = '\0';
        struct job *job = LOAD(example);
        cr_assert(job->warning_count == 0 && job->max_steps == 2000);
        job_destroy(job);
        buffer_free(&page);
        buffer_free(&updated);
    }
}

Test(reference, each_key_that_a_layer_type_names_is_in_the_table)
{
    for (int type = 0; type < LAYER_TYPE_COUNT; type++) {
        char key[32];
        int length = 0;
        for (const char *keys = layer_types[type]->keys; sscanf(keys, "%31s%n", key, &length) == 1;
             keys += length)
            cr_assert(option_find(SECTION_LAYER, key), "%s: %s", layer_type_names[type], key);
    }
}
