/* Where a run stands: all that a resume needs beside the job, the variables and the pipeline. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

struct best {
    int64_t step; /* -1 before the first evaluation */
    double score; /* higher is better; NaN before the first evaluation */
};

/* Of the contents of each split, wherever it lies. */
struct fingerprints {
    uint64_t train, validation, test;
};

static inline bool fingerprints_equal(struct fingerprints a, struct fingerprints b)
{
    return a.train == b.train && a.validation == b.validation && a.test == b.test;
}

struct run_state {
    int64_t step;
    bool finished;
    bool rejected;      /* as it finished, `promote = better` kept an earlier model in use */
    bool input_ended;   /* the last epoch has drained */
    double loss, epoch; /* NaN when unknown */
    int64_t passes, passes_before; /* whole epochs at this step, and at the one before */
    int64_t skipped_records;
    struct fingerprints data;        /* of the records */
    struct fingerprints origins;     /* of the files that they were imported from, or 0 */
    char kernels[16], precision[16]; /* in effect; empty before the first start */

    struct best best;
    /* Patience counts scheduled evaluations only, so that where a run once ended cannot change
     * where it ends when continued. */
    double patience_score;
    int64_t patience_used;

    /* The last steps at which these were done, or -1. */
    int64_t evaluated_step, tested_step, variables_step;

    json_t *overrides;  /* key to value, from `trainctl set`; or NULL */
    json_t *warnings;   /* of a finished run's model: name to text, or NULL */
    json_t *evaluation; /* the last one, or NULL. None is changed once it is shown. */
};

struct run_state run_state_initial(void);
void run_state_free(struct run_state *state);

/* NULL when memory runs out. */
json_t *run_state_to_json(const struct run_state *state);
enum td_status run_state_from_json(json_t *json, struct run_state *out, struct td_error *err);
