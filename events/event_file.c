#include "events/event_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/message.h"
#include "base/scoped.h"
#include "base/system.h"
#include "pipeline/record/framing.h"

#define NAME_PREFIX "events.out.tfevents."
#define REPLACING_SUFFIX ".settings"

enum { STALLED_LIMIT_BYTES = 1 << 20, KEPT_BUFFER_BYTES = 2 << 20 };

void event_file_init(struct event_file *file, const char *folder, int64_t first_step)
{
    *file = (struct event_file){.folder = folder, .fd = -1, .next_step = first_step};
}

/* Whatever is added next goes to a new file. Nothing may be pending. */
static void end_file(struct event_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    file->fd = -1;
    file->begun = file->unsynced = file->listed = false;
}

void event_file_close(struct event_file *file)
{
    end_file(file);
    buffer_free(&file->pending);
}

static bool add_record(struct event_file *file, const Events__Event *event)
{
    struct buffer *pending = &file->pending;
    size_t before = pending->size, start = record_begin(pending);
    message_append(pending, &event->base);
    record_end(pending, start);
    if (!pending->failed)
        return true;
    pending->failed = false; /* the records before this one are intact */
    pending->size = before;
    return false;
}

static bool begin_file(struct event_file *file, double wall_time)
{
    Events__Event version = EVENTS__EVENT__INIT;
    version.wall_time = wall_time;
    version.file_version = (char *)"brain.Event:2";

    Events__SessionLog session = EVENTS__SESSION_LOG__INIT;
    session.status = EVENTS__SESSION_LOG__STATUS__START;
    Events__Event start = EVENTS__EVENT__INIT;
    start.wall_time = wall_time;
    start.step = file->next_step;
    start.session_log = &session;

    file->begun = add_record(file, &version) && add_record(file, &start);
    if (!file->begun)
        buffer_clear(&file->pending);
    return file->begun;
}

static bool was_removed(const struct event_file *file)
{
    struct stat info;
    return file->fd >= 0 && fstat(file->fd, &info) == 0 && info.st_nlink == 0;
}

bool event_file_add(struct event_file *file, const Events__Event *event)
{
    if (file->stalled && file->pending.size > STALLED_LIMIT_BYTES)
        return false;
    if (file->pending.size == 0 && was_removed(file))
        end_file(file);
    if (!(file->begun || begin_file(file, event->wall_time)) || !add_record(file, event))
        return false;
    if (event->step >= file->next_step)
        file->next_step = event->step + 1;
    return true;
}

/* The seconds in an event file's name, or -1 for any other name. */
static long long time_in_name(const char *name)
{
    if (strncmp(name, NAME_PREFIX, strlen(NAME_PREFIX)) != 0)
        return -1;
    long long time = strtoll(name + strlen(NAME_PREFIX), NULL, 10);
    return time < 9999999999 ? time : -1;
}

/* Adds up the older files, and chooses the time in the new one's name. TensorBoard reads files in
 * order of name, so it must sort last whatever the clock says. */
static enum td_status survey_folder(struct event_file *file, struct td_error *err)
{
    SCOPED(close_folder) DIR *folder = opendir(file->folder);
    if (!folder)
        return td_fail_errno(err, TD_IO, "listing %s", file->folder);
    file->folder_bytes = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        long long time = time_in_name(entry->d_name);
        struct stat info;
        if (time >= 0 && fstatat(dirfd(folder), entry->d_name, &info, 0) == 0)
            file->folder_bytes += (uint64_t)info.st_size;
        if (time > file->name_time)
            file->name_time = time;
    }
    long long now = (long long)wall_seconds();
    file->name_time = now > file->name_time ? now : file->name_time + 1;
    return TD_OK;
}

static enum td_status create_file(struct event_file *file, struct td_error *err)
{
    TD_TRY(make_directories(file->folder, err));
    TD_TRY(survey_folder(file, err));
    char host[HOST_NAME_MAX + 1] = "", path[PATH_MAX];
    gethostname(host, sizeof host - 1);
    TD_TRY(path_format(path, err, "%s/" NAME_PREFIX "%010lld.%s%s", file->folder, file->name_time,
                       host, file->replaces ? REPLACING_SUFFIX : ""));
    file->fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    return file->fd < 0 ? td_fail_errno(err, TD_IO, "creating %s", path) : TD_OK;
}

enum td_status event_file_write(struct event_file *file, struct td_error *err)
{
    struct buffer *pending = &file->pending;
    if (pending->size == 0)
        return TD_OK;
    file->stalled = true;
    if (file->fd < 0)
        TD_TRY(create_file(file, err));
    while (pending->size > 0) {
        ssize_t written = write(file->fd, pending->data, pending->size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return td_fail_errno(err, TD_IO, "writing events to %s", file->folder);
        file->unsynced = true;
        file->folder_bytes += (uint64_t)written;
        pending->size -= (size_t)written;
        memmove(pending->data, pending->data + written, pending->size + 1);
    }
    file->stalled = false;
    if (pending->capacity > KEPT_BUFFER_BYTES)
        buffer_free(pending);
    return TD_OK;
}

/* Should this fail, TensorBoard shows older settings; nothing is lost. */
static void remove_replaced_files(const struct event_file *file)
{
    SCOPED(close_folder) DIR *folder = opendir(file->folder);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        long long time = time_in_name(entry->d_name);
        if (time >= 0 && time < file->name_time &&
            strcmp(strrchr(entry->d_name, '.'), REPLACING_SUFFIX) == 0)
            unlinkat(dirfd(folder), entry->d_name, 0);
    }
}

enum td_status event_file_sync(struct event_file *file, struct td_error *err)
{
    TD_TRY(event_file_write(file, err));
    if (file->unsynced && fsync(file->fd) != 0) {
        td_error_set_errno(err, "syncing events in %s", file->folder);
        end_file(file); /* it may now have a hole, which would hide all that followed */
        return TD_IO;
    }
    file->unsynced = false;
    if (file->fd >= 0 && !file->listed && !was_removed(file)) {
        TD_TRY(sync_directory(file->folder, err));
        file->listed = true;
        if (file->replaces)
            remove_replaced_files(file);
    }
    return TD_OK;
}
