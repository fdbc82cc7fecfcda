/* Matches inputs with targets by name, whatever the extension. */
#pragma once

#include "pipeline/import/listing.h"

struct pair {
    struct listed_file *input, *target;
};

struct pairing {
    struct pair *pairs; /* in byte order of what the two names share */
    int count;
    const char **problems; /* one for each file with no partner, or with several */
    int problem_count;
};

/* `patterns` is the job's `pair` ("*_noisy *_clean"), or NULL for equal names. With patterns, the
 * two listings may be of one folder. The result points into them, and into `arena`. */
enum td_status pairing_make(const struct listing *inputs, const struct listing *targets,
                            const char *patterns, struct arena *arena, struct pairing *out,
                            struct td_error *err);
