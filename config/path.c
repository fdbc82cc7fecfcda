#include "config/path.h"

#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/scoped.h"

static void put_folder(struct buffer *path, const char *folder, bool escape)
{
    for (const char *next = strcmp(folder, "/") == 0 ? "" : folder; *next; next++)
        buffer_printf(path, "%s%c", escape && strchr("*?[\\", *next) ? "\\" : "", *next);
}

/* `..` is folded only into the folder: the rest may hold links. */
static void put_components(struct buffer *path, const char *rest)
{
    for (bool in_folder = true; *rest; rest += strspn(rest, "/")) {
        size_t length = strcspn(rest, "/");
        bool dots = length <= 2 && strspn(rest, ".") == length;
        if (dots && length == 2 && in_folder) {
            while (path->size > 0 && path->data[--path->size] != '/')
                continue;
        } else if (!dots || length == 2) {
            in_folder = false;
            buffer_printf(path, "/%.*s", (int)length, rest);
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

    SCOPED(buffer_free) struct buffer built = {0};
    if (folder) {
        put_folder(&built, folder, glob && strpbrk(path, "*?"));
        put_components(&built, path);
    } else {
        put_folder(&built, path, false);
    }
    TD_TRY(buffer_status(&built, err));
    if (built.size >= PATH_MAX)
        return td_fail(err, TD_BAD_JOB, "%.200s...: the path is too long", path);
    return path_format(out, err, "%.*s%s", (int)built.size, buffer_text(&built),
                       built.size ? "" : "/");
}
