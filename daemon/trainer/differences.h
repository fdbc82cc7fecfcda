/* How two jobs differ, and what that means for a run. */
#pragma once

#include <jansson.h>

#include "config/job.h"

struct differences {
    int count;
    enum key_kind worst;
    struct td_error worst_change; /* the first of that kind, in words */
    bool learning_rate;
    bool scoring;                     /* how an evaluation is scored */
    bool measure;                     /* that, or which model is tested */
    bool training_source, any_source; /* by name: the contents may be the same */
    bool beyond_place; /* in more than its paths, how it is started, and what it runs with */
};

struct differences differences_between(const struct job *before, const struct job *after);
void differences_log(const struct job *before, const struct job *after);
/* An array of {"key", "before", "after"}; NULL when memory runs out. */
json_t *differences_to_json(const struct job *before, const struct job *after);
