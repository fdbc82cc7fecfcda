#include "pipeline/import/store.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scoped.h"

#define LOCK_NAME "lock"
#define PARTIAL ".partial-"
enum { KEY_DIGITS = 16 };

/* Returns the descriptor, or -1 with errno set. Over NFS, an exclusive lock needs a file that is
 * open for writing. */
static int lock_file(const char *dir, const char *name, int flags, int operation)
{
    char path[PATH_MAX + NAME_MAX];
    snprintf(path, sizeof path, "%s/%s", dir, name);
    int fd = open(path, flags | O_CLOEXEC | (operation & LOCK_EX ? O_RDWR : O_RDONLY), 0666);
    if (fd >= 0 && TEMP_FAILURE_RETRY(flock(fd, operation)) != 0) {
        int cause = errno;
        close(fd);
        errno = cause;
        return -1;
    }
    return fd;
}

enum td_status store_enter(const char *records_dir, bool read_only, int *lock, struct td_error *err)
{
    if (!read_only) {
        TD_TRY(make_directories(records_dir, err));
        store_sweep(records_dir, false);
    }
    *lock = lock_file(records_dir, LOCK_NAME, read_only ? 0 : O_CREAT, LOCK_SH);
    return *lock >= 0 ? TD_OK : td_fail_errno(err, TD_IO, "%s/" LOCK_NAME, records_dir);
}

enum td_status store_path(const char *records_dir, enum split split, uint64_t key,
                          char dir[static PATH_MAX], struct td_error *err)
{
    return path_format(dir, err, "%s/%s-%0*" PRIx64, records_dir, split_name(split), KEY_DIGITS,
                       key);
}

enum td_status store_begin(const char *dir, char partial[static PATH_MAX], struct td_error *err)
{
    for (int attempt = 1;; attempt++) {
        TD_TRY(path_format(partial, err, "%s" PARTIAL "%d", dir, attempt));
        if (mkdir(partial, 0777) == 0)
            return TD_OK;
        if (errno != EEXIST)
            return td_fail_errno(err, TD_IO, "creating %s", partial);
    }
}

enum td_status store_commit(const char *partial, const char *dir, struct td_error *err)
{
    enum td_status st = rename_durably(partial, dir, err);
    bool overtaken = st != TD_OK && path_exists(partial) && path_exists(dir);
    return overtaken ? remove_tree(partial, err) : st;
}

enum td_status store_hold(const char *dir, int *lock, struct td_error *err)
{
    *lock = lock_file(dir, MANIFEST_NAME, 0, LOCK_SH);
    return *lock >= 0 ? TD_OK : td_fail_errno(err, TD_IO, "%s/" MANIFEST_NAME, dir);
}

/* What follows SPLIT-KEY; NULL if the name is not one of ours. */
static const char *after_key(const char *name)
{
    for (enum split split = 0; split < SPLIT_COUNT; split++) {
        size_t length = strlen(split_name(split));
        if (strncmp(name, split_name(split), length) == 0 && name[length] == '-' &&
            strspn(name + length + 1, "0123456789abcdef") == KEY_DIGITS)
            return name + length + 1 + KEY_DIGITS;
    }
    return NULL;
}

static bool is_unused(const char *dir)
{
    SCOPED(close_descriptor) int lock = lock_file(dir, MANIFEST_NAME, 0, LOCK_EX | LOCK_NB);
    return lock >= 0 || errno == ENOENT;
}

void store_sweep(const char *records_dir, bool imports)
{
    SCOPED(close_descriptor) int lock = lock_file(records_dir, LOCK_NAME, 0, LOCK_EX | LOCK_NB);
    if (lock < 0)
        return;
    SCOPED(close_folder) DIR *folder = opendir(records_dir);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        const char *rest = after_key(entry->d_name);
        char dir[PATH_MAX];
        struct td_error ignored; /* what stays is only wasted space, and is tried again */
        if (!rest || path_format(dir, &ignored, "%s/%s", records_dir, entry->d_name) != TD_OK)
            continue;
        if (strncmp(rest, PARTIAL, strlen(PARTIAL)) == 0 || (imports && !*rest && is_unused(dir)))
            remove_tree(dir, &ignored);
    }
}
