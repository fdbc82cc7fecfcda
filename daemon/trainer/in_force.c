#include "daemon/trainer/in_force.h"

#include "base/arena.h"
#include "base/json.h"

enum td_status in_force_create(const struct job *own, json_t *overrides, struct in_force *out,
                               struct td_error *err)
{
    *out = (struct in_force){.overrides = overrides ? json_incref(overrides) : json_object()};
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
static enum td_status create_with_new(const struct job *own, json_t *overrides,
                                      struct in_force *out, struct td_error *err)
{
    enum td_status st = overrides ? in_force_create(own, overrides, out, err) : td_no_memory(err);
    json_decref(overrides);
    return st;
}

static void drop_override(void *overrides, const struct job_change *change)
{
    json_object_del(overrides, change->key);
}

enum td_status in_force_revise(const struct in_force *before, const struct job *own,
                               struct in_force *out, struct td_error *err)
{
    *out = (struct in_force){0};
    json_t *overrides = json_copy(before->overrides);
    job_compare(before->own, own, drop_override, overrides);
    return create_with_new(own, overrides, out, err);
}

static enum td_status override_from(const struct in_force *before, const struct setting *setting,
                                    struct in_force *out, struct td_error *err)
{
    if (setting->kind != KEY_LIVE)
        return td_fail(err, TD_BAD_JOB, "%s cannot change while the job runs: it needs %s",
                       setting->key, setting->kind == KEY_RESTART ? "a restart" : "a fresh run");
    json_t *overrides =
        json_with(json_copy(before->overrides), setting->key, json_string(setting->value));
    return create_with_new(before->own, overrides, out, err);
}

enum td_status in_force_set(const struct in_force *before, const char *assignment,
                            struct in_force *out, struct td_error *err)
{
    *out = (struct in_force){0};
    struct job *trial = NULL;
    TD_TRY(job_override(before->job, &assignment, 1, &trial, err));
    const struct setting *setting = job_find(trial, assignment);
    enum td_status st = setting
                            ? override_from(before, setting, out, err)
                            : td_fail(err, TD_BAD_JOB, "%s: the job has no such key", assignment);
    job_destroy(trial);
    return st;
}

void in_force_free(struct in_force *plan)
{
    job_destroy(plan->own);
    job_destroy(plan->job);
    json_decref(plan->overrides);
    *plan = (struct in_force){0};
}
