#include "trainctl/discover.h"

#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"
#include "daemon/control/run_lock.h"

/* Distinct run directories, as absolute paths. */
struct candidates {
    struct buffer paths; /* each followed by a NUL */
    int count;
};

static void add_candidate(struct candidates *found, const char *run_dir)
{
    char path[PATH_MAX];
    if (!realpath(run_dir, path))
        return;
    for (size_t at = 0; at < found->paths.size; at += strlen(found->paths.data + at) + 1)
        if (strcmp(found->paths.data + at, path) == 0)
            return;
    buffer_append(&found->paths, path, strlen(path) + 1);
    found->count++;
}

static bool is_running(const char *run_dir)
{
    return run_lock_probe(run_dir) == LOCK_HELD;
}

static bool is_run(const char *run_dir)
{
    return run_lock_probe(run_dir) != LOCK_ABSENT || path_exists_in(run_dir, "checkpoints");
}

static void add_folders(struct candidates *found, const char *pattern, bool (*accept)(const char *))
{
    SCOPED(globfree) glob_t folders = {0};
    glob(pattern, 0, NULL, &folders);
    for (size_t i = 0; i < folders.gl_pathc; i++)
        if (accept(folders.gl_pathv[i]))
            add_candidate(found, folders.gl_pathv[i]);
}

/* `process` is /proc/PID. */
static bool is_daemon(const char *process)
{
    char path[64];
    snprintf(path, sizeof path, "%s/comm", process);
    SCOPED(buffer_free) struct buffer name = {0};
    return read_file(path, NAME_MAX, &name, &(struct td_error){{0}}) == TD_OK &&
           strncmp(name.data, "trainerd", strlen("trainerd")) == 0;
}

static bool works_here(const char *process)
{
    char path[64], theirs[PATH_MAX], ours[PATH_MAX];
    snprintf(path, sizeof path, "%s/cwd", process);
    return realpath(path, theirs) && realpath(".", ours) && strcmp(theirs, ours) == 0;
}

/* A run directory can be anywhere, and the daemon's open lock file says where. */
static void add_run_of(struct candidates *found, const char *process)
{
    char pattern[64], path[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/fd/*", process);
    SCOPED(globfree) glob_t files = {0};
    glob(pattern, GLOB_NOSORT, NULL, &files);
    for (size_t i = 0; i < files.gl_pathc; i++) {
        if (!realpath(files.gl_pathv[i], path) ||
            strcmp(strrchr(path, '/'), "/" RUN_LOCK_NAME) != 0)
            continue;
        const char *run_dir = dirname(path);
        if (is_running(run_dir))
            add_candidate(found, run_dir);
    }
}

static void add_daemons(struct candidates *found, bool only_here)
{
    SCOPED(globfree) glob_t processes = {0};
    glob("/proc/[0-9]*", 0, NULL, &processes);
    for (size_t i = 0; i < processes.gl_pathc; i++) {
        const char *process = processes.gl_pathv[i];
        if (is_daemon(process) && (!only_here || works_here(process)))
            add_run_of(found, process);
    }
}

static enum td_status choose(struct candidates *found, char run_dir[static PATH_MAX],
                             struct td_error *err)
{
    TD_TRY(buffer_status(&found->paths, err));
    if (found->count == 0)
        return td_fail(err, TD_NO_DAEMON,
                       "no job is running, and there is none in ./runs or " TRAINERD_STATE_DIR
                       "; name one with --run DIR or -c JOB");
    if (found->count == 1)
        return path_format(run_dir, err, "%s", found->paths.data);
    for (size_t i = 0; i + 1 < found->paths.size; i++)
        if (found->paths.data[i] == '\0')
            found->paths.data[i] = ' ';
    return td_fail(err, TD_BAD_USAGE, "there are %d jobs; choose one with --run DIR: %s",
                   found->count, found->paths.data);
}

enum td_status discover_run(char run_dir[static PATH_MAX], struct td_error *err)
{
    struct candidates found = {0};
    add_folders(&found, "runs/*", is_running);
    add_folders(&found, TRAINERD_STATE_DIR "/*", is_running);
    add_daemons(&found, true);
    if (found.count == 0)
        add_folders(&found, "runs/*", is_run);
    if (found.count == 0) {
        add_daemons(&found, false);
        if (found.count == 1 && !found.paths.failed)
            log_info("Using the job in %s, which was started from another folder",
                     found.paths.data);
    }
    if (found.count == 0)
        add_folders(&found, TRAINERD_STATE_DIR "/*", is_run);
    enum td_status st = choose(&found, run_dir, err);
    buffer_free(&found.paths);
    return st;
}
