/* What our checkpoints hold beside the model's variables, so that they describe themselves:
 *
 *   global_step               int64
 *   trainerd/format_version   int64
 *   trainerd/job              uint8: the resolved job file, without changes made by `set`
 *   trainerd/state            uint8: JSON, {"run": struct run_state, "learned": struct derived}
 *   trainerd/pipeline         uint8: from pipeline_save
 */
#pragma once

#include "config/job.h"
#include "model/checkpoint/bundle.h"
#include "session/derived.h"
#include "session/run_state.h"

/* A release that adds a job key, or anything else that earlier ones cannot read, raises it. */
enum { RUN_FORMAT_VERSION = 2 };

#define CHECKPOINTS_FOLDER "checkpoints"
#define RECORDS_FOLDER "records"

/* Those tensors' contents. Zero-initialise it. */
struct run_description {
    int64_t step;
    struct buffer job, state, pipeline;
};

enum { RUN_DESCRIPTION_TENSORS = 5 };

/* Fills all but `pipeline`. */
enum td_status run_description_encode(struct run_description *out, const struct job *job,
                                      const struct run_state *state, const struct derived *derived,
                                      struct td_error *err);
/* The caller releases `state` and `derived` whatever the result. */
enum td_status run_description_decode(const struct run_description *description,
                                      struct run_state *state, struct derived *derived,
                                      struct td_error *err);
/* The tensors borrow from `description`. */
void run_description_tensors(const struct run_description *description,
                             struct bundle_tensor tensors[static RUN_DESCRIPTION_TENSORS]);
void run_description_free(struct run_description *description);

bool checkpoint_is_ours(const struct bundle *bundle);
/* Of any checkpoint, TensorFlow's too. -1 if it has none, or on failure. */
enum td_status checkpoint_step(const struct bundle *bundle, int64_t *step, struct td_error *err);

struct saved_run {
    struct bundle *bundle;
    struct job *job;
    struct run_state state;
    struct derived derived;
    struct run_description description;
    struct buffer damage; /* why newer checkpoints were passed over, each ended by a NUL */
};

/* Opens and verifies a checkpoint that we wrote. Damage is TD_BAD_DATA; one from a later release is
 * TD_BAD_JOB. `out` can be closed whatever the result. */
enum td_status saved_run_open(const char *prefix, struct saved_run *out, struct td_error *err);
/* The same for a `run` that has nothing yet but its open `bundle`. */
enum td_status saved_run_load(struct saved_run *run, struct td_error *err);
/* The newest good checkpoint of a run. TD_END if the run has none at all, TD_BAD_DATA if none is
 * good. */
enum td_status saved_run_open_newest(const char *run_dir, struct saved_run *out,
                                     struct td_error *err);
/* Logs a warning for each damaged checkpoint that was passed over. */
void saved_run_warn(const struct saved_run *run);
void saved_run_close(struct saved_run *run);

/* Fills every variable of `model` from the tensor of the same name. */
enum td_status saved_run_restore(const struct saved_run *run, struct model *model,
                                 struct td_error *err);
