#include <libgen.h>
#include <stdlib.h>

#include "base/files.h"
#include "daemon/control/run_lock.h"
#include "trainctl/command.h"
#include "trainctl/discover.h"

enum td_status invocation_adopt_service(const struct invocation *call, struct td_error *err)
{
    if (!call->instance)
        return TD_OK;
    char state_dir[PATH_MAX];
    TD_TRY(path_format(state_dir, err, TRAINERD_STATE_DIR "/%s", call->instance));
    if (setenv("STATE_DIRECTORY", state_dir, 1) != 0 ||
        setenv("HF_HUB_CACHE", TRAINERD_MODELS_DIR, 1) != 0)
        return td_no_memory(err);
    return TD_OK;
}

enum td_status invocation_load_job(const struct invocation *call, struct job **out,
                                   struct td_error *err)
{
    if (call->job_path)
        return job_load(call->job_path, call->overrides, call->override_count, out, err);
    if (!call->instance)
        return td_fail(err, TD_BAD_USAGE,
                       "this command needs a job file: give -c JOB or --job NAME");
    /* An instance's job file is read as its service would read it. */
    char path[PATH_MAX];
    TD_TRY(invocation_adopt_service(call, err));
    TD_TRY(path_format(path, err, TRAINERD_JOBS_DIR "/%s.conf", call->instance));
    return job_load(path, NULL, 0, out, err);
}

static enum td_status find_run_of_job(const struct invocation *call, char run_dir[static PATH_MAX],
                                      struct td_error *err)
{
    struct job *job = NULL;
    enum td_status st = invocation_load_job(call, &job, err);
    /* A service stays within reach while its job file is broken or gone. */
    if (st == TD_BAD_JOB && call->instance)
        return path_format(run_dir, err, TRAINERD_STATE_DIR "/%s", call->instance);
    if (st == TD_BAD_JOB)
        return td_fail(err, st, "%s (--run DIR reaches a job without its file)", err->message);
    if (st == TD_OK) {
        st = path_format(run_dir, err, "%s", job->run_dir);
        job_destroy(job);
    }
    return st;
}

/* The socket of a job that has ended is gone, but its folder is still the run directory. */
static enum td_status find_run_of_socket(const char *socket_path, char run_dir[static PATH_MAX],
                                         struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s", socket_path));
    TD_TRY(path_format(run_dir, err, "%s", dirname(path)));
    if (!path_exists(socket_path) && run_lock_probe(run_dir) == LOCK_ABSENT)
        return td_fail(err, TD_NO_DAEMON, "%s: no such socket", socket_path);
    return TD_OK;
}

enum td_status invocation_find_run(const struct invocation *call, char run_dir[static PATH_MAX],
                                   struct td_error *err)
{
    if (call->run_dir)
        return path_format(run_dir, err, "%s", call->run_dir);
    if (call->socket_path)
        return find_run_of_socket(call->socket_path, run_dir, err);
    if (call->job_path || call->instance)
        return find_run_of_job(call, run_dir, err);
    return discover_run(run_dir, err);
}
