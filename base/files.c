#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/scoped.h"
#include "base/text.h"

enum td_status path_format(char path[static PATH_MAX], struct td_error *err, const char *format,
                           ...)
{
    va_list args;
    va_start(args, format);
    int length = vsnprintf(path, PATH_MAX, format, args);
    va_end(args);
    if (length >= PATH_MAX)
        return td_fail(err, TD_IO, "%.200s...: the path is too long", path);
    return TD_OK;
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool path_exists_in(const char *folder, const char *name)
{
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%s/%s", folder, name) < PATH_MAX && path_exists(path);
}

enum td_status sync_directory(const char *path, struct td_error *err)
{
    SCOPED(close_descriptor) int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (fd < 0)
        return td_fail_errno(err, TD_IO, "opening %s", path);
    return fsync(fd) == 0 ? TD_OK : td_fail_errno(err, TD_IO, "syncing %s", path);
}

static enum td_status sync_parent(const char *path, struct td_error *err)
{
    char copy[PATH_MAX];
    TD_TRY(path_format(copy, err, "%s", path));
    return sync_directory(dirname(copy), err);
}

enum td_status make_directories(const char *path, struct td_error *err)
{
    char prefix[PATH_MAX];
    TD_TRY(path_format(prefix, err, "%s/", path));
    for (char *slash = strchr(prefix + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        if (mkdir(prefix, 0777) == 0)
            TD_TRY(sync_parent(prefix, err));
        else if (errno != EEXIST)
            return td_fail_errno(err, TD_IO, "creating %s", prefix);
        *slash = '/';
    }
    return TD_OK;
}

static int remove_entry(const char *path, const struct stat *info, int type, struct FTW *walk)
{
    (void)info, (void)type, (void)walk;
    return remove(path);
}

enum td_status remove_tree(const char *path, struct td_error *err)
{
    if (nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS) != 0 && errno != ENOENT)
        return td_fail_errno(err, TD_IO, "removing %s", path);
    return TD_OK;
}

enum td_status rename_durably(const char *from, const char *to, struct td_error *err)
{
    if (rename(from, to) != 0)
        return td_fail_errno(err, TD_IO, "renaming %s to %s", from, to);
    return sync_parent(to, err);
}

/* Names the first folder on the way to `path` that shuts us out, or else `path` itself. */
static void explain_denial(const char *path, struct td_error *err)
{
    char obstacle[PATH_MAX];
    snprintf(obstacle, sizeof obstacle, "%s", path);
    bool on_the_way = false;
    for (char *slash = strchr(obstacle + 1, '/'); slash && !on_the_way;
         slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        on_the_way = access(obstacle, X_OK) != 0;
        if (!on_the_way)
            *slash = '/';
    }
    char strings[1024], number[16];
    struct passwd entry, *found = NULL;
    getpwuid_r(geteuid(), &entry, strings, sizeof strings, &found);
    snprintf(number, sizeof number, "%u", geteuid());
    const char *user = found ? found->pw_name : number;
    td_error_set(err, "%s: Permission denied: let user %s %s %s, as with: setfacl %s u:%s:%s '%s'",
                 path, user, on_the_way ? "enter" : "read", obstacle, on_the_way ? "-m" : "-R -m",
                 user, on_the_way ? "x" : "rX", obstacle);
}

enum td_status fail_to_read(const char *path, struct td_error *err)
{
    int cause = errno;
    if (cause == EACCES)
        explain_denial(path, err);
    else
        td_error_set_errno(err, "%s", path);
    if (cause == ENOMEM)
        return TD_NO_MEMORY;
    return cause == EIO || cause == EMFILE || cause == ENFILE || cause == ESTALE ? TD_IO
                                                                                 : TD_BAD_DATA;
}

enum td_status read_file(const char *path, size_t limit_bytes, struct buffer *out,
                         struct td_error *err)
{
    SCOPED(close_descriptor) int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    if (fd < 0 || fstat(fd, &info) != 0)
        return fail_to_read(path, err);
    size_t start = out->size, expected = (size_t)info.st_size;
    while (expected <= limit_bytes && out->size - start <= limit_bytes) {
        size_t done = out->size - start, want = done <= expected ? expected - done + 1 : 65536;
        char *room = buffer_extend(out, want);
        if (!room)
            return td_no_memory(err);
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, room, want));
        out->size -= want - (got > 0 ? (size_t)got : 0);
        out->data[out->size] = '\0';
        if (got <= 0)
            return got == 0 ? TD_OK : fail_to_read(path, err);
    }
    char limit[16];
    return td_fail(err, TD_BAD_DATA, "%s: larger than the limit of %s", path,
                   text_bytes(limit, (double)limit_bytes));
}

bool write_fully(int fd, const void *data, size_t size)
{
    for (const char *next = data; size > 0;) {
        ssize_t done = TEMP_FAILURE_RETRY(write(fd, next, size));
        if (done < 0)
            return false;
        next += done;
        size -= (size_t)done;
    }
    return true;
}

struct atomic_file {
    int fd;
    bool committed;
    char path[PATH_MAX], temporary[PATH_MAX];
};

enum td_status atomic_file_open(const char *path, struct atomic_file **out, struct td_error *err)
{
    struct atomic_file file = {0};
    TD_TRY(path_format(file.path, err, "%s", path));
    TD_TRY(path_format(file.temporary, err, "%s" ATOMIC_FILE_SUFFIX, path));
    *out = malloc(sizeof file);
    if (!*out)
        return td_no_memory(err);
    file.fd = open(file.temporary, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (file.fd < 0) {
        td_error_set_errno(err, "creating %s", path);
        free(*out);
        *out = NULL;
        return TD_IO;
    }
    **out = file;
    return TD_OK;
}

enum td_status atomic_file_write(struct atomic_file *file, const void *data, size_t size,
                                 struct td_error *err)
{
    if (!write_fully(file->fd, data, size))
        return td_fail_errno(err, TD_IO, "writing %s", file->path);
    return TD_OK;
}

enum td_status atomic_file_commit(struct atomic_file *file, struct td_error *err)
{
    if (fsync(file->fd) != 0)
        return td_fail_errno(err, TD_IO, "syncing %s", file->path);
    TD_TRY(rename_durably(file->temporary, file->path, err));
    file->committed = true;
    return TD_OK;
}

void atomic_file_close(struct atomic_file *file)
{
    if (!file)
        return;
    close(file->fd);
    if (!file->committed)
        unlink(file->temporary);
    free(file);
}

enum td_status replace_file(const char *path, const void *data, size_t size, struct td_error *err)
{
    struct atomic_file *file = NULL;
    enum td_status st = atomic_file_open(path, &file, err);
    if (st == TD_OK)
        st = atomic_file_write(file, data, size, err);
    if (st == TD_OK)
        st = atomic_file_commit(file, err);
    atomic_file_close(file);
    return st;
}
