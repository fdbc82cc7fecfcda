#include "daemon/trainer/mend.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/files.h"
#include "base/log.h"
#include "model/checkpoint/locate.h"
#include "model/checkpoint/store.h"

static enum td_status set_aside_after(const char *folder, int64_t step, struct td_error *err)
{
    int64_t *steps = NULL;
    int count = 0;
    enum td_status st = store_list(folder, &steps, &count, err);
    for (int i = 0; st == TD_OK && i < count && steps[i] > step; i++)
        st = store_set_aside(folder, steps[i], err);
    free(steps);
    return st;
}

/* A full disk must not keep a job from starting. */
static void settle(const char *folder, const struct run_state *state, int keep)
{
    struct td_error err;
    struct store_policy policy = {keep, state->best.step};
    if (store_settle(folder, state->step, policy, &err) != TD_OK)
        log_warning("the list of checkpoints may be out of date: %s", err.message);
}

enum td_status mend_checkpoints(const struct job *job, const struct saved_run *saved,
                                struct td_error *err)
{
    char folder[PATH_MAX];
    TD_TRY(path_format(folder, err, "%s/" CHECKPOINTS_FOLDER, job->run_dir));
    TD_TRY(set_aside_after(folder, saved->state.step, err));
    /* This completes the last save. A lower `keep` waits for the next. */
    settle(folder, &saved->state, job->keep > saved->job->keep ? job->keep : saved->job->keep);
    return TD_OK;
}

void mend_list(const char *run_dir)
{
    char folder[PATH_MAX];
    struct td_error err;
    struct saved_run saved;
    if (saved_run_open_newest(run_dir, &saved, &err) == TD_OK &&
        path_format(folder, &err, "%s/" CHECKPOINTS_FOLDER, run_dir) == TD_OK)
        settle(folder, &saved.state, INT_MAX);
    saved_run_close(&saved);
}

void mend_best(const char *run_dir, struct best *best)
{
    char folder[PATH_MAX], prefix[PATH_MAX];
    struct td_error err;
    if (best->step < 0 || path_format(folder, &err, "%s/" CHECKPOINTS_FOLDER, run_dir) != TD_OK ||
        store_prefix(folder, best->step, prefix, &err) != TD_OK || is_checkpoint(prefix))
        return;
    log_warning("the best checkpoint, of step %" PRId64
                ", is gone: the next evaluation picks another",
                best->step);
    *best = run_state_initial().best;
}
