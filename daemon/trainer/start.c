/* Decides what starting a job means this time: resume, start afresh, refuse, or nothing at all.
 * Nothing in the run directory is moved until the job has been found able to run. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "daemon/trainer/mend.h"
#include "daemon/trainer/previous.h"
#include "daemon/trainer/run.h"
#include "daemon/trainer/warm.h"
#include "session/init_from.h"

#define ANOTHER_RUN "start anew with --fresh, or with --warm to keep the layers that still fit"

static void show_kernels(struct run *run, const char *name)
{
    struct live_status *live = mailbox_lock(run->mailbox);
    snprintf(live->kernels, sizeof live->kernels, "%s", name);
    mailbox_unlock(run->mailbox);
}

/* So that `status` tells of the run even if this start goes no further. */
static void show_saved(struct run *run, const struct saved_run *saved)
{
    const struct run_state *state = &saved->state;
    run->figures.step = state->step;
    run->figures.total_steps = state->finished ? state->step : -1;
    run->figures.epoch = state->epoch;
    run->figures.loss = state->loss;
    run->figures.best_step = state->best.step;
    run->figures.skipped_records = state->skipped_records;
    mailbox_show_figures(run->mailbox, &run->figures);
    mailbox_show_evaluation(run->mailbox, state->evaluation);
    show_kernels(run, state->kernels);
    struct live_status *live = mailbox_lock(run->mailbox);
    snprintf(live->last_checkpoint, sizeof live->last_checkpoint, "%s",
             saved->bundle ? bundle_prefix(saved->bundle) : "");
    mailbox_unlock(run->mailbox);
}

/* The last part of every start, once the variables are in place. */
static enum td_status launch(struct run *run, struct td_error *err)
{
    const struct job *job = run->in_force.job;
    struct run_state *state = &run->state;
    const char *kernels = engine_kernels_name(run->engine);
    if (state->kernels[0] && strcmp(state->kernels, kernels) != 0)
        log_info("The kernels changed from %s to %s, so results differ by rounding", state->kernels,
                 kernels);
    snprintf(state->kernels, sizeof state->kernels, "%s", kernels);
    show_kernels(run, kernels);
    run_note_data(run);
    state->finished = state->input_ended = false;

    TD_TRY(run_start_pipeline(run, err));
    char records[PATH_MAX];
    TD_TRY(path_format(records, err, "%s/" RECORDS_FOLDER, job->run_dir));
    dataset_remove_stale(records);
    TD_TRY(summaries_create(run, &run->summaries, err));
    return saver_create(job->run_dir, job->keep, run->model, state->best, run->mailbox, &run->saver,
                        err);
}

/* A run that ended before its first checkpoint has left only events. The same job writes them over
 * again; another job must not, since TensorBoard would keep the old settings. */
static enum td_status clear_unsaved_run(const struct job *job, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" STARTED_JOB_FILE, job->run_dir));
    struct buffer text = {0};
    struct job *before = NULL;
    bool differs = false;
    if (read_file(path, SIZE_MAX / 8, &text, err) == TD_OK &&
        job_parse(path, buffer_text(&text), &before, err) == TD_OK) {
        struct differences changes = differences_between(before, job);
        differs = changes.worst == KEY_FRESH || changes.learning_rate || changes.training_source;
    }
    job_destroy(before);
    buffer_free(&text);
    return differs ? previous_add(job->run_dir, err) : TD_OK;
}

static enum td_status start_afresh(struct run *run, enum start_mode mode, struct td_error *err)
{
    const struct job *job = run->request->job;
    show_saved(run, &(struct saved_run){.state = run->state});
    TD_TRY(in_force_create(job, NULL, &run->in_force, err));
    if (!run->data)
        TD_TRY(run_open_data(run, NULL, &run->data, err));
    TD_TRY(derived_from_data(job, run->data, &run->mailbox->progress, &run->derived, err));
    TD_TRY(run_build_model(run, err));

    bool replacing = mode != START_MODE_RESUME;
    bool warm = replacing ? mode == START_MODE_WARM : warm_is_pending(job->run_dir);
    if (replacing)
        mend_list(job->run_dir);
    model_initialize(run->model);
    if (job->model.init_from)
        TD_TRY(init_from_checkpoint(run->model, job->model.init_from, err));
    if (warm)
        TD_TRY(warm_variables(run, err));
    model_reset_averages(run->model);

    if (replacing) {
        TD_TRY(run_try_data(run, err));
        TD_TRY(warm_set_pending(job->run_dir, warm, err));
    }
    TD_TRY(replacing ? previous_add(job->run_dir, err) : clear_unsaved_run(job, err));
    TD_TRY(launch(run, err));
    TD_TRY(label_check_start(&run->label_check, &run->data_options, run->data, err));
    return warm ? warm_save(run, err) : TD_OK;
}

/* After the last daemon, once `saved` is known to be the run that goes on or stays finished. */
static enum td_status clear_up(const struct job *job, const struct saved_run *saved,
                               struct td_error *err)
{
    TD_TRY(mend_checkpoints(job, saved, err));
    return warm_set_pending(job->run_dir, false, err);
}

static enum td_status nothing_to_do(const struct run *run)
{
    const char *limit = run_limit_reached(run);
    bool cosine = run->derived.decay_steps > 0;
    log_info("The job has already finished, at step %" PRId64
             ", by %s; %s, or start anew with --fresh",
             run->state.step, limit ? limit : "pipeline.num_epochs",
             cosine ? "train it further with --warm" : "raise that to continue it");
    return TD_END;
}

/* `before` is the job that was in force when `saved` was written. */
static enum td_status resume(struct run *run, struct saved_run *saved, const struct job *before,
                             struct td_error *err)
{
    const struct job *job = run->in_force.job;
    struct differences changes = differences_between(before, job);
    if (changes.worst == KEY_FRESH)
        return td_fail(err, TD_BAD_JOB, "%s%s, which a run cannot resume from: " ANOTHER_RUN,
                       changes.worst_change.message,
                       changes.count > 1 ? " (and more changed)" : "");
    differences_log(before, job);
    const char *key;
    json_t *value;
    json_object_foreach(run->in_force.overrides, key, value)
        log_info("%s stays %s, from `trainctl set`", key,
                 *json_string_value(value) ? json_string_value(value) : "unset");

    TD_TRY(run_description_decode(&saved->description, &run->state, &run->derived, err));
    run->rate_changed = changes.learning_rate;
    int64_t epochs = job->pipeline.num_epochs;
    bool drained = run->state.input_ended && epochs > 0 && epochs <= before->pipeline.num_epochs;
    bool no_steps_left = run->state.finished && (drained || run_at_limit(run));
    run->no_steps_left = no_steps_left;
    if (changes.measure)
        run_forget_scores(run);
    bool same_task = !changes.measure && !changes.learning_rate;
    if (no_steps_left && same_task && !changes.any_source)
        return nothing_to_do(run);

    TD_TRY(run_open_data(run, &run->derived.classes, &run->data, err));
    struct fingerprints data = dataset_fingerprints(run->data);
    if (no_steps_left && same_task && fingerprints_equal(data, run->state.data))
        return nothing_to_do(run);
    if (no_steps_left && changes.training_source && data.train != run->state.data.train)
        return td_fail(
            err, TD_BAD_JOB,
            "data.train changed, but the job has no steps left: raise its limit, or " ANOTHER_RUN);
    TD_TRY(run_build_model(run, err));
    TD_TRY(saved_run_restore(saved, run->model, err));
    TD_TRY(clear_up(job, saved, err));
    mend_best(job->run_dir, &run->state.best);
    run->position = saved->description.pipeline;
    saved->description.pipeline = (struct buffer){0};
    return launch(run, err);
}

/* With start = auto, a finished run starts afresh if its job or its data has changed. */
static enum td_status start_automatically(struct run *run, const struct saved_run *saved,
                                          struct td_error *err)
{
    const struct job *job = run->request->job;
    differences_log(saved->job, job);
    TD_TRY(run_open_data(run, NULL, &run->data, err));
    bool new_job = differences_between(saved->job, job).beyond_place;
    if (!new_job && fingerprints_equal(dataset_fingerprints(run->data), saved->state.data)) {
        log_info("The job has already finished, and neither it nor its data has changed");
        return TD_END;
    }
    log_info("The %s has changed: starting afresh from step 0", new_job ? "job" : "data");
    return start_afresh(run, START_MODE_FRESH, err);
}

static enum td_status take_up(struct run *run, struct saved_run *saved,
                              const struct in_force *before, struct td_error *err)
{
    const struct job *job = run->request->job;
    struct model_options model = derived_model_options(before->job, &saved->derived);
    run->figures.learning_rate = schedule_rate(&model.schedule, saved->state.step);
    mailbox_show_figures(run->mailbox, &run->figures);
    if (saved->state.finished && job->start == START_AUTO)
        return start_automatically(run, saved, err);
    /* Overrides are fitted only to a job that can resume: to another, they may not even apply. */
    TD_TRY(differences_between(saved->job, job).worst == KEY_FRESH
               ? in_force_create(job, NULL, &run->in_force, err)
               : in_force_revise(before, job, &run->in_force, err));
    return resume(run, saved, before->job, err);
}

static enum td_status start_from_saved(struct run *run, struct saved_run *saved,
                                       struct td_error *err)
{
    const struct job *job = run->request->job;
    log_info("Run directory %s: resuming from step %" PRId64, job->run_dir, saved->state.step);
    job_log_warnings(job);
    saved_run_warn(saved);
    show_saved(run, saved);

    struct in_force before;
    enum td_status st = in_force_create(saved->job, saved->state.overrides, &before, err);
    if (st == TD_OK)
        st = take_up(run, saved, &before, err);
    in_force_free(&before);
    if (st == TD_END)
        TD_TRY(clear_up(job, saved, err));
    return st;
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
    const char *run_dir = run->request->job->run_dir;
    enum start_mode mode = run->request->mode;
    TD_TRY(require_data_apart(run->request->job, err));
    TD_TRY(previous_recover(run_dir, err));

    struct saved_run saved = {0};
    enum td_status st =
        mode == START_MODE_RESUME ? saved_run_open_newest(run_dir, &saved, err) : TD_END;
    if (st == TD_OK) {
        st = start_from_saved(run, &saved, err);
    } else if (st == TD_END) {
        log_info("Run directory %s: starting from step 0", run_dir);
        job_log_warnings(run->request->job);
        st = start_afresh(run, mode, err);
    } else if (st == TD_BAD_DATA) {
        td_error_set(err, "%s: %s; nothing was changed, and --fresh would set this run aside",
                     run_dir, err->message);
    }
    saved_run_close(&saved);
    return st;
}
