#include "daemon/trainer/in_force.h"

#include "base/json.h"
#include "base/scoped.h"

enum td_status in_force_create(const struct job *own, json_t *overrides, struct in_force *out,
                               struct td_error *err)
{
    *out = (struct in_force){.overrides = overrides ? json_incref(overrides) : json_object()};
    SCOPED(arena_free) struct arena arena = {0};
    const char **assignments = arena_alloc(&arena, json_object_size(overrides), sizeof(char *));
    int count = 0;
    const char *key;
    json_t *value;
    json_object_foreach(overrides, key, value)
    {
        if (assignments && json_is_string(value))
            assignments[count++] = arena_printf(&arena, "%s=%s", key, json_string_value(value));
    }
    if (arena.failed || !out->overrides)
        return td_no_memory(err);
    TD_TRY(job_override(own, NULL, 0, &out->own, err));
    return job_override(own, assignments, count, &out->job, err);
}

static void drop_override(void *overrides, const struct job_change *change)
{
    json_object_del(overrides, change->key);
}

enum td_status in_force_revise(const struct in_force *before, const struct job *own,
                               struct in_force *out, struct td_error *err)
{
    *out = (struct in_force){0};
    json_auto_t *overrides = json_copy(before->overrides);
    job_compare(before->own, own, drop_override, overrides);
    return overrides ? in_force_create(own, overrides, out, err) : td_no_memory(err);
}

static enum td_status override_from(const struct in_force *before, const struct setting *setting,
                                    struct in_force *out, struct td_error *err)
{
    if (setting->kind != KEY_LIVE)
        return td_fail(err, TD_BAD_JOB, "%s cannot change while the job runs: it needs %s",
                       setting->key, setting->kind == KEY_RESTART ? "a restart" : "a fresh run");
    json_auto_t *overrides =
        json_with(json_copy(before->overrides), setting->key, json_string(setting->value));
    return overrides ? in_force_create(before->own, overrides, out, err) : td_no_memory(err);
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
