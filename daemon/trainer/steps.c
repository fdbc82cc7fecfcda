/* The training loop, and how a run ends. "Step N" is the weights after N updates: it is evaluated
 * and saved, and then meets batch N. */
#include <inttypes.h>

#include "base/log.h"
#include "daemon/trainer/run.h"

/* The L2 term costs a pass over the weights, so `status` makes do with a recent one. */
enum { L2_EVERY_STEPS = 100 };

static bool is_due(const struct run *run, enum periodic action)
{
    struct interval interval = run->in_force.job->intervals[action];
    const struct run_state *state = &run->state;
    int64_t count = (int64_t)interval.count;
    if (interval.unit == INTERVAL_NEVER)
        return false;
    if (state->step == 0)
        return action != PERIODIC_CHECKPOINT;
    if (interval.unit == INTERVAL_STEPS)
        return state->step % count == 0;
    if (interval.unit == INTERVAL_EPOCHS)
        return state->passes / count > state->passes_before / count;
    /* However short the run, TensorBoard shows what the trained network makes of a batch. */
    unsigned of_batch = periodic_bit(PERIODIC_SCALARS) | periodic_bit(PERIODIC_ACTIVATIONS) |
                        periodic_bit(PERIODIC_IMAGES) | periodic_bit(PERIODIC_AUDIO);
    bool last_batch = state->step + 1 == run->figures.total_steps;
    return (run->timed_actions | (last_batch ? of_batch : 0)) & periodic_bit(action);
}

static unsigned due_actions(const struct run *run)
{
    unsigned due = 0;
    for (int action = 0; action < PERIODIC_COUNT; action++)
        due |= is_due(run, action) ? periodic_bit(action) : 0;
    if (run->state.evaluated_step == run->state.step)
        due &= ~periodic_bit(PERIODIC_EVALUATE);
    if (run->state.step == run->first_step)
        due &= ~periodic_bit(PERIODIC_CHECKPOINT);
    return due;
}

/* The batch comes before the periodic actions, because only it tells whether this step is the last,
 * whose evaluation differs; and so a job whose data is unusable leaves no run behind. */
static enum td_status take_batch(struct run *run, unsigned due, struct batch *batch,
                                 struct td_error *err)
{
    bool may_save =
        run->ranks || due & (periodic_bit(PERIODIC_EVALUATE) | periodic_bit(PERIODIC_CHECKPOINT));
    unsigned shows_inputs = periodic_bit(PERIODIC_ACTIVATIONS) | periodic_bit(PERIODIC_IMAGES) |
                            periodic_bit(PERIODIC_AUDIO);
    feature_cache_want_inputs(run->features, run->leader && due & shows_inputs);
    enum td_status st = may_save ? run_mark_position(run, err) : TD_OK;
    if (st == TD_OK)
        st = pipeline_next(run->pipeline, batch, err);
    return collective_agree(run->ranks, st, err);
}

/* What looks at the weights as they stand. */
static enum td_status run_due_actions(struct run *run, unsigned due, struct td_error *err)
{
    bool save = due & periodic_bit(PERIODIC_CHECKPOINT),
         evaluate = due & periodic_bit(PERIODIC_EVALUATE);
    if (run->state.step == run->first_step)
        TD_TRY(collective_agree(run->ranks, summaries_open(run->summaries, err), err));
    summaries_before_step(run->summaries, due);
    if (save || evaluate)
        network_gather_state(run->network);
    if (evaluate) {
        TD_TRY(run_evaluate(run, err));
        save |= run->state.best.step == run->state.step;
    }
    if (!save && !evaluate)
        return TD_OK;
    return collective_agree(run->ranks, save ? run_save(run, NULL, err) : TD_OK, err);
}

static void log_progress(int64_t step, double loss, double seconds)
{
    int decimals = loss > 0 && loss < 0.1 ? (int)fmin(2 - floor(log10(loss)), 9) : 2;
    log_info("Step %" PRId64 ": loss = %.*f (%.*f sec)", step, decimals, loss,
             seconds < 0.001 ? 4 : 3, seconds);
}

static void warn_of_ended_cosine(const struct run *run)
{
    const struct schedule_options *schedule = &run->model_options.schedule;
    int64_t step = run->state.step, end = (int64_t)schedule->decay_steps;
    if (schedule->kind == SCHEDULE_COSINE &&
        (step == end || (step > end && step == run->first_step)))
        log_warning("the cosine schedule reached 0 at step %" PRId64
                    ", so further steps learn nothing: start with --warm for a new one",
                    end);
}

static enum td_status train(struct run *run, unsigned due, const struct batch *batch,
                            struct span input, struct td_error *err)
{
    struct run_state *state = &run->state;
    struct step_request request = {
        .batch = batch,
        .step = state->step,
        .learning_rate = run_learning_rate(run),
        .measure_l2 = due & (periodic_bit(PERIODIC_LOG) | periodic_bit(PERIODIC_SCALARS)) ||
                      state->step % L2_EVERY_STEPS == 0 || state->step == run->first_step,
    };
    warn_of_ended_cosine(run);
    summaries_watch_step(run->summaries, due, input, &request);
    double start_seconds = monotonic_seconds();
    struct step_result result = network_train(run->network, &request);
    if (request.measure_l2)
        run->l2_loss = result.l2_loss;
    double loss = result.data_loss + run->l2_loss;
    if (!isfinite(loss)) {
        run->diverged = true;
        return td_fail(err, TD_BAD_DATA,
                       "the model has diverged: the loss is %s at step %" PRId64
                       "; lower train.learning_rate, or look for such values in the data",
                       isnan(loss) ? "NaN" : "infinite", state->step);
    }
    if (due & periodic_bit(PERIODIC_LOG))
        log_progress(state->step, loss,
                     monotonic_seconds() - start_seconds + input.end_seconds - input.start_seconds);

    state->step++;
    run->no_steps_left = false;
    state->loss = loss;
    run_count_examples(run);
    state->passes_before = state->passes;
    state->passes = isnan(state->epoch) ? state->passes : (int64_t)state->epoch;
    run->timed_actions = 0;
    run_show_figures(run);
    summaries_after_step(run->summaries, due, &request, &result);
    return TD_OK;
}

/* TD_END at a limit or at the end of input. */
static enum td_status take_step(struct run *run, struct td_error *err)
{
    if (run_at_limit(run))
        return TD_END;
    unsigned due = due_actions(run);
    struct batch batch;
    struct span input = {.start_seconds = monotonic_seconds()};
    enum td_status st = take_batch(run, due, &batch, err);
    input.end_seconds = monotonic_seconds();
    run->state.input_ended = st == TD_END;
    TD_TRY(st);
    TD_TRY(run_due_actions(run, due, err));
    return run_at_limit(run) ? TD_END : train(run, due, &batch, input, err);
}

static enum td_status finish(struct run *run, struct td_error *err)
{
    struct run_state *state = &run->state;
    network_gather_state(run->network);
    enum td_status st = TD_OK;
    if (run->rate_changed && state->step == run->first_step)
        st = td_fail(err, TD_BAD_JOB,
                     "train.learning_rate changed, but the job has no steps left to apply it to: "
                     "raise its limit, or start anew with --fresh or --warm");
    TD_TRY(collective_agree(run->ranks, st, err));
    if (state->input_ended) { /* which may have passed over bad records at the very end */
        run->position_step = -1;
        run_count_examples(run);
    }
    TD_TRY(collective_agree(run->ranks, summaries_open(run->summaries, err), err));
    summaries_before_end(run->summaries);
    TD_TRY(run_conclude(run, due_actions(run) & periodic_bit(PERIODIC_EVALUATE), err));
    state->finished = true;
    summaries_end(run->summaries);
    return TD_OK;
}

/* TD_OK once the job has finished. */
static enum td_status train_to_the_end(struct run *run, struct td_error *err)
{
    while (!run->state.finished) {
        TD_TRY(run_take_orders(run, err));
        enum td_status st = take_step(run, err);
        if (st == TD_END)
            st = finish(run, err);
        /* An order has cut the step short. If it is a pause, the batch will be needed again. */
        bool marked = run->position_step == run->state.step;
        if (st == TD_CANCELLED)
            st = collective_agree(run->ranks, marked ? run_start_pipeline(run, err) : TD_OK, err);
        if (st != TD_OK && st != TD_CANCELLED)
            return st;
    }
    return TD_OK;
}

static void log_end(const struct run *run)
{
    const struct run_state *state = &run->state;
    const struct job *job = run->in_force.job;
    if (!state->finished) {
        log_info("Stopped at step %" PRId64 ".", state->step);
        return;
    }
    if (job->patience > 0 && state->patience_used >= job->patience)
        log_info("No better result in %" PRId64 " evaluations; the best was at step %" PRId64 ".",
                 state->patience_used, state->best.step);
    double epochs = state->input_ended ? (double)job->pipeline.num_epochs : state->epoch;
    log_info("Done training for %.10g epochs, %" PRId64 " steps.",
             isnan(epochs) ? 0 : round(100 * epochs) / 100, state->step);
}

/* A run that ends saves what it has, unless that is nothing new or no good. */
static enum td_status save_last(struct run *run, enum td_status outcome, struct td_error *err)
{
    bool failed = outcome != TD_OK && outcome != TD_CANCELLED;
    network_gather_state(run->network);
    if (!run->leader || run->diverged || (failed && run->state.step == run->first_step))
        return outcome;
    struct td_error problem;
    enum td_status st = run_save(run, NULL, &problem);
    if (st == TD_OK)
        st = saver_wait(run->saver, &problem);
    if (st == TD_OK)
        return outcome;
    if (!failed)
        return td_fail(err, st, "the final checkpoint is lost: %s", problem.message);
    if (st != TD_BAD_DATA)
        log_warning("the final checkpoint is lost: %s", problem.message);
    return outcome;
}

enum td_status run_steps(struct run *run, struct td_error *err)
{
    run->first_step = run->figures.step = run->state.step;
    json_decref(run->state.warnings); /* they were of the model as it had finished */
    run->state.warnings = NULL;
    mailbox_show_results(run->mailbox, &run->state);
    network_load_variables(run->network);
    run_count_examples(run);
    run_restart_meter(run);
    run_show_figures(run);
    mailbox_show_intervals(run->mailbox, run->in_force.job);
    mailbox_show_phase(run->mailbox, RUN_RUNNING);

    enum td_status st = save_last(run, train_to_the_end(run, err), err);
    if (st == TD_OK && run->leader)
        st = run_promote(run, err);
    st = collective_agree(run->ranks, st, err);
    label_check_end(&run->label_check, st == TD_OK ? 2 : 0);
    run_show_figures(run);
    if (st == TD_OK || st == TD_CANCELLED)
        log_end(run);
    return st;
}
