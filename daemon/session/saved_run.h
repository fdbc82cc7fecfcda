/* What our checkpoints hold beside the model's variables, so that they describe themselves:
 *
 *   global_step               int64
 *   trainerd/format_version   int64
 *   trainerd/job              uint8: the resolved job file, without changes made by `set`
 *   trainerd/state            uint8: JSON, the fields of struct run_state and struct learned
 *   trainerd/pipeline         uint8: from pipeline_save
 */
#pragma once

#include <jansson.h>

#include "config/job.h"
#include "daemon/session/learned.h"
#include "model/checkpoint/bundle.h"

enum { RUN_FORMAT_VERSION = 1 };

struct run_state {
    int64_t step;
    bool finished;
    double loss, epoch; /* NaN when unknown */
    int64_t skipped_records;
    uint64_t data_fingerprint; /* of the training data */

    int64_t best_step; /* -1 before the first evaluation */
    double best_score; /* higher is better */
    int evaluations_since_best;
    /* The last steps at which these were done, or -1. */
    int64_t evaluated_step, tested_step, variables_step;

    json_t *overrides;  /* object: key to value, from `trainctl set` */
    json_t *evaluation; /* the last one, or NULL */
};

struct saved_run {
    struct bundle *bundle;
    struct job *job;
    struct run_state state;
    struct learned learned;
    struct buffer pipeline_state;
};

/* Opens and verifies a checkpoint that we wrote. Damage is TD_BAD_DATA; one from a later release is
 * TD_BAD_JOB. `out` can be closed whatever the result. */
enum td_status saved_run_open(const char *prefix, struct saved_run *out, struct td_error *err);
/* The newest good checkpoint of a run, with a warning for each damaged one passed over. TD_END if
 * the run has none at all, TD_BAD_DATA if none is good. */
enum td_status saved_run_open_newest(const char *run_dir, struct saved_run *out,
                                     struct td_error *err);
void saved_run_close(struct saved_run *run);

/* Fills every variable of `model` from the tensor of the same name. */
enum td_status saved_run_restore(const struct saved_run *run, struct model *model,
                                 struct td_error *err);
