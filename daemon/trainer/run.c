#include "daemon/trainer/run.h"

#include "base/log.h"

enum td_status run_mark_position(struct run *run, struct td_error *err)
{
    if (run->position_step == run->state.step)
        return TD_OK;
    buffer_clear(&run->position);
    TD_TRY(pipeline_save(run->pipeline, &run->position, err));
    run->position_step = run->state.step;
    return TD_OK;
}

const char *limit_reached(const struct job *job, const struct run_state *state)
{
    if (job->max_steps >= 0 && state->step >= job->max_steps)
        return "train.max_steps";
    if (job->patience > 0 && state->patience_used >= job->patience)
        return "evaluate.patience";
    return NULL;
}

bool run_at_limit(const struct run *run)
{
    return limit_reached(run->in_force.job, &run->state) != NULL;
}

static void run_release(struct run *run)
{
    label_check_end(&run->label_check, 0);
    saver_destroy(run->saver);
    summaries_destroy(run->summaries);
    run_stop_pipeline(run);
    evaluator_destroy(run->evaluator);
    feature_cache_destroy(run->features);
    network_destroy(run->network);
    model_destroy(run->model);
    engine_destroy(run->engine);
    dataset_close(run->data);
    buffer_free(&run->position);
    derived_free(&run->derived);
    run_state_free(&run->state);
    in_force_free(&run->in_force);
}

enum td_status run_job(const struct trainer_request *request, struct mailbox *mailbox,
                       struct td_error *err)
{
    struct run run = {
        .request = request,
        .mailbox = mailbox,
        .ranks = request->ranks,
        .leader = collective_rank(request->ranks) == 0,
        .dir = request->dir ? request->dir : request->job->run_dir,
        .state = run_state_initial(),
        .figures = figures_unknown(),
    };
    enum td_status st = ranks_join(&run, run.leader ? run_start(&run, err) : TD_OK, err);
    if (st == TD_CANCELLED)
        log_info("Stopped before training began.");
    if (st == TD_OK)
        st = run_steps(&run, err);
    run_release(&run);
    return st == TD_END ? TD_OK : st;
}
