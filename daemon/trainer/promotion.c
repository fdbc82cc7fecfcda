/* Whether the model of a retraining takes the place of the one in use. The leader alone measures
 * both, so that equal models have equal figures. */
#include <inttypes.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "daemon/trainer/run.h"
#include "session/trained.h"

/* A model, and how it takes its examples. */
struct candidate {
    struct model *model;
    struct pipeline_options options;
    const struct class_names *classes;
    struct evaluation result; /* its arrays are gone */
};

static void note_other_examples(void *differ, const struct job_change *change)
{
    *(bool *)differ |= strncmp(change->key, "input.", strlen("input.")) == 0 ||
                       strncmp(change->key, "target.", strlen("target.")) == 0;
}

/* Whether the records that the run has open suit the old model too. */
static bool shares_records(const struct run *run, const struct trained *old)
{
    const struct class_names *classes = &run->derived.classes;
    bool differ = old->classes.count != classes->count;
    for (int i = 0; !differ && i < classes->count; i++)
        differ = strcmp(old->classes.names[i], classes->names[i]) != 0;
    job_compare(old->job, run->in_force.job, note_other_examples, &differ);
    return !differ;
}

static enum td_status measure(struct run *run, struct candidate *candidate, enum split split,
                              bool reopen, struct td_error *err)
{
    char records[PATH_MAX];
    TD_TRY(path_format(records, err, "%s/" RECORDS_FOLDER, run->dir));
    struct dataset_request wanted = {
        .options = &candidate->options,
        .records_dir = records,
        .threads = run->request->job->threads,
        .classes = candidate->classes->count > 0 ? candidate->classes : NULL,
        .progress = &run->mailbox->progress,
        .splits = 1u << split,
    };
    struct evaluator_request model = {
        .model = candidate->model,
        .engine = run->engine,
        .options = &candidate->options,
    };
    struct dataset *data = NULL;
    struct evaluator *evaluator = NULL;
    enum td_status st = reopen ? dataset_open(&wanted, &data, err) : TD_OK;
    if (st == TD_OK)
        st = evaluator_create(&model, &evaluator, err);
    if (st == TD_OK) {
        struct evaluation_request request = {.source = &(data ? data : run->data)->splits[split],
                                             .quiet = true,
                                             .progress = &run->mailbox->progress};
        st = evaluator_run(evaluator, &request, &candidate->result, err);
    }
    evaluator_destroy(evaluator);
    dataset_close(data);
    return st;
}

/* The old model's figure. A loss is brought to the new one's scale, which `auto` may have moved. */
static double old_figure(const struct candidate *old, const struct candidate *new,
                         enum metric metric)
{
    double figure = old->result.figures[metric];
    if (metric != METRIC_LOSS)
        return figure;
    if (model_options(old->model)->loss != model_options(new->model)->loss)
        return NAN;
    bool scaled = old->result.constant_loss > 0 && new->result.constant_loss > 0;
    return scaled ? figure * (new->result.constant_loss / old->result.constant_loss) : figure;
}

/* Sets the state's `rejected`, and puts the figures in `words`. TD_END, with the reason in `err`,
 * if the old model is not for this task. */
static enum td_status compare(struct run *run, struct model *model, const struct trained *trained,
                              struct td_error *words, struct td_error *err)
{
    enum split split = run_has_split(run, SPLIT_VALIDATION) ? SPLIT_VALIDATION : SPLIT_TEST;
    struct candidate new = {
        .model = model, .options = run->data_options, .classes = &run->derived.classes};
    struct candidate old = {
        .model = trained->model, .options = trained->options, .classes = &trained->classes};
    if (old.options.augment.shrink != new.options.augment.shrink)
        return td_fail(err, TD_END, "its `shrink` is %d", old.options.augment.shrink);
    old.options.data = new.options.data;
    old.options.num_threads = new.options.num_threads;
    old.options.augment = new.options.augment; /* of which evaluation adds the noise */
    old.options.seed = new.options.seed;
    /* Files may have come since the run began, so both look again or neither. */
    bool reopen = !shares_records(run, trained);
    TD_TRY(measure(run, &new, split, reopen, err));
    enum td_status st = measure(run, &old, split, reopen, err);
    TD_TRY(st == TD_BAD_DATA || st == TD_BAD_JOB ? TD_END : st);

    enum metric metric = run->in_force.job->metric;
    double was = old_figure(&old, &new, metric), is = new.result.figures[metric];
    if (old.result.examples != new.result.examples)
        return td_fail(err, TD_END, "it takes %" PRId64 " of the %" PRId64 " examples",
                       old.result.examples, new.result.examples);
    if (isnan(was))
        return td_fail(err, TD_END, "it has no such %s", metric_names[metric]);
    run->state.rejected = !(metric == METRIC_LOSS ? is <= was : is >= was);
    td_error_set(words, "%s %.4g against %.4g on %" PRId64 " %s example%s", metric_names[metric],
                 is, was, new.result.examples, split_name(split), plural(new.result.examples));
    return TD_OK;
}

enum td_status run_judge(struct run *run, struct model *model, struct td_error *warning,
                         struct td_error *err)
{
    char folder[PATH_MAX];
    const char *name = run->in_use;
    run->state.rejected = false;
    TD_TRY(run_show_in_use(run, err));
    if (!name[0] || !run->in_force.job->promote_better)
        return TD_OK;
    TD_TRY(path_format(folder, err, "%s/%s", run->dir, name));
    struct trained *old = NULL;
    struct td_error figures;
    enum td_status st = trained_open(&(struct trained_request){.run_dir = folder}, &old, err);
    if (st == TD_OK)
        st = compare(run, model, old, &figures, err);
    else if (st == TD_BAD_DATA || st == TD_BAD_JOB)
        st = TD_END;
    trained_close(old);

    if (st == TD_END)
        td_error_set(warning,
                     "the new model goes into use, as that of %s cannot be compared with it: %s",
                     name, err->message);
    else if (st == TD_OK && run->state.rejected)
        td_error_set(warning, "the new model is worse than that of %s: %s", name, figures.message);
    else if (st == TD_OK)
        log_info("The new model is no worse than that of %s: %s", name, figures.message);
    return st == TD_END ? TD_OK : st;
}

enum td_status run_show_in_use(struct run *run, struct td_error *err)
{
    TD_TRY(in_use_find(run->dir, run->in_use, err));
    memcpy(mailbox_lock(run->mailbox)->in_use, run->in_use, sizeof run->in_use);
    mailbox_unlock(run->mailbox);
    return TD_OK;
}

enum td_status run_promote(struct run *run, struct td_error *err)
{
    if (run->state.rejected) {
        log_info("The model of %s stays in use.", run->in_use);
        return TD_OK;
    }
    TD_TRY(in_use_release(run->dir, err));
    if (run->in_use[0])
        log_info("The new model is now in use.");
    return run_show_in_use(run, err);
}
