/* The start of a run: surveys the run directory, has start_decide say what to do, and does it.
 * Nothing in the directory is moved until the job has been found able to run. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/trainer/start_survey.h"
#include "model/checkpoint/store.h"
#include "session/backbones.h"
#include "session/init_from.h"
#include "session/previous.h"

#define ANOTHER_RUN "start anew with --fresh, or with --warm to keep the layers that still fit"

static enum td_status mark_warm_start(const struct run *run, bool pending, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" WARM_START_FILE, run->dir));
    if (pending == path_exists(path))
        return TD_OK;
    return pending ? replace_file(path, "", 0, err) : remove_tree(path, err);
}

/* Completes what a kill or damage left undone: the list names `saved`, and `keep` checkpoints stay.
 * That cannot wait for the next save, since a run that has finished or is replaced makes none. */
static enum td_status repair_checkpoints(const struct run *run, const struct saved_run *saved,
                                         int keep, struct td_error *err)
{
    SCOPED(store_close) struct store store;
    TD_TRY(store_open(&store, run->dir, keep, err));
    TD_TRY(store_set_aside_after(store.folder, saved->state.step, err));
    /* A full disk must not keep a job from starting. */
    if (store_settle(&store, saved->state.step, saved->state.best.step, err) != TD_OK)
        log_warning("the list of checkpoints may be out of date: %s", err->message);
    return TD_OK;
}

static enum td_status change_use(struct run *run, enum use_change use, struct td_error *err)
{
    if (use == USE_OWN)
        TD_TRY(in_use_release(run->dir, err));
    return run_show_in_use(run, err);
}

/* For a run that goes on, or stays finished. A lower `keep` waits for the next save. */
static enum td_status keep_run(struct run *run, struct start_plan plan,
                               const struct saved_run *saved, struct td_error *err)
{
    TD_TRY(repair_checkpoints(run, saved, MAX(run->request->job->keep, saved->job->keep), err));
    TD_TRY(mark_warm_start(run, false, err));
    return change_use(run, plan.use, err);
}

static void note_arithmetic(struct run *run)
{
    struct run_state *state = &run->state;
    const char *kernels = engine_kernels_name(run->engine), *precision = run_precision(run);
    if (run->request->job->model.precision == PRECISION_BFLOAT16) {
        const char *instructions = engine_bfloat16_name(run->engine);
        if (instructions)
            log_info("Training in bfloat16, with %s", instructions);
        else
            log_warning("Training in float32: bfloat16 needs AVX-512 BF16 or AMX, which the %s "
                        "kernels lack on this processor",
                        kernels);
    }
    if (state->precision[0] && strcmp(state->precision, precision) != 0)
        log_info("The precision changed from %s to %s", state->precision, precision);
    if (state->kernels[0] && strcmp(state->kernels, kernels) != 0)
        log_info("The kernels changed from %s to %s, so results differ by rounding", state->kernels,
                 kernels);
    snprintf(state->kernels, sizeof state->kernels, "%s", kernels);
    snprintf(state->precision, sizeof state->precision, "%s", precision);
    struct live_status *live = mailbox_lock(run->mailbox);
    memcpy(live->kernels, state->kernels, sizeof live->kernels);
    memcpy(live->precision, state->precision, sizeof live->precision);
    mailbox_unlock(run->mailbox);
}

/* The last part of every start, once the variables are in place. */
static enum td_status launch(struct run *run, struct td_error *err)
{
    struct run_state *state = &run->state;
    note_arithmetic(run);
    run_note_data(run);
    state->finished = state->input_ended = false;

    TD_TRY(run_start_pipeline(run, err));
    char records[PATH_MAX];
    TD_TRY(path_format(records, err, "%s/" RECORDS_FOLDER, run->dir));
    dataset_remove_stale(records);
    TD_TRY(summaries_create(run, &run->summaries, err));
    return saver_create(run, &run->saver, err);
}

static void warn_of_moved_classes(const struct class_names *was, const struct class_names *now)
{
    int i = 0;
    while (was->count == now->count && i < now->count && strcmp(was->names[i], now->names[i]) == 0)
        i++;
    if (was->count == now->count && i < now->count)
        log_warning("--warm: output %d was trained for the class \"%s\", and now stands for \"%s\"",
                    i, was->names[i], now->names[i]);
}

/* `warm` is the run whose layers are kept where they still fit, or NULL. A missing pretrained model
 * is found out before an import, which may take long. */
static enum td_status make_first_model(struct run *run, const struct saved_run *warm,
                                       struct td_error *err)
{
    const struct job *job = run->request->job;
    TD_TRY(backbones_settle(job, warm, &run->derived, err));
    if (!run->data)
        TD_TRY(run_open_data(run, NULL, &run->data, err));
    TD_TRY(derived_from_data(job, run->data, &run->mailbox->progress, &run->derived, err));
    TD_TRY(run_build_model(run, err));
    TD_TRY(init_from_job(run->model, warm, err));
    if (!warm)
        return TD_OK;
    TD_TRY(init_from_matching(run->model, warm, err));
    warn_of_moved_classes(&warm->derived.classes, &run->derived.classes);
    return TD_OK;
}

/* From the run that is there, or else the latest that has a checkpoint. */
static enum td_status make_warm_model(struct run *run, const struct saved_run *old,
                                      struct td_error *err)
{
    SCOPED(saved_run_close) struct saved_run earlier = {0};
    enum td_status st = old->bundle ? TD_OK : previous_open_newest(run->dir, &earlier, err);
    saved_run_warn(&earlier);
    if (st != TD_END)
        return st == TD_OK ? make_first_model(run, old->bundle ? old : &earlier, err) : st;
    log_warning("--warm: there is no earlier checkpoint to start from");
    return make_first_model(run, NULL, err);
}

static enum td_status begin(struct run *run, struct start_plan plan, const struct saved_run *old,
                            struct td_error *err)
{
    const struct job *job = run->request->job;
    run_show_saved(run, &(struct saved_run){.state = run->state}, job);
    TD_TRY(plan.warm ? make_warm_model(run, old, err) : make_first_model(run, NULL, err));

    if (plan.replace) {
        TD_TRY(run_try_data(run, err));
        if (old->bundle)
            TD_TRY(repair_checkpoints(run, old, INT_MAX, err));
        TD_TRY(mark_warm_start(run, plan.warm, err));
        if (plan.use == USE_REPLACED_RUN)
            TD_TRY(in_use_hold(run->dir, err));
        TD_TRY(previous_add(run->dir, err));
        TD_TRY(change_use(run, plan.use, err));
    }
    TD_TRY(launch(run, err));
    TD_TRY(label_check_start(&run->label_check, &run->data_options, run->data, err));
    if (!plan.warm)
        return TD_OK;
    /* Should this save fail, the saver goes on trying, and a resume removes the mark. */
    TD_TRY(run_save(run, NULL, err));
    return saver_wait(run->saver, err) == TD_OK ? mark_warm_start(run, false, err) : TD_OK;
}

/* As when the run has fallen back to an older checkpoint. */
static void forget_lost_best(struct run *run)
{
    char index[64];
    int64_t step = run->state.best.step;
    snprintf(index, sizeof index, CHECKPOINTS_FOLDER "/" STORE_STEM "%" PRId64 BUNDLE_INDEX_SUFFIX,
             step);
    if (step < 0 || path_exists_in(run->dir, index))
        return;
    log_warning("the best checkpoint, of step %" PRId64
                ", is gone: the next evaluation picks another",
                step);
    run->state.best = run_state_initial().best;
}

static enum td_status resume(struct run *run, struct start_plan plan, struct start_survey *survey,
                             struct td_error *err)
{
    struct saved_run *saved = &survey->saved;
    const char *key;
    json_t *value;
    json_object_foreach(run->in_force.overrides, key, value)
        log_info("%s stays %s, from `trainctl set`", key,
                 *json_string_value(value) ? json_string_value(value) : "unset");
    TD_TRY(run_description_decode(&saved->description, &run->state, &run->derived, err));
    run->no_steps_left = plan.action == START_MEASURE;
    run->rate_changed = survey->facts.changes.learning_rate;
    if (survey->facts.changes.scoring)
        run_forget_scores(run);
    if (survey->facts.changes.measure)
        run->state.tested_step = -1;
    TD_TRY(run_build_model(run, err));
    TD_TRY(saved_run_restore(saved, run->model, err));
    TD_TRY(keep_run(run, plan, saved, err));
    forget_lost_best(run);
    run->position = saved->description.pipeline;
    saved->description.pipeline = (struct buffer){0};
    return launch(run, err);
}

static enum td_status stay_finished(struct run *run, struct start_plan plan,
                                    const struct start_survey *survey, struct td_error *err)
{
    const struct saved_run *saved = &survey->saved;
    const char *limit = limit_reached(run->in_force.job, &saved->state);
    bool cosine = saved->derived.decay_steps > 0;
    if (survey->facts.retrainable)
        log_info("The job has already finished, and neither it nor its data has changed");
    else
        log_info("The job has already finished, at step %" PRId64
                 ", by %s; %s, or start anew with --fresh, which also takes in changed data",
                 saved->state.step, limit ? limit : "pipeline.num_epochs",
                 cosine ? "train it further with --warm" : "raise that to continue it");
    TD_TRY(keep_run(run, plan, saved, err));
    return TD_END;
}

static enum td_status act(struct run *run, struct start_survey *survey, struct td_error *err)
{
    const struct differences *changes = &survey->facts.changes;
    struct start_plan plan = start_decide(&survey->facts);
    switch (plan.action) {
    case START_NEEDS_DATA:
        TD_TRY(start_survey_data(run, survey, err));
        return act(run, survey, err);
    case START_BEGIN:
        if (plan.retrain)
            log_info("The %s has changed: starting afresh from step 0",
                     changes->beyond_place ? "job" : "data");
        return begin(run, plan, &survey->saved, err);
    case START_CONTINUE:
    case START_MEASURE:
        return resume(run, plan, survey, err);
    case START_NOTHING:
        return stay_finished(run, plan, survey, err);
    case START_REFUSE_JOB:
        return td_fail(err, TD_BAD_JOB, "%s%s, which a run cannot resume from: " ANOTHER_RUN,
                       changes->worst_change.message,
                       changes->count > 1 ? " (and more changed)" : "");
    case START_REFUSE_DATA:
        return td_fail(
            err, TD_BAD_JOB,
            "data.train changed, but the job has no steps left: raise its limit, or " ANOTHER_RUN);
    case START_REFUSE_CHECKPOINTS:
        break;
    }
    return td_fail(err, survey->problem,
                   "%s: %s; nothing was changed, and --fresh would set this run aside", run->dir,
                   survey->error.message);
}

static enum td_status require_data_apart(const struct job *job, struct td_error *err)
{
    const struct data_options *data = &job->pipeline.data;
    for (int i = 0; i < 2 * SPLIT_COUNT; i++) {
        const char *source = i < SPLIT_COUNT ? data->sources[i] : data->targets[i - SPLIT_COUNT];
        if (source && previous_would_move(job->run_dir, source))
            return td_fail(err, TD_BAD_JOB,
                           "%s is in a folder that the run writes to, and that --fresh would move "
                           "away: give the job a [run] dir of its own instead of %s",
                           source, job->run_dir);
    }
    return TD_OK;
}

enum td_status run_start(struct run *run, struct td_error *err)
{
    TD_TRY(require_data_apart(run->request->job, err));
    struct start_survey survey;
    enum td_status st = start_survey(run, &survey, err);
    if (st == TD_OK)
        st = act(run, &survey, err);
    saved_run_close(&survey.saved);
    return st;
}
