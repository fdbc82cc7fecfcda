#include "daemon/loop/run_directory.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/system.h"
#include "base/text.h"
#include "daemon/control/protocol.h"
#include "daemon/control/run_lock.h"
#include "daemon/control/status.h"

struct run_directory {
    /* fixed after open */
    char name[PATH_MAX], lock_name[PATH_MAX], path[32];
    struct run_lock lock;
    struct thread writer;

    pthread_mutex_t mu;
    pthread_cond_t changed;
    /* guarded by mu */
    struct buffer pending;
    int outcome; /* what the lock is to say if that cannot be written */
    bool closing;
};

const char *run_directory_path(const struct run_directory *run)
{
    return run->path[0] ? run->path : run->name;
}

enum td_status run_directory_check(const struct run_directory *run, struct td_error *err)
{
    struct stat held, named;
    bool lost = stat(run->lock_name, &named) != 0
                    ? errno == ENOENT || errno == ENOTDIR
                    : fstat(run->lock.file, &held) == 0 &&
                          (held.st_dev != named.st_dev || held.st_ino != named.st_ino);
    return lost ? td_fail(err, TD_IO, "the run directory %s was deleted or moved while the job ran",
                          run->name)
                : TD_OK;
}

static enum td_status write_status(struct run_directory *run, struct buffer text, int outcome,
                                   struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" STATUS_FILE_NAME, run_directory_path(run)));
    enum td_status st = replace_file(path, text.data, text.size, err);
    if (st != TD_OK && outcome != LOCK_SAYS_NOTHING && ftruncate(run->lock.file, outcome) != 0)
        td_error_prefix(err, "trainctl will take the job for dead");
    return st;
}

static void *write_statuses(void *context)
{
    struct run_directory *run = context;
    for (bool closing = false, failing = false, lost = false; !closing;) {
        pthread_mutex_lock(&run->mu);
        while (!run->pending.data && !run->closing)
            pthread_cond_wait(&run->changed, &run->mu);
        struct buffer text = run->pending;
        int outcome = run->outcome;
        closing = run->closing;
        run->pending = (struct buffer){0};
        pthread_mutex_unlock(&run->mu);

        struct td_error err;
        if (!lost && (lost = run_directory_check(run, &err) != TD_OK))
            kill(getpid(), SIGTERM);
        bool failed = text.data ? write_status(run, text, outcome, &err) != TD_OK : failing;
        if (failed && !failing && !lost)
            log_warning("%s", err.message);
        failing = failed;
        buffer_free(&text);
    }
    return NULL;
}

static enum td_status take_directory(struct run_directory *run, const char *path,
                                     struct td_error *err)
{
    TD_TRY(path_format(run->name, err, "%s", path));
    TD_TRY(path_format(run->lock_name, err, "%s/" RUN_LOCK_NAME, path));
    enum td_status st = make_directories(path, err);
    if (st == TD_OK)
        st = run_lock_acquire(path, &run->lock, err);
    /* No restart cures these. */
    if (st == TD_IO && (errno == EACCES || errno == EROFS || errno == ENOTDIR)) {
        bool sandboxed = errno == EROFS && getenv("STATE_DIRECTORY");
        struct td_error cause = *err;
        return td_fail(err, TD_BAD_JOB,
                       "%s: [run] dir must be a folder that trainerd may write to%s", cause.message,
                       sandboxed ? "; add it to the unit's ReadWritePaths=" : "");
    }
    TD_TRY(st);
    snprintf(run->path, sizeof run->path, "/proc/self/fd/%d/.", run->lock.folder);
    if (path_exists(run->path))
        text_set_alias(run->path, run->name);
    else
        run->path[0] = '\0'; /* without /proc, the name must do */
    return thread_start(&run->writer, STATUS_THREAD_NAME, write_statuses, run, err);
}

enum td_status run_directory_open(const char *path, struct run_directory **out,
                                  struct td_error *err)
{
    struct run_directory *run = calloc(1, sizeof *run);
    if (!run)
        return td_no_memory(err);
    run->lock = (struct run_lock){-1, -1};
    pthread_mutex_init(&run->mu, NULL);
    pthread_cond_init(&run->changed, NULL);
    enum td_status st = take_directory(run, path, err);
    if (st == TD_OK)
        *out = run;
    else
        run_directory_close(run);
    return st;
}

void run_directory_publish(struct run_directory *run, const json_t *status)
{
    struct buffer text = {0};
    json_append_line(status, &text);
    if (!text.failed) {
        pthread_mutex_lock(&run->mu);
        struct buffer dropped = run->pending;
        run->pending = text;
        run->outcome = status_is(status, "stopped") ? LOCK_SAYS_STOPPED
                       : status_is(status, "finished")
                           ? LOCK_SAYS_FINISHED
                           : (int)json_integer_value(json_object_get(status, "exit_status"));
        text = dropped;
        pthread_cond_signal(&run->changed);
        pthread_mutex_unlock(&run->mu);
    }
    buffer_free(&text);
}

void run_directory_close(struct run_directory *run)
{
    if (!run)
        return;
    pthread_mutex_lock(&run->mu);
    run->closing = true;
    pthread_cond_signal(&run->changed);
    pthread_mutex_unlock(&run->mu);
    thread_join(&run->writer);
    if (run->path[0])
        text_set_alias(NULL, NULL);
    if (run->lock.folder >= 0)
        close(run->lock.folder);
    if (run->lock.file >= 0)
        close(run->lock.file);
    pthread_cond_destroy(&run->changed);
    pthread_mutex_destroy(&run->mu);
    free(run);
}
