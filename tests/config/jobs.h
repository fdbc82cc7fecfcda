/* Small job files for the tests, loaded from the scratch folder. */
#pragma once

#include "config/job.h"
#include "tests/support/scratch.h"

/* Six lines each. */
#define CLASSIFIER "[data]\ntrain = d\n[input]\nshape = 8x8x3\n[target]\nclasses = 3\n"
#define RESTORER "[data]\ntrain = d\n[input]\nshape = 8x8x3\n[target]\nsource = input\n"
#define DENSE(name) "[layer " name "]\ntype = dense\nunits = 3\n"

/* `overrides` ends with NULL. */
static inline enum td_status try_job(const char *text, const char *const *overrides,
                                     struct job **job, struct td_error *err)
{
    int count = 0;
    while (overrides[count])
        count++;
    scratch_write_text("job.conf", text);
    return job_load("job.conf", overrides, count, job, err);
}

static inline struct job *load_job(const char *text, const char *const *overrides)
{
    struct td_error err;
    struct job *job;
    assert_ok(try_job(text, overrides, &job, &err));
    return job;
}

/* The text, then any overrides. */
#define LOAD(...) LOAD_(__VA_ARGS__, NULL)
#define LOAD_(text, ...) load_job(text, (const char *[]){__VA_ARGS__})

static inline const char *value_of(const struct job *job, const char *key)
{
    const struct setting *setting = job_find(job, key);
    cr_assert_not_null(setting, "no setting %s", key);
    return setting->value;
}

static inline void assert_same_settings(const struct job *a, const struct job *b)
{
    cr_assert_eq(a->setting_count, b->setting_count);
    for (int i = 0; i < a->setting_count; i++) {
        cr_assert_str_eq(a->settings[i].key, b->settings[i].key);
        cr_assert_str_eq(a->settings[i].value, b->settings[i].value);
    }
}
