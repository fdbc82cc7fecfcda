#include "pipeline/import/walk.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "pipeline/import/file_names.h"

struct walk {
    struct arena *arena;
    size_t root_length; /* of the part of each path that is not its name */
    struct buffer files, folders;
    struct td_error *err;
};

/* The folders that are being read, innermost first. A link to one of them is not followed. */
struct ancestor {
    const struct stat *info;
    const struct ancestor *parent;
};

int compare_strings(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct listed_file *)a)->name, ((const struct listed_file *)b)->name);
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

/* `path` is in the arena. */
static void add_file(struct walk *walk, const char *path, const struct stat *info)
{
    struct listed_file file = {path, path + walk->root_length, (uint64_t)info->st_size,
                               nanoseconds(info->st_mtim), nanoseconds(info->st_ctim)};
    buffer_append(&walk->files, &file, sizeof file);
}

/* A job that is run from its data's folder puts its run directory there. */
static bool is_run_directory(const char *path)
{
    char records[PATH_MAX + 16];
    snprintf(records, sizeof records, "%s/records/lock", path);
    return path_exists(records);
}

static enum td_status read_folder(struct walk *walk, const char *path, const struct ancestor *self);

/* `relative` names the same entry as `path`, from the open folder `at`. */
static enum td_status add_entry(struct walk *walk, const char *path, int at, const char *relative,
                                const struct ancestor *parent)
{
    struct stat info;
    if (fstatat(at, relative, &info, 0) != 0) {
        if (errno != ENOENT && errno != ELOOP)
            return fail_to_read(path, walk->err);
        add_file(walk, path, &(struct stat){0}); /* a broken link: whoever reads it names it */
        return TD_OK;
    }
    if (S_ISREG(info.st_mode))
        add_file(walk, path, &info);
    if (!S_ISDIR(info.st_mode) || is_run_directory(path))
        return TD_OK;
    for (const struct ancestor *above = parent; above; above = above->parent)
        if (above->info->st_dev == info.st_dev && above->info->st_ino == info.st_ino)
            return TD_OK;
    const char *name = path + walk->root_length;
    if (!strchr(name, '/'))
        buffer_append(&walk->folders, &name, sizeof name);
    return read_folder(walk, path, &(struct ancestor){&info, parent});
}

static enum td_status read_folder(struct walk *walk, const char *path, const struct ancestor *self)
{
    DIR *folder = opendir(path);
    if (!folder)
        return fail_to_read(path, walk->err);
    const char *slash = path[strlen(path) - 1] == '/' ? "" : "/";
    enum td_status st = TD_OK;
    while (st == TD_OK) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            st = errno ? fail_to_read(path, walk->err) : TD_OK;
            break;
        }
        if (name_is_junk(entry->d_name))
            continue;
        const char *child = arena_printf(walk->arena, "%s%s%s", path, slash, entry->d_name);
        st = child ? add_entry(walk, child, dirfd(folder), entry->d_name, self)
                   : td_no_memory(walk->err);
    }
    closedir(folder);
    return st;
}

/* The length, with its slash, of the longest start of `source` that is a folder as it stands. */
static size_t existing_folder_length(const char *source)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", source);
    for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
        slash[1] = '\0';
        if (path_exists(path))
            return strlen(path);
    }
    return 0;
}

static bool has_junk_part(const char *name)
{
    char path[PATH_MAX], *rest = path;
    snprintf(path, sizeof path, "%s", name);
    for (const char *part; (part = strsep(&rest, "/"));)
        if (name_is_junk(part))
            return true;
    return false;
}

static enum td_status add_match(struct walk *walk, const char *match, const struct stat *root)
{
    if (has_junk_part(match + walk->root_length))
        return TD_OK;
    char *path = arena_strdup(walk->arena, match);
    if (!path)
        return td_no_memory(walk->err);
    if (path[strlen(path) - 1] == '/')
        path[strlen(path) - 1] = '\0';
    const char *name = path + walk->root_length, *slash = strchr(name, '/');
    if (slash) {
        const char *folder = arena_printf(walk->arena, "%.*s", (int)(slash - name), name);
        if (!folder)
            return td_no_memory(walk->err);
        buffer_append(&walk->folders, &folder, sizeof folder);
    }
    return add_entry(walk, path, AT_FDCWD, path, &(struct ancestor){root, NULL});
}

static enum td_status expand_glob(struct walk *walk, const char *source)
{
    char root[PATH_MAX];
    struct stat info;
    snprintf(root, sizeof root, "%.*s.", (int)walk->root_length, source);
    if (stat(root, &info) != 0)
        return fail_to_read(source, walk->err);

    struct buffer pattern = {0};
    for (size_t i = 0; source[i]; i++) {
        if (i < walk->root_length && strchr("*?[]{}\\", source[i]))
            buffer_append(&pattern, "\\", 1);
        buffer_append(&pattern, &source[i], 1);
    }
    glob_t found = {0};
    int code =
        pattern.failed ? GLOB_NOSPACE : glob(pattern.data, GLOB_BRACE | GLOB_NOSORT, NULL, &found);
    buffer_free(&pattern);

    enum td_status st = code == GLOB_NOSPACE ? td_no_memory(walk->err) : TD_OK;
    for (size_t i = 0; st == TD_OK && i < found.gl_pathc; i++)
        st = add_match(walk, found.gl_pathv[i], &info);
    globfree(&found);
    if (st != TD_OK || walk->files.size > 0 || walk->files.failed)
        return st;
    if (faccessat(AT_FDCWD, root, R_OK | X_OK, AT_EACCESS) != 0)
        return fail_to_read(source, walk->err);
    return td_fail(walk->err, TD_BAD_DATA, "%s: no file matches", source);
}

static enum td_status find_files(struct walk *walk, const char *source, bool *single)
{
    struct stat info;
    *single = false;
    if (stat(source, &info) != 0) {
        if (errno != ENOENT)
            return fail_to_read(source, walk->err);
        walk->root_length = existing_folder_length(source);
        errno = ENOENT;
        if (!strpbrk(source + walk->root_length, "*?[{"))
            return fail_to_read(source, walk->err);
        TD_TRY(expand_glob(walk, source));
        *single = walk->files.size == sizeof(struct listed_file);
        return TD_OK;
    }
    if (S_ISDIR(info.st_mode)) {
        walk->root_length = strlen(source) + (source[strlen(source) - 1] != '/');
        return read_folder(walk, source, &(struct ancestor){&info, NULL});
    }
    if (!S_ISREG(info.st_mode))
        return td_fail(walk->err, TD_BAD_DATA, "%s: neither a file nor a folder", source);
    *single = true;
    walk->root_length = (size_t)(basename(source) - source);
    add_file(walk, source, &info);
    return TD_OK;
}

static void keep_folders(struct listing *listing, const char **folders, size_t count)
{
    listing->folders = folders;
    if (count > 0)
        qsort((void *)folders, count, sizeof *folders, compare_strings);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || strcmp(folders[i], folders[listing->folder_count - 1]) != 0)
            folders[listing->folder_count++] = folders[i];
}

enum td_status walk_source(struct listing *listing, bool *single, struct td_error *err)
{
    struct walk walk = {.arena = &listing->arena, .err = err};
    enum td_status st = find_files(&walk, listing->source, single);
    listing->files = (struct listed_file *)walk.files.data;
    listing->file_count = (int)(walk.files.size / sizeof *listing->files);
    if (listing->files)
        qsort(listing->files, (size_t)listing->file_count, sizeof *listing->files, compare_files);
    keep_folders(listing, (const char **)walk.folders.data, walk.folders.size / sizeof(char *));
    return st == TD_OK && (walk.files.failed || walk.folders.failed) ? td_no_memory(err) : st;
}
