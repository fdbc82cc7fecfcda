#include "model/checkpoint/locate.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scoped.h"
#include "model/checkpoint/state_file.h"
#include "model/checkpoint/store.h"
#include "model/checkpoint/table.h"

/* The functions here return TD_END for a path that is not of their kind. */

static enum td_status try_prefix(const char *prefix, struct td_error *err)
{
    char index[PATH_MAX];
    struct stat info;
    TD_TRY(path_format(index, err, "%s" BUNDLE_INDEX_SUFFIX, prefix));
    if (stat(index, &info) == 0)
        return TD_OK;
    /* A V1 checkpoint is one table, with the values inside. */
    char tail[TABLE_MAGIC_BYTES];
    SCOPED(close_descriptor) int fd = open(prefix, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool table = fd >= 0 && fstat(fd, &info) == 0 && S_ISREG(info.st_mode) &&
                 pread(fd, tail, sizeof tail, info.st_size - (off_t)sizeof tail) == sizeof tail &&
                 memcmp(tail, TABLE_MAGIC, sizeof tail) == 0;
    if (!table)
        return TD_END;
    return td_fail(err, TD_BAD_DATA,
                   "%s is a V1 checkpoint; restore it in TensorFlow and save it again with "
                   "tf.compat.v1.train.Saver, which writes V2",
                   prefix);
}

/* TensorFlow writes absolute paths, which go stale when the folder is copied or moved, so a
 * checkpoint of that name beside the file comes first. */
static enum td_status try_named(const char *folder, const char *named, char prefix[static PATH_MAX],
                                struct td_error *err)
{
    const char *last = named;
    for (const char *next = named; *next; next++)
        last = *next == '/' || *next == '\\' ? next + 1 : last;
    TD_TRY(path_format(prefix, err, "%s/%s", folder, last));
    enum td_status st = try_prefix(prefix, err);
    if (st != TD_END)
        return st;
    TD_TRY(named[0] == '/' ? path_format(prefix, err, "%s", named)
                           : path_format(prefix, err, "%s/%s", folder, named));
    return try_prefix(prefix, err);
}

static enum td_status follow_state_file(const char *folder, const char *text,
                                        char prefix[static PATH_MAX], struct td_error *err)
{
    char named[PATH_MAX], typed[PATH_MAX];
    if (!state_file_path(text, false, typed))
        return td_fail(err, TD_BAD_DATA, "%s/" STORE_STATE_FILE " names no checkpoint", folder);
    if (!state_file_path(text, true, named))
        memcpy(named, typed, sizeof named);
    enum td_status st = try_named(folder, named, prefix, err);
    if (st == TD_END)
        st = try_named(folder, typed, prefix, err);
    if (st != TD_END)
        return st;
    return td_fail(err, TD_BAD_DATA, "%s/" STORE_STATE_FILE " names %s, which is missing", folder,
                   named);
}

static enum td_status try_folder(const char *folder, char prefix[static PATH_MAX],
                                 struct td_error *err)
{
    char path[PATH_MAX];
    struct stat info;
    TD_TRY(path_format(path, err, "%s/" STORE_STATE_FILE, folder));
    if (stat(path, &info) != 0 || !S_ISREG(info.st_mode))
        return TD_END;
    SCOPED(buffer_free) struct buffer text = {0};
    TD_TRY(read_file(path, TABLE_MAX_BYTES, &text, err));
    return follow_state_file(folder, buffer_text(&text), prefix, err);
}

static enum td_status try_inside(const char *path, char prefix[static PATH_MAX],
                                 struct td_error *err)
{
    char inner[PATH_MAX];
    TD_TRY(path_format(inner, err, "%s/" CHECKPOINTS_FOLDER, path));
    enum td_status st = try_folder(path, prefix, err);
    if (st == TD_END)
        st = try_folder(inner, prefix, err);
    if (st != TD_END)
        return st;
    TD_TRY(path_format(prefix, err, "%s/variables/variables", path));
    return try_prefix(prefix, err);
}

static enum td_status locate(const char *path, char prefix[static PATH_MAX], struct td_error *err)
{
    char copy[PATH_MAX];
    TD_TRY(path_format(copy, err, "%s", path));
    TD_TRY(path_format(prefix, err, "%s", path));
    char *dot = strrchr(prefix, '.');
    if (dot && (strcmp(dot, BUNDLE_INDEX_SUFFIX) == 0 || strcmp(dot, ".meta") == 0 ||
                fnmatch(".data-[0-9]*-of-[0-9]*", dot, FNM_PATHNAME) == 0))
        *dot = '\0';
    enum td_status st = try_prefix(prefix, err);
    if (st == TD_END)
        st = try_inside(path, prefix, err);
    const char *slash = strrchr(path, '/');
    if (st == TD_END && strcmp(slash ? slash + 1 : path, STORE_STATE_FILE) == 0)
        st = try_folder(dirname(copy), prefix, err);
    return st;
}

enum td_status checkpoint_locate(const char *path, char prefix[static PATH_MAX],
                                 struct td_error *err)
{
    enum td_status st = locate(path, prefix, err);
    if (st != TD_END)
        return st;
    if (access(path, R_OK) != 0 && errno != ENOENT)
        return fail_to_read(path, err);
    return td_fail(err, TD_BAD_DATA,
                   "%s: no checkpoint; expected the PREFIX of PREFIX.index, or a folder with a "
                   "`checkpoint` file",
                   path);
}

enum td_status checkpoint_open(const char *path, struct bundle **out, struct td_error *err)
{
    char prefix[PATH_MAX] = "", tried[PATH_MAX];
    enum td_status st;
    *out = NULL;
    do {
        memcpy(tried, prefix, sizeof tried);
        st = checkpoint_locate(path, prefix, err);
        if (st == TD_OK)
            st = bundle_open(prefix, out, err);
    } while (st == TD_BAD_DATA && strcmp(prefix, tried) != 0);
    return st;
}

bool is_checkpoint(const char *path)
{
    char prefix[PATH_MAX];
    struct td_error err;
    return locate(path, prefix, &err) != TD_END;
}
