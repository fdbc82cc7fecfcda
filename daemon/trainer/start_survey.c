#include "daemon/trainer/start_survey.h"

#include <inttypes.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"
#include "session/previous.h"

/* A run that ended before its first checkpoint has left only events. Another job must not write
 * over them, since TensorBoard would keep the old settings. */
static bool holds_other_events(const char *run_dir, const struct job *job)
{
    char path[PATH_MAX];
    struct td_error unused;
    SCOPED(buffer_free) struct buffer text = {0};
    struct job *before = NULL;
    struct differences changes = {0};
    if (path_format(path, &unused, "%s/" STARTED_JOB_FILE, run_dir) == TD_OK &&
        read_file(path, SIZE_MAX / 8, &text, &unused) == TD_OK &&
        job_parse(path, buffer_text(&text), &before, &unused) == TD_OK)
        changes = differences_between(before, job);
    job_destroy(before);
    return changes.worst == KEY_FRESH || changes.learning_rate || changes.training_source;
}

/* `before` was in force when the run was saved. */
static enum td_status compare_jobs(struct run *run, struct start_survey *survey,
                                   const struct in_force *before, struct td_error *err)
{
    const struct job *job = run->request->job;
    const struct run_state *state = &survey->saved.state;
    struct start_facts *facts = &survey->facts;
    run_show_saved(run, &survey->saved, before->job);
    facts->finished = state->finished;
    facts->rejected = state->finished && state->rejected && job->promote_better && run->in_use[0];
    struct differences edits = differences_between(before->own, job);
    bool resumable = edits.worst != KEY_FRESH;
    /* An unfinished retraining is not refused, as --fresh would take the model in use away. */
    bool dead_end = run->in_use[0] && !resumable && edits.beyond_place;
    facts->retrainable = job->start == START_AUTO && (state->finished || dead_end);

    /* What `trainctl set` changed is fitted only to a job that can resume. */
    bool inherits = !facts->retrainable && resumable;
    TD_TRY(inherits ? in_force_revise(before, job, &run->in_force, err)
                    : in_force_create(job, NULL, &run->in_force, err));
    const struct job *was = inherits ? before->job : before->own, *now = run->in_force.job;
    facts->changes = differences_between(was, now);
    differences_log(was, now);
    int64_t epochs = now->pipeline.num_epochs;
    facts->at_limit = limit_reached(now, state) ||
                      (state->input_ended && epochs > 0 && epochs <= was->pipeline.num_epochs);
    return TD_OK;
}

static enum found find_run(const struct run *run, struct start_survey *survey)
{
    survey->problem = saved_run_open_newest(run->dir, &survey->saved, &survey->error);
    if (survey->problem != TD_OK)
        saved_run_close(&survey->saved);
    if (path_exists_in(run->dir, PREVIOUS_STAGING))
        return FOUND_LEFTOVERS;
    if (survey->problem == TD_END)
        return holds_other_events(run->dir, run->request->job) ? FOUND_LEFTOVERS : FOUND_NOTHING;
    return survey->problem == TD_OK ? FOUND_RUN : FOUND_UNREADABLE;
}

enum td_status start_survey(struct run *run, struct start_survey *out, struct td_error *err)
{
    const struct job *job = run->request->job;
    struct start_facts *facts = &out->facts;
    *out = (struct start_survey){.facts.mode = run->request->mode};
    if (facts->mode == START_MODE_RESUME) /* the others put the new run into use whatever was */
        TD_TRY(run_show_in_use(run, err));
    facts->found = find_run(run, out);
    facts->warm_pending = path_exists_in(run->dir, WARM_START_FILE);
    bool resuming = facts->found == FOUND_RUN && facts->mode == START_MODE_RESUME;
    if (resuming)
        log_info("Run directory %s: resuming from step %" PRId64, run->dir, out->saved.state.step);
    else if (facts->found != FOUND_UNREADABLE || facts->mode == START_MODE_FRESH)
        log_info("Run directory %s: starting from step 0", run->dir);
    job_log_warnings(job);
    saved_run_warn(&out->saved);
    if (!resuming)
        return in_force_create(job, NULL, &run->in_force, err);

    SCOPED(in_force_free) struct in_force before;
    TD_TRY(in_force_create(out->saved.job, out->saved.state.overrides, &before, err));
    return compare_jobs(run, out, &before, err);
}

static bool has_changed(const struct dataset *data, enum split split, uint64_t fingerprint,
                        uint64_t origin)
{
    enum data_change change = source_compare(&data->splits[split], fingerprint, origin);
    if (change == DATA_READ_DIFFERENTLY)
        log_warning("The files of the %s data are the same, but are now read differently",
                    split_name(split));
    return change == DATA_CHANGED;
}

enum td_status start_survey_data(struct run *run, struct start_survey *survey, struct td_error *err)
{
    const struct saved_run *saved = &survey->saved;
    const struct class_names *classes = survey->facts.retrainable ? NULL : &saved->derived.classes;
    TD_TRY(run_open_data(run, classes, &run->data, err));
    struct fingerprints records = saved->state.data, origins = saved->state.origins;
    bool training = has_changed(run->data, SPLIT_TRAIN, records.train, origins.train);
    bool held_out =
        has_changed(run->data, SPLIT_VALIDATION, records.validation, origins.validation);
    held_out |= has_changed(run->data, SPLIT_TEST, records.test, origins.test);
    survey->facts.data = training   ? DATA_NEW_TRAINING
                         : held_out ? DATA_NEW_HELD_OUT
                                    : DATA_AS_BEFORE;
    return TD_OK;
}
