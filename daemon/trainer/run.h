/* One run, as the trainer thread holds it, and the parts of its life:
 *
 *   start.c        resumes, or starts afresh          orders.c       pause, set, reload, checkpoint
 *   assemble.c     builds the model and the pipeline  evaluations.c  evaluation, best and patience
 *   steps.c        the training loop and its end      summaries.c    what TensorBoard is told
 *   ranks.c        keeps several processes in step    figures.c      what `status` is told
 *   conclusion.c   the model in use, and its test
 *
 * Rank 0, the leader, decides and writes. The other ranks follow: they only read and compute. */
#pragma once

#include "daemon/trainer/differences.h"
#include "daemon/trainer/in_force.h"
#include "daemon/trainer/label_check.h"
#include "daemon/trainer/mailbox.h"
#include "daemon/trainer/saver.h"
#include "daemon/trainer/summaries.h"
#include "session/evaluator.h"
#include "session/saved_run.h"

/* Running totals, whose differences give recent rates. */
struct meter_reading {
    double seconds, input_seconds, communication_seconds;
    int64_t steps;
};

struct run {
    const struct trainer_request *request;
    struct mailbox *mailbox;
    struct collective *ranks;
    bool leader;
    const char *dir; /* the run directory: read and write it by this path, and never by the job's */

    struct in_force in_force;
    struct run_state state;
    char in_use[IN_USE_NAME_SIZE]; /* the leader's: the earlier run whose model is in use, or "" */
    struct derived derived;
    /* These borrow from the request's job and from `derived`. No live key is in them. */
    struct pipeline_options data_options;
    struct model_options model_options;

    struct dataset *data;
    struct pipeline *pipeline;
    /* The pipeline's position before the batch of `position_step`. */
    struct buffer position;
    int64_t position_step;

    struct engine *engine;
    struct model *model;
    struct network *network;
    struct feature_cache *features;         /* of the training examples, or NULL */
    size_t evaluation_feature_bytes;        /* what the evaluator may keep */
    struct evaluator *evaluator;            /* NULL until first needed */
    bool bad_records_named[SPLIT_COUNT][2]; /* by an evaluation of the whole split, and of a part */

    struct summaries *summaries; /* the leader's, like these two */
    struct saver *saver;
    struct label_check label_check;

    int64_t first_step; /* of this process */
    bool rate_changed;  /* since the checkpoint that it started from */
    bool no_steps_left; /* had finished, and has no steps left: it is only measured anew */
    bool paused;
    bool diverged;                     /* the variables are no good */
    unsigned timed_actions;            /* whose timers have fired, and that are not done yet */
    double l2_loss;                    /* as last measured */
    struct pipeline_stats input;       /* as of this step, before its batch */
    struct meter_reading older, newer; /* the rates cover the time from `older` on */
    struct figures figures;
};

static inline unsigned periodic_bit(enum periodic action)
{
    return 1u << action;
}

/* run.c. TD_OK when the job has finished, TD_CANCELLED when it was stopped. */
enum td_status run_job(const struct trainer_request *request, struct mailbox *mailbox,
                       struct td_error *err);
/* Notes the pipeline's position, for a save made after the next batch has been taken. */
enum td_status run_mark_position(struct run *run, struct td_error *err);
/* The key, max_steps or patience, that allows no further step; or NULL. */
const char *limit_reached(const struct job *job, const struct run_state *state);
bool run_at_limit(const struct run *run);

/* start.c, for the leader. TD_END if the job had finished and there is nothing to do. */
enum td_status run_start(struct run *run, struct td_error *err);

/* assemble.c */
enum td_status run_open_data(struct run *run, const struct class_names *classes,
                             struct dataset **out, struct td_error *err);
struct fingerprints dataset_fingerprints(const struct dataset *data);
/* Enters `data` in the state, and drops the scores that were of other data. */
void run_note_data(struct run *run);
/* The engine, the model and its network, once `derived` is settled. */
enum td_status run_build_model(struct run *run, struct td_error *err);
/* The one in effect, as `[train] precision` spells it. After run_build_model. */
const char *run_precision(const struct run *run);
/* From `position`, replacing a pipeline that is running. */
enum td_status run_start_pipeline(struct run *run, struct td_error *err);
/* Whether a first batch can be made. Leaves no pipeline. */
enum td_status run_try_data(struct run *run, struct td_error *err);
void run_stop_pipeline(struct run *run);
/* Takes `data` in place of what the run reads, unless it fails. */
enum td_status run_adopt_data(struct run *run, struct dataset *data, struct td_error *err);

/* figures.c */
/* For the update that comes next. */
double run_learning_rate(const struct run *run);
/* Takes the epoch and the skipped records from the pipeline, after a step or at the start. */
void run_count_examples(struct run *run);
void run_restart_meter(struct run *run);
/* Brings `figures` up to date, and shows them on the live status. */
void run_show_figures(struct run *run);
/* So that `status` tells of a run even if the start goes no further. `job` was in force in it. */
void run_show_saved(struct run *run, const struct saved_run *saved, const struct job *job);

/* steps.c. Trains until the job ends, and saves. */
enum td_status run_steps(struct run *run, struct td_error *err);

/* orders.c. Between two steps; returns once the run is not paused. TD_CANCELLED on a stop. */
enum td_status run_take_orders(struct run *run, struct td_error *err);

/* evaluations.c. For when scores to come cannot be compared with those so far. */
void run_forget_scores(struct run *run);
/* TD_CANCELLED if a stop or a pause has abandoned it. */
enum td_status run_evaluate(struct run *run, struct td_error *err);
/* The same at the last step. `scheduled` says that an evaluation was due anyway. */
enum td_status run_evaluate_last(struct run *run, bool scheduled, struct evaluation *out,
                                 struct td_error *err);
bool run_has_split(const struct run *run, enum split split);
/* `model` is NULL for the run's own; another needs a new `evaluator`. */
enum td_status run_measure(struct run *run, struct model *model, enum split split,
                           int64_t max_examples, struct evaluation *out, struct td_error *err);
/* To the log and the status, of the model of `step`. */
enum td_status run_report(struct run *run, enum split split, int64_t step,
                          const struct evaluation *result, struct td_error *err);

/* conclusion.c. Once no steps are left: the last evaluation, the test, and warnings. */
enum td_status run_conclude(struct run *run, bool scheduled, struct td_error *err);

/* promotion.c, for the leader. */
/* Finds `in_use`, and shows it on the live status. */
enum td_status run_show_in_use(struct run *run, struct td_error *err);
/* Decides whether the finished `model` is rejected. Fills `warning` if there is something to say.
 */
enum td_status run_judge(struct run *run, struct model *model, struct td_error *warning,
                         struct td_error *err);
/* Once the final checkpoint is durable: puts it into use, unless it was rejected. */
enum td_status run_promote(struct run *run, struct td_error *err);

/* ranks.c. Every rank calls each of these at the same point. One process needs none of them. */

/* The followers take up the run that the leader has started. `status` is run_start's. */
enum td_status ranks_join(struct run *run, enum td_status status, struct td_error *err);

/* Gives the followers the leader's variables. */
void ranks_share_variables(struct run *run, struct model *model);

struct directive {
    enum td_status status; /* anything but TD_OK ends the run */
    bool paused, job_changed, data_changed;
    bool gathers; /* it only asks for network_gather_state, and another follows */
    unsigned timed_actions;
};

/* On the leader, while the followers wait for its directive: has all call network_gather_state. */
void ranks_gather(struct run *run);
/* Gives the followers the leader's directive, and the changes that it announces. With `idle`, they
 * sleep while they wait for it. */
enum td_status ranks_direct(struct run *run, struct directive *directive, bool idle,
                            struct td_error *err);
