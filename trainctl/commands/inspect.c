#include "trainctl/inspect.h"

#include <string.h>

#include "base/files.h"
#include "daemon/control/status.h"
#include "model/checkpoint/locate.h"

/* A shell makes several paths of `model.ckpt-7.*`. */
static enum td_status check_same_checkpoint(const char *const *paths, int count,
                                            struct td_error *err)
{
    char first[PATH_MAX], other[PATH_MAX];
    TD_TRY(checkpoint_locate(paths[0], first, err));
    for (int i = 1; i < count; i++)
        if (checkpoint_locate(paths[i], other, err) != TD_OK || strcmp(first, other) != 0)
            return td_fail(err, TD_BAD_USAGE, "inspect takes one checkpoint, and %s is not of %s",
                           paths[i], first);
    return TD_OK;
}

static enum td_status run(const struct invocation *call, json_t *report, struct td_error *err)
{
    const char *path = call->operands[0];
    if (is_checkpoint(path)) {
        /* A lone path may be a running job's, which only checkpoint_open can follow. */
        if (call->operand_count > 1)
            TD_TRY(check_same_checkpoint(call->operands, call->operand_count, err));
        return inspect_checkpoint(path, !call->json, report, err);
    }
    /* A run's event files are records too, but not the ones that anybody means. */
    if (path_exists_in(path, STATUS_FILE_NAME))
        return td_fail(err, TD_BAD_DATA, "%s has no checkpoint", path);
    return inspect_records(call->operands, call->operand_count, !call->json, report, err);
}

const struct command command_inspect = {
    .name = "inspect",
    .synopsis = "PATH...",
    .summary = "List the features of records, or the variables of a checkpoint.",
    .details = "Records are files, folders or globs, and are described together. A checkpoint is\n"
               "its prefix, one of its files, its folder, a run directory or a SavedModel. All of\n"
               "it is read and verified; damage is named, and the exit status is 65.",
    .group = GROUP_DATA,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .run = run,
};
