#include "session/in_use.h"

#include <stdio.h>

#include "base/files.h"
#include "base/scoped.h"
#include "session/previous.h"

#define IN_USE_FILE "%s/in-use"
enum { IN_USE_FORMAT_VERSION = 1, MAX_BYTES = 4096 };

static enum td_status read_number(const char *path, int *number, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer text = {0};
    TD_TRY(read_file(path, MAX_BYTES, &text, err));
    int version = 0;
    json_auto_t *json = json_loads(buffer_text(&text), 0, NULL);
    int failure = json_unpack(json, "{s:i, s:i}", "format_version", &version, "previous", number);
    if (version > IN_USE_FORMAT_VERSION)
        return td_fail(err, TD_BAD_JOB, "%s: written by a later trainerd", path);
    if (failure)
        return td_fail(err, TD_BAD_DATA,
                       "%s: does not name an earlier run; delete it to use the run's own model",
                       path);
    return TD_OK;
}

static bool has_checkpoints(const char *run_dir, const char *name)
{
    char folder[IN_USE_NAME_SIZE + sizeof CHECKPOINTS_FOLDER];
    snprintf(folder, sizeof folder, "%s/" CHECKPOINTS_FOLDER, name);
    return path_exists_in(run_dir, folder);
}

enum td_status in_use_find(const char *run_dir, char name[static IN_USE_NAME_SIZE],
                           struct td_error *err)
{
    char path[PATH_MAX];
    int number = 0;
    name[0] = '\0';
    TD_TRY(path_format(path, err, IN_USE_FILE, run_dir));
    if (!path_exists(path))
        return TD_OK;
    enum td_status st = read_number(path, &number, err);
    if (st != TD_OK)
        return path_exists(path) ? st : TD_OK; /* it was released meanwhile */
    snprintf(name, IN_USE_NAME_SIZE, "previous/%d", number);
    if (!has_checkpoints(run_dir, name))
        snprintf(name, IN_USE_NAME_SIZE, "%s",
                 has_checkpoints(run_dir, PREVIOUS_STAGING) ? PREVIOUS_STAGING : "");
    return TD_OK;
}

enum td_status in_use_hold(const char *run_dir, struct td_error *err)
{
    char path[PATH_MAX], text[64];
    long number;
    TD_TRY(path_format(path, err, IN_USE_FILE, run_dir));
    TD_TRY(previous_next_number(run_dir, &number, err));
    int size = snprintf(text, sizeof text, "{\"format_version\": %d, \"previous\": %ld}\n",
                        IN_USE_FORMAT_VERSION, number);
    return replace_file(path, text, (size_t)size, err);
}

enum td_status in_use_release(const char *run_dir, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, IN_USE_FILE, run_dir));
    if (!path_exists(path))
        return TD_OK;
    TD_TRY(remove_tree(path, err));
    return sync_directory(run_dir, err);
}
