#include "config/path.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct builder {
    char *text;
    size_t length; /* counts on past PATH_MAX */
};

static void put(struct builder *path, char letter)
{
    if (path->length < PATH_MAX)
        path->text[path->length] = letter;
    path->length++;
}

static void put_folder(struct builder *path, const char *folder, bool escape)
{
    for (const char *next = strcmp(folder, "/") == 0 ? "" : folder; *next; next++) {
        if (escape && strchr("*?[\\", *next))
            put(path, '\\');
        put(path, *next);
    }
}

/* `..` is folded only into the folder: the rest may hold links. */
static void put_components(struct builder *path, const char *rest)
{
    for (bool in_folder = true; *rest; rest += strspn(rest, "/")) {
        size_t length = strcspn(rest, "/");
        bool dots = length <= 2 && strspn(rest, ".") == length;
        if (dots && length == 2 && in_folder && path->length < PATH_MAX) {
            while (path->length > 0 && path->text[--path->length] != '/')
                continue;
        } else if (!dots || length == 2) {
            in_folder = false;
            put(path, '/');
            for (size_t i = 0; i < length; i++)
                put(path, rest[i]);
        }
        rest += length;
    }
}

enum td_status path_resolve(const char *folder, const char *path, bool glob,
                            char out[static PATH_MAX], struct td_error *err)
{
    if (path[0] == '~' && (path[1] == '\0' || strchr(path, '/')))
        return td_fail(
            err, TD_BAD_JOB,
            "%.200s: only a shell expands `~`; write the full path, as in /home/NAME/...", path);
    char current[PATH_MAX];
    if (path[0] == '/')
        folder = "/";
    if (folder && strcmp(folder, ".") == 0 && !(folder = getcwd(current, sizeof current)))
        return td_fail_errno(err, TD_BAD_JOB, "finding the current folder");

    struct builder built = {out, 0};
    if (folder) {
        put_folder(&built, folder, glob && strpbrk(path, "*?"));
        put_components(&built, path);
    } else {
        put_folder(&built, path, false);
    }
    if (built.length == 0)
        put(&built, '/');
    put(&built, '\0');
    if (built.length > PATH_MAX)
        return td_fail(err, TD_BAD_JOB, "%.200s...: the path is too long", path);
    return TD_OK;
}
