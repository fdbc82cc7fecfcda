#include "trainctl/predict/arrivals.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <fts.h>
#include <jansson.h>
#include <linux/magic.h>
#include <math.h>
#include <poll.h>
#include <search.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"
#include "base/system.h"
#include "pipeline/import/file_names.h"

/* How long a file must stay as it is, in seconds: */
#define AFTER_CLOSE 0.05   /* once its writer has closed it, and may be about to rename it */
#define AFTER_CHANGE 1.0   /* if no close was seen */
#define UNTIL_DAMAGED 3.0  /* before it is called damaged */
#define UNTIL_WRITTEN 60.0 /* if it was seen to be written, and may or may not be open still */

#define LEAST_SCAN_INTERVAL 2.0
#define SCAN_SHARE 0.02 /* of the time, at most */

enum { BUSY_POLL_MS = 10, IDLE_POLL_MS = 200 };

struct file {
    char *path;
    size_t name_offset;
    ino_t inode;
    off_t size_bytes;
    struct timespec modified;
    double changed_at, due_at; /* monotonic seconds */
    bool being_written, handed_out;
    unsigned scan; /* the last that it was there for */
    TAILQ_ENTRY(file) link;
};

TAILQ_HEAD(file_list, file);

struct arrivals {
    struct arrivals_request request;
    int inotify;
    json_t *folders; /* by watch descriptor: [path, name offset] */
    void *by_path;   /* a tsearch tree of the files, each of which is in one of the lists */
    struct file_list waiting, handed_out;
    unsigned scan;
    double next_scan_at;
    bool warned, out_of_memory;
};

static int compare_paths(const void *a, const void *b)
{
    return strcmp(((const struct file *)a)->path, ((const struct file *)b)->path);
}

static struct file *find_file(const struct arrivals *all, const char *path)
{
    struct file **found =
        (struct file **)tfind(&(struct file){.path = (char *)path}, &all->by_path, compare_paths);
    return found ? *found : NULL;
}

static struct file_list *list_of(struct arrivals *all, const struct file *file)
{
    return file->handed_out ? &all->handed_out : &all->waiting;
}

static void set_handed_out(struct arrivals *all, struct file *file, bool handed_out)
{
    TAILQ_REMOVE(list_of(all, file), file, link);
    file->handed_out = handed_out;
    TAILQ_INSERT_TAIL(list_of(all, file), file, link);
}

static struct file *add_file(struct arrivals *all, const char *path, size_t name_offset)
{
    size_t size = strlen(path) + 1;
    struct file *file = malloc(sizeof *file + size);
    if (file)
        *file = (struct file){memcpy(file + 1, path, size), name_offset, .size_bytes = -1};
    if (!file || !tsearch(file, &all->by_path, compare_paths)) {
        free(file);
        all->out_of_memory = true;
        return NULL;
    }
    TAILQ_INSERT_TAIL(&all->waiting, file, link);
    return file;
}

static void forget_file(struct arrivals *all, struct file *file)
{
    TAILQ_REMOVE(list_of(all, file), file, link);
    tdelete(file, &all->by_path, compare_paths);
    free(file);
}

/* Whether it had changed, in which case it waits again. */
static bool update_file(struct arrivals *all, struct file *file, const struct stat *info)
{
    file->scan = all->scan;
    if (file->inode == info->st_ino && file->size_bytes == info->st_size &&
        file->modified.tv_sec == info->st_mtim.tv_sec &&
        file->modified.tv_nsec == info->st_mtim.tv_nsec)
        return false;
    file->inode = info->st_ino;
    file->size_bytes = info->st_size;
    file->modified = info->st_mtim;
    file->changed_at = monotonic_seconds();
    file->due_at = file->changed_at + AFTER_CHANGE;
    if (file->handed_out)
        set_handed_out(all, file, false);
    return true;
}

static bool name_is_data(const struct arrivals *all, const char *name)
{
    static const char *const unfinished[] = {"*.part", "*.partial", "*.filepart", "*.crdownload"};
    for (size_t i = 0; i < sizeof unfinished / sizeof *unfinished; i++)
        if (fnmatch(unfinished[i], name, FNM_CASEFOLD) == 0)
            return false;
    return !name_is_junk(name) &&
           (name_is_table(name) ? all->request.tables : !name_is_side_file(name));
}

/* NULL if it is no file of data. */
static struct file *notice_file(struct arrivals *all, const char *path, size_t name_offset,
                                const struct stat *info)
{
    if (!S_ISREG(info->st_mode) || !name_is_data(all, basename(path)))
        return NULL;
    struct file *file = find_file(all, path);
    if (!file)
        file = add_file(all, path, name_offset);
    if (file)
        update_file(all, file, info);
    return file;
}

/* Only once, since each scan would meet the trouble again. */
static void warn_once(struct arrivals *all, const char *path, const char *trouble, int cause)
{
    if (all->warned || cause == ENOENT)
        return;
    all->warned = true;
    log_warning("%s: %s: %s", path, trouble, strerror(cause));
}

static void watch_folder(struct arrivals *all, const char *path, size_t name_offset)
{
    int watch = inotify_add_watch(all->inotify, path,
                                  IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_MOVE | IN_DELETE |
                                      IN_MOVE_SELF | IN_ONLYDIR | IN_EXCL_UNLINK);
    if (watch < 0) {
        warn_once(all, path, "new files will be noticed late, as inotify refuses it", errno);
        return;
    }
    char key[16];
    snprintf(key, sizeof key, "%d", watch);
    json_t *folder = json_pack("[oI]", json_string_nocheck(path), (json_int_t)name_offset);
    all->out_of_memory |= json_object_set_new(all->folders, key, folder) != 0;
}

static bool is_left_out(const struct arrivals *all, const FTSENT *folder, size_t name_offset)
{
    struct stat out;
    if (folder->fts_pathlen <= name_offset)
        return false;
    return name_is_junk(basename(folder->fts_path)) ||
           path_exists_in(folder->fts_path, "records/lock") ||
           (all->request.left_out && stat(all->request.left_out, &out) == 0 &&
            out.st_dev == folder->fts_statp->st_dev && out.st_ino == folder->fts_statp->st_ino);
}

static int compare_entries(const FTSENT **a, const FTSENT **b)
{
    return strcmp((*a)->fts_name, (*b)->fts_name);
}

/* A folder is watched before it is read, so that no file falls between the two. False if some of it
 * could not be read. */
static bool scan_folder(struct arrivals *all, const char *path, size_t name_offset)
{
    FTS *tree =
        fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, compare_entries);
    if (!tree)
        return false;
    bool whole = true;
    for (FTSENT *entry; (entry = fts_read(tree));) {
        if (entry->fts_info == FTS_D && is_left_out(all, entry, name_offset)) {
            fts_set(tree, entry, FTS_SKIP);
        } else if (entry->fts_info == FTS_D) {
            watch_folder(all, entry->fts_path, name_offset);
        } else if (entry->fts_info == FTS_F) {
            notice_file(all, entry->fts_path, name_offset, entry->fts_statp);
        } else if (entry->fts_info == FTS_DNR || entry->fts_info == FTS_NS ||
                   entry->fts_info == FTS_ERR) {
            warn_once(all, entry->fts_path, "cannot be read", entry->fts_errno);
            whole &= entry->fts_errno == ENOENT || entry->fts_errno == EACCES;
        }
    }
    fts_close(tree);
    return whole;
}

/* Files that have gone are forgotten, but not while a share is out of reach. */
static void scan_all(struct arrivals *all)
{
    double start = monotonic_seconds();
    bool whole = true;
    all->scan++;
    for (int i = 0; i < all->request.folder_count; i++) {
        const char *path = all->request.folders[i];
        whole &= scan_folder(all, path, strlen(path) + (path[strlen(path) - 1] != '/'));
    }
    for (struct file *file = TAILQ_FIRST(&all->handed_out), *next; whole && file; file = next) {
        next = TAILQ_NEXT(file, link);
        if (file->scan != all->scan)
            forget_file(all, file);
    }
    all->next_scan_at =
        start + fmax(LEAST_SCAN_INTERVAL, (monotonic_seconds() - start) / SCAN_SHARE);
}

static void take_file_event(struct arrivals *all, uint32_t mask, const char *path,
                            size_t name_offset)
{
    struct stat info;
    if (mask & (IN_DELETE | IN_MOVED_FROM)) {
        struct file *gone = find_file(all, path);
        if (gone)
            forget_file(all, gone);
        return;
    }
    if (stat(path, &info) != 0)
        return;
    if (S_ISDIR(info.st_mode) && mask & (IN_CREATE | IN_MOVED_TO))
        scan_folder(all, path, name_offset);
    struct file *file = notice_file(all, path, name_offset, &info);
    if (!file)
        return;
    file->being_written = mask & IN_MODIFY;
    if (mask & (IN_CLOSE_WRITE | IN_MOVED_TO))
        file->due_at = monotonic_seconds() + (mask & IN_CLOSE_WRITE ? AFTER_CLOSE : 0);
}

static void take_event(struct arrivals *all, const struct inotify_event *event)
{
    char key[16], path[PATH_MAX];
    snprintf(key, sizeof key, "%d", event->wd);
    const json_t *folder = json_object_get(all->folders, key);
    if (event->mask & IN_MOVE_SELF)
        inotify_rm_watch(all->inotify, event->wd);
    if (event->mask & (IN_Q_OVERFLOW | IN_MOVE_SELF))
        all->next_scan_at = 0;
    if (event->mask & (IN_IGNORED | IN_MOVE_SELF)) {
        json_object_del(all->folders, key);
        return;
    }
    if (!folder || event->len == 0)
        return;
    const char *parent = json_string_value(json_array_get(folder, 0));
    const char *slash = parent[strlen(parent) - 1] == '/' ? "" : "/";
    if (snprintf(path, sizeof path, "%s%s%s", parent, slash, event->name) < (int)sizeof path)
        take_file_event(all, event->mask, path,
                        (size_t)json_integer_value(json_array_get(folder, 1)));
}

static void take_events(struct arrivals *all)
{
    _Alignas(struct inotify_event) char events[1 << 16];
    ssize_t size = read(all->inotify, events, sizeof events);
    for (ssize_t at = 0; at < size;) {
        const struct inotify_event *event = (const void *)(events + at);
        take_event(all, event);
        at += (ssize_t)(sizeof *event + event->len);
    }
}

/* The kernel grants a read lease only if nobody has the file open for writing. But only the file's
 * owner may ask, and network shares refuse for reasons of their own. */
static bool has_writer(const struct file *file, double now)
{
    SCOPED(close_descriptor) int fd = open(file->path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    struct statfs system;
    /* A writer that comes during the lease raises a signal. SIGURG is ignored; SIGIO would kill. */
    if (fd >= 0 && fstatfs(fd, &system) == 0 && system.f_type != NFS_SUPER_MAGIC &&
        system.f_type != CIFS_SUPER_MAGIC && system.f_type != SMB2_SUPER_MAGIC &&
        fcntl(fd, F_SETSIG, SIGURG) == 0) {
        if (fcntl(fd, F_SETLEASE, F_RDLCK) == 0)
            return false;
        if (errno == EAGAIN)
            return true;
    }
    return file->being_written && now < file->changed_at + UNTIL_WRITTEN;
}

static bool hand_out(struct arrivals *all, struct arrival *out)
{
    double now = monotonic_seconds();
    for (struct file *file = TAILQ_FIRST(&all->waiting), *next; file; file = next) {
        next = TAILQ_NEXT(file, link);
        struct stat info;
        if (file->due_at > now)
            continue;
        if (has_writer(file, now)) {
            file->due_at = now + AFTER_CHANGE;
        } else if (stat(file->path, &info) != 0) {
            forget_file(all, file);
        } else if (!update_file(all, file, &info)) {
            set_handed_out(all, file, true);
            snprintf(out->path, sizeof out->path, "%s", file->path);
            out->name_offset = file->name_offset;
            out->recent = now < file->changed_at + UNTIL_DAMAGED;
            return true;
        }
    }
    return false;
}

enum td_status arrivals_next(struct arrivals *all, struct arrival *out, struct td_error *err)
{
    take_events(all);
    if (monotonic_seconds() >= all->next_scan_at)
        scan_all(all);
    if (all->out_of_memory)
        return td_no_memory(err);
    if (hand_out(all, out))
        return TD_OK;
    poll(&(struct pollfd){all->inotify, POLLIN, 0}, 1,
         TAILQ_EMPTY(&all->waiting) ? IDLE_POLL_MS : BUSY_POLL_MS);
    return TD_END;
}

void arrivals_put_back(struct arrivals *all, const struct arrival *arrival)
{
    struct file *file = find_file(all, arrival->path);
    if (!file)
        return;
    file->due_at = file->changed_at + UNTIL_DAMAGED;
    set_handed_out(all, file, false);
}

static enum td_status check_folder(const char *path, const char *left_out, struct td_error *err)
{
    char folder[PATH_MAX], out[PATH_MAX];
    SCOPED(close_folder) DIR *listing = opendir(path);
    if (!listing && errno == ENOTDIR)
        return td_fail(err, TD_BAD_USAGE, "--watch takes folders, and %s is none", path);
    if (!listing || !realpath(path, folder))
        return fail_to_read(path, err);
    if (!left_out || !realpath(left_out, out))
        return TD_OK;
    size_t length = strlen(out);
    if (strncmp(folder, out, length) == 0 && (folder[length] == '/' || !folder[length]))
        return td_fail(err, TD_BAD_USAGE,
                       "--out %s is or holds the watched folder %s, so results could be taken for "
                       "new files; choose another",
                       left_out, path);
    return TD_OK;
}

enum td_status arrivals_create(const struct arrivals_request *request, struct arrivals **out,
                               struct td_error *err)
{
    struct arrivals *all = *out = malloc(sizeof *all);
    if (!all)
        return td_no_memory(err);
    *all = (struct arrivals){.request = *request, .folders = json_object()};
    TAILQ_INIT(&all->waiting);
    TAILQ_INIT(&all->handed_out);
    all->inotify = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (all->inotify < 0)
        return td_fail_errno(err, TD_IO, "starting inotify");
    for (int i = 0; i < request->folder_count; i++)
        TD_TRY(check_folder(request->folders[i], request->left_out, err));
    return all->folders ? TD_OK : td_no_memory(err);
}

void arrivals_destroy(struct arrivals *all)
{
    if (!all)
        return;
    tdestroy(all->by_path, free);
    json_decref(all->folders);
    close_descriptor(&all->inotify);
    free(all);
}
