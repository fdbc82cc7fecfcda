#include "session/previous.h"

#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"

static bool starts_in_part(const char *path)
{
    static const char *const patterns[] = {CHECKPOINTS_FOLDER, "train", "validation", "test",
                                           "events.out.tfevents.*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], path, FNM_LEADING_DIR) == 0)
            return true;
    return false;
}

static int is_part_of_run(const struct dirent *entry)
{
    return starts_in_part(entry->d_name);
}

bool previous_would_move(const char *run_dir, const char *path)
{
    size_t length = strlen(run_dir);
    return strncmp(path, run_dir, length) == 0 && path[length] == '/' &&
           starts_in_part(path + length + 1);
}

/* 0 if there is none. */
static enum td_status last_number_below(const char *run_dir, long limit, long *last,
                                        struct td_error *err)
{
    char path[PATH_MAX];
    *last = 0;
    TD_TRY(path_format(path, err, "%s/previous", run_dir));
    SCOPED(close_folder) DIR *folder = opendir(path);
    if (!folder)
        return errno == ENOENT ? TD_OK : td_fail_errno(err, TD_IO, "listing %s", path);
    for (const struct dirent *entry; (entry = readdir(folder));) {
        char *end;
        long number = strtol(entry->d_name, &end, 10);
        if (!*end && number > *last && number < limit)
            *last = number;
    }
    return TD_OK;
}

enum td_status previous_next_number(const char *run_dir, long *number, struct td_error *err)
{
    TD_TRY(last_number_below(run_dir, INT_MAX, number, err));
    ++*number;
    return TD_OK;
}

static enum td_status move_part(const char *run_dir, const char *name, struct td_error *err)
{
    char from[PATH_MAX], to[PATH_MAX];
    TD_TRY(path_format(to, err, "%s/" PREVIOUS_STAGING, run_dir));
    TD_TRY(make_directories(to, err));
    TD_TRY(path_format(from, err, "%s/%s", run_dir, name));
    TD_TRY(path_format(to, err, "%s/" PREVIOUS_STAGING "/%s", run_dir, name));
    return rename_durably(from, to, err);
}

static enum td_status move_parts(const char *run_dir, struct td_error *err)
{
    struct dirent **parts;
    int count = scandir(run_dir, &parts, is_part_of_run, alphasort);
    if (count < 0)
        return td_fail_errno(err, TD_IO, "listing %s", run_dir);
    enum td_status st = TD_OK;
    for (int i = 0; i < count; i++) {
        if (st == TD_OK)
            st = move_part(run_dir, parts[i]->d_name, err);
        free(parts[i]);
    }
    free(parts);
    return st;
}

enum td_status previous_add(const char *run_dir, struct td_error *err)
{
    char staging[PATH_MAX], folder[PATH_MAX];
    TD_TRY(path_format(staging, err, "%s/" PREVIOUS_STAGING, run_dir));
    TD_TRY(move_parts(run_dir, err));
    if (!path_exists(staging))
        return TD_OK;
    long number;
    TD_TRY(sync_directory(run_dir, err));
    TD_TRY(previous_next_number(run_dir, &number, err));
    TD_TRY(path_format(folder, err, "%s/previous/%ld", run_dir, number));
    TD_TRY(rename_durably(staging, folder, err));
    log_info("Moved the earlier run to %s", folder);
    return TD_OK;
}

enum td_status previous_open_newest(const char *run_dir, struct saved_run *out,
                                    struct td_error *err)
{
    char folder[PATH_MAX];
    TD_TRY(path_format(folder, err, "%s/" PREVIOUS_STAGING, run_dir));
    for (long number = INT_MAX;;) {
        enum td_status st = saved_run_open_newest(folder, out, err);
        if (st != TD_END)
            return st;
        TD_TRY(last_number_below(run_dir, number, &number, err));
        if (number == 0)
            return TD_END;
        TD_TRY(path_format(folder, err, "%s/previous/%ld", run_dir, number));
    }
}
