#include "pipeline/import/walk.h"

#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scoped.h"
#include "pipeline/import/file_names.h"

struct walk {
    struct arena *arena;
    size_t root_length; /* of the part of each path that is not its name */
    struct stat root;   /* of the folder that this part names */
    struct buffer files, *empty_folders;
    struct td_error *err;
};

static int compare_files(const void *a, const void *b)
{
    return strcmp(((const struct listed_file *)a)->name, ((const struct listed_file *)b)->name);
}

static int64_t nanoseconds(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec);
}

bool listed_file_is_current(const struct listed_file *file, const struct stat *info)
{
    return (uint64_t)info->st_size == file->size_bytes &&
           nanoseconds(info->st_mtim) == file->modified_ns;
}

static void add_file(struct walk *walk, const char *path, const struct stat *info)
{
    path = arena_strdup(walk->arena, path);
    struct listed_file file = {path, path ? path + walk->root_length : "", (uint64_t)info->st_size,
                               nanoseconds(info->st_mtim),
                               .changed_ns = nanoseconds(info->st_ctim)};
    buffer_append(&walk->files, &file, sizeof file);
}

/* fts_read takes an error in the middle of a folder for its end, and only errno tells. The errors
 * that are passed over here are those of single entries, which come up in their turn. */
static enum td_status read_folder(struct walk *walk, FTS *tree, const FTSENT *folder)
{
    fts_children(tree, 0);
    if (errno == 0 || errno == ENOENT || errno == EACCES || errno == ELOOP || errno == ENOTDIR)
        return TD_OK;
    return fail_to_read(folder->fts_path, walk->err);
}

/* A folder's `fts_number` is 0 as long as it may be an empty one. */
static enum td_status visit(struct walk *walk, FTS *tree, FTSENT *entry)
{
    const char *path = entry->fts_path;
    const struct stat *info = entry->fts_statp;
    bool below_root = entry->fts_pathlen > walk->root_length;
    bool junk = entry->fts_level > FTS_ROOTLEVEL && name_is_junk(entry->fts_name);
    entry->fts_parent->fts_number |= !junk;
    /* A job that is run from its data's folder puts its run directory there. */
    if (entry->fts_info == FTS_D && below_root &&
        (junk || path_exists_in(path, "records/lock") ||
         (info->st_dev == walk->root.st_dev && info->st_ino == walk->root.st_ino))) {
        entry->fts_number = 1;
        fts_set(tree, entry, FTS_SKIP);
    } else if (entry->fts_info == FTS_D) {
        return read_folder(walk, tree, entry);
    }
    errno = entry->fts_errno;
    switch (junk ? FTS_DEFAULT : entry->fts_info) {
    case FTS_F:
        add_file(walk, path, info);
        return TD_OK;
    case FTS_SLNONE: /* a broken link: whoever reads it names it */
        add_file(walk, path, &(struct stat){0});
        return TD_OK;
    case FTS_DP:
        if (below_root && entry->fts_number == 0 && !strchr(path + walk->root_length, '/')) {
            const char *name = arena_strdup(walk->arena, path + walk->root_length);
            buffer_append(walk->empty_folders, (const void *)&name, sizeof name);
        }
        return TD_OK;
    case FTS_NS:
    case FTS_DNR:
    case FTS_ERR:
        return errno == ENOENT ? TD_OK : fail_to_read(path, walk->err);
    default:
        return TD_OK;
    }
}

/* Follows links, but none to a folder that is being read. */
static enum td_status walk_tree(struct walk *walk, const char *path)
{
    FTS *tree = fts_open((char *[]){(char *)path, NULL}, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    if (!tree)
        return fail_to_read(path, walk->err);
    enum td_status st = TD_OK;
    for (FTSENT *entry; st == TD_OK && (entry = fts_read(tree));)
        st = visit(walk, tree, entry);
    if (st == TD_OK && errno != 0) /* which fts_read clears at the end */
        st = fail_to_read(path, walk->err);
    fts_close(tree);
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

static enum td_status add_match(struct walk *walk, char *path)
{
    if (path[strlen(path) - 1] == '/')
        path[strlen(path) - 1] = '\0';
    return has_junk_part(path + walk->root_length) ? TD_OK : walk_tree(walk, path);
}

static enum td_status expand_glob(struct walk *walk, const char *source)
{
    char root[PATH_MAX];
    snprintf(root, sizeof root, "%.*s.", (int)walk->root_length, source);
    if (stat(root, &walk->root) != 0)
        return fail_to_read(source, walk->err);

    SCOPED(buffer_free) struct buffer pattern = {0};
    for (size_t i = 0; source[i]; i++) {
        if (i < walk->root_length && strchr("*?[]{}\\", source[i]))
            buffer_append(&pattern, "\\", 1);
        buffer_append(&pattern, &source[i], 1);
    }
    SCOPED(globfree) glob_t found = {0};
    if (pattern.failed ||
        glob(pattern.data, GLOB_BRACE | GLOB_NOSORT, NULL, &found) == GLOB_NOSPACE)
        return td_no_memory(walk->err);
    for (size_t i = 0; i < found.gl_pathc; i++)
        TD_TRY(add_match(walk, found.gl_pathv[i]));
    if (walk->files.size > 0 || walk->files.failed)
        return TD_OK;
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
        walk->root = info;
        return walk_tree(walk, source);
    }
    if (!S_ISREG(info.st_mode))
        return td_fail(walk->err, TD_BAD_DATA, "%s: neither a file nor a folder", source);
    *single = true;
    walk->root_length = (size_t)(basename(source) - source);
    add_file(walk, source, &info);
    return TD_OK;
}

enum td_status walk_source(struct listing *listing, struct buffer *empty_folders, bool *single,
                           struct td_error *err)
{
    struct walk walk = {.arena = &listing->arena, .empty_folders = empty_folders, .err = err};
    enum td_status st = find_files(&walk, listing->source, single);
    listing->files = (struct listed_file *)walk.files.data;
    listing->file_count = (int)(walk.files.size / sizeof *listing->files);
    if (listing->files)
        qsort(listing->files, (size_t)listing->file_count, sizeof *listing->files, compare_files);
    return st == TD_OK && (walk.files.failed || walk.arena->failed) ? td_no_memory(err) : st;
}
