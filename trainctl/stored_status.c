#include "trainctl/stored_status.h"

#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/json.h"
#include "daemon/control/run_lock.h"
#include "daemon/control/status.h"
#include "model/checkpoint/store.h"

static enum td_status update(json_t *status, json_t *members, struct td_error *err)
{
    return json_object_update_new(status, members) == 0 ? TD_OK : td_no_memory(err);
}

/* With `behind`, the status is not the last that its daemon had. */
static enum td_status note_newest_checkpoint(const char *run_dir, bool behind, json_t *status,
                                             struct td_error *err)
{
    char folder[PATH_MAX], prefix[PATH_MAX];
    int64_t *steps;
    int count;
    TD_TRY(path_format(folder, err, "%s/" CHECKPOINTS_FOLDER, run_dir));
    if (store_list(folder, &steps, &count, err) != TD_OK)
        return TD_OK; /* whoever may not list them still gets the rest */
    json_int_t step = count > 0 ? steps[0] : -1;
    free(steps);
    if (step < 0)
        return update(status, json_pack("{s:n}", "last_checkpoint"), err);
    TD_TRY(store_prefix(folder, step, prefix, err));
    TD_TRY(update(status, json_pack("{s:o}", "last_checkpoint", json_text(prefix)), err));
    if (!behind || status_number(status, "step") >= (double)step)
        return TD_OK;
    return update(status, json_pack("{s:I, s:n}", "step", step, "epoch"), err);
}

enum td_status stored_status_read(const char *run_dir, json_t *status, struct td_error *err)
{
    TD_TRY(status_read(run_dir, status, err));
    char here[PATH_MAX], there[PATH_MAX];
    const char *stored = status_text(status, "logdir");
    if (!realpath(run_dir, here))
        return TD_OK;
    bool moved = !stored || !realpath(stored, there) || strcmp(here, there) != 0;
    if (moved)
        TD_TRY(update(
            status, json_pack("{s:o, s:o}", "run_dir", json_text(here), "logdir", json_text(here)),
            err));
    bool behind = status_is(status, "dead") || run_lock_outcome(run_dir) != LOCK_SAYS_NOTHING;
    return moved || behind ? note_newest_checkpoint(moved ? here : stored, behind, status, err)
                           : TD_OK;
}
