/* What a finished run ends with: the choice of the model in use, its test, and warnings about it.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/trainer/run.h"
#include "model/checkpoint/store.h"
#include "session/shortfall.h"

/* Of the training data, to compare with. It costs about as much as one more evaluation. */
enum { LEAST_SAMPLE = 200, MOST_SAMPLE = 1000 };

struct conclusion {
    struct model *best; /* NULL if the last weights are used */
    int64_t step;       /* of the model in use */
    enum split split;
    struct evaluation held_out; /* on `split`; of no examples until it is known */
    struct class_tally *tallies;
};

static enum td_status read_best(struct run *run, struct model *model, struct td_error *err)
{
    char folder[PATH_MAX], prefix[PATH_MAX];
    (void)saver_wait(run->saver, err); /* a checkpoint that was lost cannot be opened below */
    TD_TRY(path_format(folder, err, "%s/" CHECKPOINTS_FOLDER, run->dir));
    TD_TRY(store_prefix(folder, run->state.best.step, prefix, err));
    SCOPED(saved_run_close) struct saved_run saved;
    TD_TRY(saved_run_open(prefix, &saved, err));
    return saved_run_restore(&saved, model, err);
}

/* The best weights get a model of their own, since the last are still to be saved. */
static enum td_status choose_model(struct run *run, struct conclusion *end, struct td_error *err)
{
    struct run_state *state = &run->state;
    if (!run->in_force.job->use_best || state->best.step < 0 || state->best.step == state->step)
        return TD_OK;
    evaluator_destroy(run->evaluator);
    run->evaluator = NULL;
    struct model_request request =
        model_request_for(&run->data_options, &run->model_options, false);
    TD_TRY(collective_agree(run->ranks, model_create(&request, &end->best, err), err));
    enum td_status st =
        collective_agree(run->ranks, run->leader ? read_best(run, end->best, err) : TD_OK, err);
    if (st == TD_BAD_DATA) {
        log_warning("the best checkpoint cannot be read, so the last is used: %s", err->message);
        state->best = (struct best){state->step, NAN};
        model_destroy(end->best);
        end->best = NULL;
        return TD_OK;
    }
    TD_TRY(st);
    ranks_share_variables(run, end->best);
    end->step = state->best.step;
    end->held_out.examples = 0;
    log_info("The model in use is that of step %" PRId64 ", the best on validation data.",
             end->step);
    return TD_OK;
}

static enum td_status measure_held_out(struct run *run, struct conclusion *end,
                                       struct td_error *err)
{
    struct run_state *state = &run->state;
    bool test = end->split == SPLIT_TEST;
    int64_t told = json_integer_value(json_object_get(state->evaluation, "step"));
    bool untold = test ? state->tested_step != state->step : told != end->step;
    if (!run_has_split(run, end->split) || (!untold && end->held_out.examples > 0))
        return TD_OK;
    TD_TRY(run_measure(run, end->best, end->split, test ? 0 : run->in_force.job->evaluate_examples,
                       &end->held_out, err));
    if (!untold)
        return TD_OK;
    TD_TRY(run_report(run, end->split, end->step, &end->held_out, err));
    if (test) {
        summaries_evaluation(run->summaries, SPLIT_TEST, &end->held_out);
        state->tested_step = state->step;
    }
    return TD_OK;
}

/* How many training examples are worth measuring: a tenth of those trained on at most. */
static int64_t sample_size(const struct run *run, const struct evaluation *held_out)
{
    const struct pipeline_options *data = &run->data_options;
    bool worthwhile = held_out->examples > 0
                          ? run->state.passes >= 2 && shortfall_has_room(held_out)
                          : target_is_label(data);
    int64_t least = shape_is_spatial(data->target.shape) ? 0 : LEAST_SAMPLE;
    int64_t size = MIN(MAX(held_out->examples, least), MOST_SAMPLE);
    return worthwhile ? MIN(size, run->state.step * data->batch_size / 10) : 0;
}

static enum td_status add_warning(struct run *run, const char *name, const struct td_error *words,
                                  struct td_error *err)
{
    json_t *others = run->state.warnings ? run->state.warnings : json_object();
    run->state.warnings = json_with(others, name, json_text(words->message));
    return collective_agree(run->ranks, run->state.warnings ? TD_OK : td_no_memory(err), err);
}

static enum td_status look_for_shortfalls(struct run *run, struct conclusion *end,
                                          struct td_error *err)
{
    struct evaluation *held_out = &end->held_out, training = {0};
    int64_t sample = sample_size(run, held_out);
    if (sample > 0) {
        size_t size = (size_t)held_out->classes * sizeof *end->tallies;
        end->tallies = malloc(size + 1); /* the evaluator's are about to be overwritten */
        TD_TRY(collective_agree(run->ranks, end->tallies ? TD_OK : td_no_memory(err), err));
        if (end->tallies && size > 0)
            held_out->tallies = memcpy(end->tallies, held_out->tallies, size);
        enum td_status st = run_measure(run, end->best, SPLIT_TRAIN, sample, &training, err);
        if (st != TD_OK && st != TD_BAD_DATA && st != TD_BAD_JOB) /* which training never met */
            return st;
    }
    struct td_error words;
    bool any = held_out->examples > 0;
    if (shortfall_of_learning(run->in_force.job, &run->derived.classes, any ? held_out : &training,
                              any ? split_name(end->split) : "training", &words))
        TD_TRY(add_warning(run, "baseline", &words, err));
    if (any && training.examples > 0 &&
        shortfall_of_generalizing(run->in_force.job, &training, held_out, &words))
        TD_TRY(add_warning(run, "overfitting", &words, err));
    return TD_OK;
}

static enum td_status judge(struct run *run, const struct conclusion *end, struct td_error *err)
{
    struct td_error words = {""};
    enum td_status st =
        run->leader ? run_judge(run, end->best ? end->best : run->model, &words, err) : TD_OK;
    TD_TRY(collective_agree(run->ranks, st, err));
    if (run->ranks)
        run->ranks->broadcast(run->ranks, 0, &words, sizeof words, false);
    return words.message[0] ? add_warning(run, "promotion", &words, err) : TD_OK;
}

static enum td_status conclude(struct run *run, struct conclusion *end, bool scheduled,
                               struct td_error *err)
{
    if (run->state.evaluated_step != run->state.step)
        TD_TRY(run_evaluate_last(run, scheduled, &end->held_out, err));
    if (end->split == SPLIT_TEST && run_has_split(run, SPLIT_VALIDATION))
        end->held_out.examples = 0;
    TD_TRY(choose_model(run, end, err));
    TD_TRY(measure_held_out(run, end, err));
    if (run->state.step > 0)
        TD_TRY(look_for_shortfalls(run, end, err));
    TD_TRY(judge(run, end, err));
    const char *name;
    json_t *warning;
    json_object_foreach(run->state.warnings, name, warning)
        log_warning("%s", json_string_value(warning));
    mailbox_show_results(run->mailbox, &run->state);
    return TD_OK;
}

enum td_status run_conclude(struct run *run, bool scheduled, struct td_error *err)
{
    struct conclusion end = {
        .step = run->state.step,
        .split = run_has_split(run, SPLIT_TEST) ? SPLIT_TEST : SPLIT_VALIDATION,
    };
    enum td_status st = conclude(run, &end, scheduled, err);
    evaluator_destroy(run->evaluator);
    run->evaluator = NULL;
    model_destroy(end.best);
    free(end.tallies);
    return st;
}
