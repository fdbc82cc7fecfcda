/* The trained model that a command line names: a run's newest checkpoint, `--best`, `--checkpoint
 * PREFIX`, or `-c JOB --checkpoint PREFIX` for one that TensorFlow wrote. Nothing is written into
 * the run, which may be training, or read-only. */
#pragma once

#include "session/trained.h"
#include "trainctl/command.h"

struct chosen_model {
    struct trained *trained;
    struct job *job; /* the one on the command line, or NULL */
    int threads;     /* that job's, else as many as there are CPUs */
    enum precision arithmetic;
    char run_dir[PATH_MAX]; /* "" with --checkpoint */
    char scratch[PATH_MAX]; /* "" until it is made */
};

/* Close `out` whatever the result. */
enum td_status chosen_model_open(const struct invocation *call, struct chosen_model *out,
                                 struct td_error *err);
void chosen_model_close(struct chosen_model *chosen);

/* Makes `scratch` a private folder for imports, which closing removes. */
enum td_status chosen_model_make_scratch(struct chosen_model *chosen, struct td_error *err);

/* An engine with the job's kernels, which give the run's own bits, if this CPU has them. Warns
 * if it lacks the arithmetic. */
enum td_status chosen_model_engine(const struct chosen_model *chosen, struct engine **out,
                                   struct td_error *err);

/* Adds "checkpoint" and "step" to a command's report. */
enum td_status chosen_model_report(const struct chosen_model *chosen, json_t *report,
                                   struct td_error *err);
