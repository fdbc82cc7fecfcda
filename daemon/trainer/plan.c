#include "daemon/trainer/plan.h"

#include <string.h>

#include "daemon/base/arena.h"
#include "daemon/base/log.h"
#include "daemon/session/json.h"

enum td_status plan_create(const struct job *own, json_t *overrides, struct plan *out,
                           struct td_error *err)
{
    *out = (struct plan){.overrides = overrides ? json_incref(overrides) : json_object()};
    struct arena arena = {0};
    const char **assignments = arena_alloc(&arena, json_object_size(overrides), sizeof(char *));
    int count = 0;
    const char *key;
    json_t *value;
    json_object_foreach(overrides, key, value)
    {
        if (assignments && json_is_string(value))
            assignments[count++] = arena_printf(&arena, "%s=%s", key, json_string_value(value));
    }
    enum td_status st = arena.failed || !out->overrides ? td_no_memory(err) : TD_OK;
    if (st == TD_OK)
        st = job_override(own, NULL, 0, &out->own, err);
    if (st == TD_OK)
        st = job_override(own, assignments, count, &out->job, err);
    arena_free(&arena);
    return st;
}

/* Takes `overrides`, which is NULL if memory ran out. */
static enum td_status create_with_new(const struct job *own, json_t *overrides, struct plan *out,
                                      struct td_error *err)
{
    enum td_status st = overrides ? plan_create(own, overrides, out, err) : td_no_memory(err);
    json_decref(overrides);
    return st;
}

static void drop_override(void *overrides, const struct job_change *change)
{
    json_object_del(overrides, change->key);
}

enum td_status plan_revise(const struct plan *before, const struct job *own, struct plan *out,
                           struct td_error *err)
{
    *out = (struct plan){0};
    json_t *overrides = json_copy(before->overrides);
    job_compare(before->own, own, drop_override, overrides);
    return create_with_new(own, overrides, out, err);
}

static enum td_status override_from(const struct plan *before, const struct setting *setting,
                                    struct plan *out, struct td_error *err)
{
    if (setting->kind != KEY_LIVE)
        return td_fail(err, TD_BAD_JOB, "%s cannot change while the job runs: it needs %s",
                       setting->key, setting->kind == KEY_RESTART ? "a restart" : "a fresh run");
    json_t *overrides =
        json_with(json_copy(before->overrides), setting->key, json_string(setting->value));
    return create_with_new(before->own, overrides, out, err);
}

enum td_status plan_set(const struct plan *before, const char *assignment, struct plan *out,
                        struct td_error *err)
{
    *out = (struct plan){0};
    struct job *trial = NULL;
    TD_TRY(job_override(before->job, &assignment, 1, &trial, err));
    const struct setting *setting = job_find(trial, assignment);
    enum td_status st = setting
                            ? override_from(before, setting, out, err)
                            : td_fail(err, TD_BAD_JOB, "%s: the job has no such key", assignment);
    job_destroy(trial);
    return st;
}

void plan_free(struct plan *plan)
{
    job_destroy(plan->own);
    job_destroy(plan->job);
    json_decref(plan->overrides);
    *plan = (struct plan){0};
}

static void describe(const struct job_change *change, struct td_error *words)
{
    td_error_set(words, "%s changed from %s to %s", change->key,
                 *change->before ? change->before : "unset",
                 *change->after ? change->after : "unset");
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static void classify(void *context, const struct job_change *change)
{
    struct differences *all = context;
    const char *key = change->key;
    if (all->count++ == 0 || change->kind > all->worst) {
        all->worst = change->kind;
        describe(change, &all->worst_change);
    }
    all->learning_rate |= strcmp(key, "train.learning_rate") == 0;
    all->measure |= strcmp(key, "evaluate.metric") == 0 || strcmp(key, "evaluate.examples") == 0;
    bool source = starts_with(key, "data.train") || starts_with(key, "data.validation") ||
                  (starts_with(key, "data.test") && strcmp(key, "data.test_fraction") != 0);
    all->training_source |= starts_with(key, "data.train");
    all->any_source |= source;
    all->beyond_place |= !source && strcmp(key, "run.dir") != 0 && strcmp(key, "run.start") != 0 &&
                         strcmp(key, "run.threads") != 0 &&
                         strcmp(key, "pipeline.num_threads") != 0;
}

struct differences differences_between(const struct job *before, const struct job *after)
{
    struct differences all = {.worst = KEY_LIVE};
    job_compare(before, after, classify, &all);
    return all;
}

static void log_change(void *context, const struct job_change *change)
{
    (void)context;
    struct td_error words;
    describe(change, &words);
    log_info("%s", words.message);
}

void differences_log(const struct job *before, const struct job *after)
{
    job_compare(before, after, log_change, NULL);
}

static void list_change(void *context, const struct job_change *change)
{
    json_t **list = context;
    *list = json_appended(*list,
                          json_pack("{s:o, s:o, s:o}", "key", json_text(change->key), "before",
                                    json_text(change->before), "after", json_text(change->after)));
}

json_t *differences_to_json(const struct job *before, const struct job *after)
{
    json_t *list = json_array();
    job_compare(before, after, list_change, &list);
    return list;
}
