/* Evaluates during a run, and keeps the score: the best step, and patience. */
#include <inttypes.h>

#include "base/json.h"
#include "base/log.h"
#include "daemon/trainer/run.h"

bool run_has_split(const struct run *run, enum split split)
{
    return run->data->splits[split].file_count > 0;
}

static enum split watched_split(const struct run *run)
{
    return run_has_split(run, SPLIT_VALIDATION) ? SPLIT_VALIDATION : SPLIT_TEST;
}

static bool go_on(void *context, const char *activity, uint64_t done, uint64_t total)
{
    struct mailbox *mailbox = context;
    return progress_update(&mailbox->progress, activity, done, total) &&
           mailbox->pauses_waiting == 0;
}

enum td_status run_measure(struct run *run, struct model *model, enum split split,
                           int64_t max_examples, struct evaluation *out, struct td_error *err)
{
    if (!run->evaluator) {
        struct evaluator_request request = {model ? model : run->model, run->engine,
                                            &run->data_options, run->ranks, .lender = run->network};
        TD_TRY(collective_agree(run->ranks, evaluator_create(&request, &run->evaluator, err), err));
    }
    bool *named = &run->bad_records_named[split][max_examples > 0];
    struct evaluation_request request = {
        .source = &run->data->splits[split],
        .max_examples = max_examples,
        .quiet = !run->leader || *named || split == SPLIT_TRAIN,
        .feature_bytes = split == watched_split(run) ? run->evaluation_feature_bytes : 0,
        .progress = &(struct progress){go_on, run->mailbox},
    };
    enum td_status st = evaluator_run(run->evaluator, &request, out, err);
    *named |= st == TD_OK;
    mailbox_show_figures(run->mailbox, &run->figures);
    return st;
}

static void log_evaluation(int64_t step, enum split split, const struct evaluation *result,
                           enum metric chosen)
{
    struct td_error quality = {""}, other = {""};
    enum metric main = result->main;
    if (main != METRIC_LOSS)
        td_error_set(&quality, "%s = %.*f%s, ", metric_styles[main].title,
                     metric_styles[main].decimals, result->figures[main], metric_styles[main].unit);
    if (chosen != METRIC_LOSS && chosen != main)
        td_error_set(&other, "; %s = %.*f", metric_names[chosen], metric_styles[chosen].decimals,
                     result->figures[chosen]);
    log_info("%s at step %" PRId64 ": %sloss %.4g on %" PRId64 " example%s%s%s",
             split == SPLIT_TEST ? "Test" : "Validation", step, quality.message,
             result->figures[METRIC_LOSS], result->examples, plural(result->examples),
             psnr_scale_format(result->psnr).text, other.message);
}

enum td_status run_report(struct run *run, enum split split, int64_t step,
                          const struct evaluation *result, struct td_error *err)
{
    struct run_state *state = &run->state;
    json_t *json = evaluation_to_json(result, &run->derived.classes);
    json = json_with(json, "step", json_integer(step));
    json = json_with(json, "split", json_string(split_name(split)));
    TD_TRY(collective_agree(run->ranks, json ? TD_OK : td_no_memory(err), err));
    json_decref(state->evaluation);
    state->evaluation = json;
    mailbox_show_results(run->mailbox, state);
    log_evaluation(step, split, result, run->in_force.job->metric);
    return TD_OK;
}

static bool beats(double score, double record)
{
    return isfinite(score) && (isnan(record) || score > record);
}

/* The best checkpoint stays until an evaluation picks another. */
void run_forget_scores(struct run *run)
{
    struct run_state *state = &run->state;
    state->best.score = state->patience_score = NAN;
    state->evaluated_step = state->tested_step = -1;
    if (!run->no_steps_left)
        state->patience_used = 0;
}

static void keep_score(struct run *run, const struct evaluation *result, bool scheduled)
{
    struct run_state *state = &run->state;
    state->evaluated_step = state->step;
    if (run->no_steps_left)
        return;
    enum metric metric = run->in_force.job->metric;
    double score = metric == METRIC_LOSS ? -result->figures[metric] : result->figures[metric];
    /* Of two equals, the one that has trained longer is the better one to use. */
    if (beats(score, state->best.score) ||
        (run->in_force.job->use_best && score == state->best.score))
        state->best = (struct best){state->step, score};
    if (scheduled && beats(score, state->patience_score)) {
        state->patience_score = score;
        state->patience_used = 0;
    } else if (scheduled) {
        state->patience_used++;
    }
}

/* The evaluation that picks the best checkpoint. */
static enum td_status watch(struct run *run, bool scheduled, bool last, struct evaluation *result,
                            struct td_error *err)
{
    enum split split = watched_split(run);
    if (!run_has_split(run, split))
        return TD_OK;
    int64_t limit = run->in_force.job->evaluate_examples;
    TD_TRY(run_measure(run, NULL, split, limit, result, err));
    keep_score(run, result, scheduled);
    /* A tag has one point a step, and at the last step that belongs to the whole test set. */
    if (split == SPLIT_TEST && limit > 0 && (last || run_at_limit(run)))
        return TD_OK;
    TD_TRY(run_report(run, split, run->state.step, result, err));
    summaries_evaluation(run->summaries, split, result);
    if (split == SPLIT_TEST && limit == 0)
        run->state.tested_step = run->state.step;
    return TD_OK;
}

enum td_status run_evaluate(struct run *run, struct td_error *err)
{
    TD_TRY(watch(run, true, false, &(struct evaluation){0}, err));
    /* An evaluation that outlasts its interval must not be followed at once by another. */
    run->mailbox->due_actions &= ~periodic_bit(PERIODIC_EVALUATE);
    return TD_OK;
}

enum td_status run_evaluate_last(struct run *run, bool scheduled, struct evaluation *out,
                                 struct td_error *err)
{
    return watch(run, scheduled, true, out, err);
}
