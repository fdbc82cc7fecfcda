/* The job in force: the job file's values, under those that `trainctl set` has changed. */
#pragma once

#include <jansson.h>

#include "config/job.h"

struct in_force {
    struct job *own;   /* as the job file and the command line give it */
    json_t *overrides; /* key to value */
    struct job *job;   /* the two together */
};

/* Each makes a new one, which the caller frees whatever the result. */

/* `overrides` may be NULL. */
enum td_status in_force_create(const struct job *own, json_t *overrides, struct in_force *out,
                               struct td_error *err);
/* For a job file that may have been edited: an override lasts until the job's own value changes. */
enum td_status in_force_revise(const struct in_force *before, const struct job *own,
                               struct in_force *out, struct td_error *err);
/* With one more override, SECTION.KEY=VALUE. */
enum td_status in_force_set(const struct in_force *before, const char *assignment,
                            struct in_force *out, struct td_error *err);

void in_force_free(struct in_force *plan);
