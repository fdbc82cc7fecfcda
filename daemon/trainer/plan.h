/* The job in force: the job file's values, under those that `trainctl set` has changed. */
#pragma once

#include <jansson.h>

#include "config/job.h"

struct plan {
    struct job *own;   /* as the job file and the command line give it */
    json_t *overrides; /* key to value */
    struct job *job;   /* the two together */
};

/* Each makes a new plan, which the caller frees whatever the result. */

/* `overrides` may be NULL. */
enum td_status plan_create(const struct job *own, json_t *overrides, struct plan *out,
                           struct td_error *err);
/* For a job file that may have been edited: an override lasts until the job's own value changes. */
enum td_status plan_revise(const struct plan *before, const struct job *own, struct plan *out,
                           struct td_error *err);
/* With one more override, SECTION.KEY=VALUE. */
enum td_status plan_set(const struct plan *before, const char *assignment, struct plan *out,
                        struct td_error *err);

void plan_free(struct plan *plan);

/* How two jobs differ. */
struct differences {
    int count;
    enum key_kind worst;
    struct td_error worst_change; /* the first of that kind, in words */
    bool learning_rate;
    bool measure;                     /* how an evaluation is scored */
    bool training_source, any_source; /* by name: the contents may be the same */
    bool beyond_place; /* in more than its paths, and how it is started and on how many threads */
};

struct differences differences_between(const struct job *before, const struct job *after);
void differences_log(const struct job *before, const struct job *after);
/* An array of {"key", "before", "after"}; NULL when memory runs out. */
json_t *differences_to_json(const struct job *before, const struct job *after);
