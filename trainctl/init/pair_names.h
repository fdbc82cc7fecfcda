/* Finds the job's `pair` for inputs and targets whose names differ, as `1_noisy` and `1_clean`. */
#pragma once

#include "pipeline/import/pairs.h"

struct pair_names {
    const char *patterns; /* NULL when equal names do as well as any */
    int pairs;            /* that they make */
};

/* The listings may be of one folder; then words such as `noisy` say which files are the inputs. */
enum td_status pair_names_find(const struct listing *inputs, const struct listing *targets,
                               struct arena *arena, struct pair_names *out, struct td_error *err);

/* If most JPEGs have a picture of the same name in another format, one of them; else NULL. */
const struct listed_file *pair_names_twin(const struct listing *listing);
