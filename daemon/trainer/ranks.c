/* Keeps the processes of one job in step. They compute the same from the same state, so all that
 * must travel is the leader's decisions, and failures. */
#include <string.h>

#include "base/scoped.h"
#include "daemon/trainer/run.h"

/* Copies the leader's bytes. `status` is how filling them went. */
static enum td_status share(struct run *run, enum td_status status, struct buffer *bytes,
                            struct td_error *err)
{
    struct collective *ranks = run->ranks;
    size_t size = bytes->size;
    ranks->broadcast(ranks, 0, &size, sizeof size, false);
    if (!run->leader) {
        buffer_clear(bytes);
        buffer_extend(bytes, size);
    }
    TD_TRY(collective_agree(run->ranks, status == TD_OK ? buffer_status(bytes, err) : status, err));
    ranks->broadcast(ranks, 0, bytes->data, size, false);
    return TD_OK;
}

static enum td_status follow_job(struct run *run, const char *text, struct td_error *err)
{
    struct job *job = NULL;
    TD_TRY(job_parse("rank 0's job", text, &job, err));
    in_force_free(&run->in_force);
    enum td_status st = in_force_create(job, NULL, &run->in_force, err);
    job_destroy(job);
    TD_TRY(st);
    struct differences changes = differences_between(run->in_force.job, run->request->job);
    const struct pipeline_options *own = &run->request->job->pipeline;
    const struct pipeline_options *leaders = &run->in_force.job->pipeline;
    if (changes.worst == KEY_FRESH || leaders->num_epochs != own->num_epochs ||
        leaders->data.on_error != own->data.on_error)
        return td_fail(err, TD_BAD_JOB, "its job file is not rank 0's: %s",
                       changes.worst_change.message);
    return TD_OK;
}

static enum td_status check_data(const struct dataset *data, struct fingerprints leaders,
                                 struct td_error *err)
{
    if (fingerprints_equal(dataset_fingerprints(data), leaders))
        return TD_OK;
    return td_fail(err, TD_BAD_DATA, "it sees different data from rank 0 in %s or the test data",
                   data->splits[SPLIT_TRAIN].name);
}

static enum td_status follow_start(struct run *run, const struct run_description *leader,
                                   struct td_error *err)
{
    TD_TRY(follow_job(run, buffer_text(&leader->job), err));
    TD_TRY(run_description_decode(leader, &run->state, &run->derived, err));
    TD_TRY(run_open_data(run, &run->derived.classes, &run->data, err));
    TD_TRY(check_data(run->data, run->state.data, err));
    TD_TRY(run_build_model(run, err));
    const char *kernels = engine_kernels_name(run->engine);
    if (strcmp(kernels, run->state.kernels) != 0)
        return td_fail(err, TD_BAD_JOB,
                       "it would use the %s kernels and rank 0 %s: set run.kernels to a set that "
                       "every machine has",
                       kernels, run->state.kernels);
    if (strcmp(run_precision(run), run->state.precision) != 0)
        return td_fail(err, TD_BAD_JOB,
                       "it would train in %s and rank 0 in %s: set train.precision to float32, "
                       "which every machine has",
                       run_precision(run), run->state.precision);
    return run_start_pipeline(run, err);
}

void trainer_dismiss(struct collective *ranks)
{
    bool started = false;
    if (ranks)
        ranks->broadcast(ranks, 0, &started, sizeof started, true);
}

void ranks_share_variables(struct run *run, struct model *model)
{
    struct collective *ranks = run->ranks;
    int count;
    const struct variable *variables = model_variables(model, &count);
    for (int i = 0; ranks && i < count; i++)
        ranks->broadcast(ranks, 0, variables[i].values, variables[i].count * sizeof(float), false);
}

enum td_status ranks_join(struct run *run, enum td_status status, struct td_error *err)
{
    struct collective *ranks = run->ranks;
    if (!ranks)
        return status;
    bool started = true;
    ranks->broadcast(ranks, 0, &started, sizeof started, true); /* an import may take long */
    if (!started)
        return TD_CANCELLED;
    TD_TRY(collective_agree(run->ranks, status, err));

    ranks->broadcast(ranks, 0, &run->no_steps_left, sizeof run->no_steps_left, false);
    SCOPED(run_description_free) struct run_description leader = {0};
    enum td_status st = TD_OK;
    if (run->leader)
        st = run_description_encode(&leader, run->in_force.job, &run->state, &run->derived, err);
    st = share(run, st, &leader.job, err);
    st = share(run, st, &leader.state, err);
    st = share(run, st, &run->position, err);
    if (st == TD_OK && !run->leader)
        st = follow_start(run, &leader, err);
    TD_TRY(collective_agree(run->ranks, st, err));
    ranks_share_variables(run, run->model);
    return TD_OK;
}

static enum td_status share_job(struct run *run, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer text = {0};
    if (run->leader)
        job_format(run->in_force.job, &text);
    enum td_status st = share(run, TD_OK, &text, err);
    if (st == TD_OK && !run->leader)
        st = follow_job(run, buffer_text(&text), err);
    return collective_agree(run->ranks, st, err);
}

static enum td_status share_data(struct run *run, struct td_error *err)
{
    struct fingerprints leaders = run->state.data;
    run->ranks->broadcast(run->ranks, 0, &leaders, sizeof leaders, false);
    if (run->leader)
        return collective_agree(run->ranks, TD_OK, err);
    struct dataset *data = NULL;
    enum td_status st = run_open_data(run, &run->derived.classes, &data, err);
    if (st == TD_OK)
        st = check_data(data, leaders, err);
    if (st == TD_OK)
        st = run_adopt_data(run, data, err);
    if (st != TD_OK)
        dataset_close(data);
    return collective_agree(run->ranks, st, err);
}

void ranks_gather(struct run *run)
{
    struct directive directive = {TD_OK, .gathers = true};
    if (run->ranks)
        run->ranks->broadcast(run->ranks, 0, &directive, sizeof directive, run->paused);
    network_gather_state(run->network);
}

enum td_status ranks_direct(struct run *run, struct directive *directive, bool idle,
                            struct td_error *err)
{
    if (!run->ranks)
        return directive->status;
    run->ranks->broadcast(run->ranks, 0, directive, sizeof *directive, idle);
    while (directive->gathers) {
        network_gather_state(run->network);
        run->ranks->broadcast(run->ranks, 0, directive, sizeof *directive, idle);
    }
    if (directive->status != TD_OK)
        return collective_agree(run->ranks, run->leader ? directive->status : TD_OK, err);
    if (directive->job_changed)
        TD_TRY(share_job(run, err));
    return directive->data_changed ? share_data(run, err) : TD_OK;
}
