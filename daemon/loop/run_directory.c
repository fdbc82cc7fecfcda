#include "daemon/loop/run_directory.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/system.h"
#include "daemon/control/protocol.h"
#include "daemon/control/run_lock.h"
#include "daemon/control/status.h"

struct run_directory {
    /* fixed after open */
    char path[PATH_MAX], status_path[PATH_MAX];
    int created_levels;
    int lock;
    struct thread writer;

    pthread_mutex_t mu;
    pthread_cond_t changed;
    /* guarded by mu */
    struct buffer pending;
    bool closing;
};

/* make_directories without its syncs, which would delay the first step: the writer does them. */
static enum td_status create_levels(const char *path, int *created, struct td_error *err)
{
    int result = mkdir(path, 0777);
    if (result != 0 && errno == ENOENT) {
        char parent[PATH_MAX];
        TD_TRY(path_format(parent, err, "%s", path));
        TD_TRY(create_levels(dirname(parent), created, err));
        result = mkdir(path, 0777);
    }
    if (result == 0)
        ++*created;
    else if (errno != EEXIST)
        return td_fail_errno(err, TD_IO, "creating %s", path);
    return TD_OK;
}

static enum td_status sync_levels(const struct run_directory *run, struct td_error *err)
{
    char path[PATH_MAX], *level = memcpy(path, run->path, sizeof path);
    for (int i = 0; i < run->created_levels; i++) {
        level = dirname(level);
        TD_TRY(sync_directory(level, err));
    }
    return TD_OK;
}

/* Blocks. Empty once the run is closing and everything is written. */
static struct buffer take_pending(struct run_directory *run)
{
    pthread_mutex_lock(&run->mu);
    while (!run->pending.data && !run->closing)
        pthread_cond_wait(&run->changed, &run->mu);
    struct buffer text = run->pending;
    run->pending = (struct buffer){0};
    pthread_mutex_unlock(&run->mu);
    return text;
}

static void *write_statuses(void *context)
{
    struct run_directory *run = context;
    bool synced = false, failing = false;
    for (struct buffer text; (text = take_pending(run)).data; buffer_free(&text)) {
        struct td_error err;
        enum td_status st = replace_file(run->status_path, text.data, text.size, &err);
        if (st == TD_OK && !synced) {
            st = sync_levels(run, &err);
            synced = st == TD_OK;
        }
        if (st != TD_OK && !failing)
            log_warning("%s", err.message);
        failing = st != TD_OK;
    }
    return NULL;
}

static enum td_status take_directory(struct run_directory *run, const char *path,
                                     struct td_error *err)
{
    TD_TRY(path_format(run->path, err, "%s", path));
    TD_TRY(path_format(run->status_path, err, "%s/" STATUS_FILE_NAME, path));
    enum td_status st = create_levels(path, &run->created_levels, err);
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
    return thread_start(&run->writer, STATUS_THREAD_NAME, write_statuses, run, err);
}

enum td_status run_directory_open(const char *path, struct run_directory **out,
                                  struct td_error *err)
{
    struct run_directory *run = calloc(1, sizeof *run);
    if (!run)
        return td_no_memory(err);
    run->lock = -1;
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
    if (run->lock >= 0)
        close(run->lock);
    pthread_cond_destroy(&run->changed);
    pthread_mutex_destroy(&run->mu);
    free(run);
}
