#include "model/checkpoint/store.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"

#define STEM "model.ckpt-"

enum td_status store_prefix(const char *folder, int64_t step, char prefix[static PATH_MAX],
                            struct td_error *err)
{
    return path_format(prefix, err, "%s/" STEM "%" PRId64, folder, step);
}

/* The step of the file model.ckpt-STEP`suffix`, or -1 for any other name. */
static int64_t step_of(const char *name, const char *suffix)
{
    if (strncmp(name, STEM, strlen(STEM)) != 0)
        return -1;
    int64_t step = strtoll(name + strlen(STEM), NULL, 10);
    char expected[NAME_MAX + 1];
    snprintf(expected, sizeof expected, STEM "%" PRId64 "%s", step, suffix);
    return step >= 0 && strcmp(name, expected) == 0 ? step : -1;
}

static int compare_newest_first(const void *a, const void *b)
{
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left < right) - (left > right);
}

static enum td_status list_files(const char *folder, const char *suffix, int64_t **steps,
                                 int *count, struct td_error *err)
{
    *steps = NULL;
    *count = 0;
    DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT ? TD_OK : fail_to_read(folder, err);
    struct buffer found = {0};
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));) {
        int64_t step = step_of(entry->d_name, suffix);
        if (step >= 0)
            buffer_append(&found, &step, sizeof step);
    }
    enum td_status st = errno ? fail_to_read(folder, err) : buffer_status(&found, err);
    closedir(listing);
    if (st != TD_OK || found.size == 0) {
        buffer_free(&found);
        return st;
    }
    *steps = (int64_t *)found.data;
    *count = (int)(found.size / sizeof **steps);
    qsort(*steps, (size_t)*count, sizeof **steps, compare_newest_first);
    return TD_OK;
}

enum td_status store_list(const char *folder, int64_t **steps, int *count, struct td_error *err)
{
    return list_files(folder, BUNDLE_INDEX_SUFFIX, steps, count, err);
}

static bool file_holds(const char *path, const struct buffer *text)
{
    struct buffer found = {0};
    bool same = read_file(path, text->size, &found, &(struct td_error){{0}}) == TD_OK &&
                strcmp(buffer_text(&found), buffer_text(text)) == 0;
    buffer_free(&found);
    return same;
}

static enum td_status write_state_file(const char *folder, int64_t step, const int64_t *kept,
                                       int count, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" STORE_STATE_FILE, folder));
    struct buffer text = {0};
    buffer_printf(&text, "model_checkpoint_path: \"" STEM "%" PRId64 "\"\n", step);
    for (int i = count - 1; i >= 0; i--)
        buffer_printf(&text, "all_model_checkpoint_paths: \"" STEM "%" PRId64 "\"\n", kept[i]);
    enum td_status st = buffer_status(&text, err);
    if (st == TD_OK && !file_holds(path, &text))
        st = replace_file(path, text.data, text.size, err);
    buffer_free(&text);
    return st;
}

static enum td_status remove_others(const char *folder, const char *suffix, const int64_t *kept,
                                    int kept_count, struct td_error *err)
{
    int64_t *steps;
    int count;
    enum td_status st = list_files(folder, suffix, &steps, &count, err);
    for (int i = 0; i < count && st == TD_OK; i++) {
        if (kept_count &&
            bsearch(&steps[i], kept, (size_t)kept_count, sizeof *kept, compare_newest_first))
            continue;
        char path[PATH_MAX];
        st = path_format(path, err, "%s/" STEM "%" PRId64 "%s", folder, steps[i], suffix);
        if (st == TD_OK && unlink(path) != 0 && errno != ENOENT)
            st = td_fail_errno(err, TD_IO, "removing %s", path);
    }
    free(steps);
    return st;
}

/* Indexes go first, so that no listed checkpoint ever lacks its data. */
static enum td_status prune(const char *folder, const int64_t *kept, int count,
                            struct td_error *err)
{
    TD_TRY(remove_others(folder, BUNDLE_INDEX_SUFFIX, kept, count, err));
    TD_TRY(remove_others(folder, BUNDLE_DATA_SUFFIX, kept, count, err));
    TD_TRY(remove_others(folder, BUNDLE_INDEX_SUFFIX ATOMIC_FILE_SUFFIX, NULL, 0, err));
    return remove_others(folder, BUNDLE_DATA_SUFFIX ATOMIC_FILE_SUFFIX, NULL, 0, err);
}

enum td_status store_settle(const char *folder, int64_t step, struct store_policy policy,
                            struct td_error *err)
{
    int64_t *steps;
    int listed, kept = 0;
    TD_TRY(store_list(folder, &steps, &listed, err));
    for (int i = 0; i < listed; i++)
        if (i < policy.keep || steps[i] == step || steps[i] == policy.best_step)
            steps[kept++] = steps[i];

    enum td_status st = write_state_file(folder, step, steps, kept, err);
    if (st == TD_OK && prune(folder, steps, kept, err) != TD_OK)
        log_warning("old checkpoints stay until the next save: %s", err->message);
    free(steps);
    return st;
}

enum td_status store_save(const char *folder, int64_t step, const struct bundle_tensor *tensors,
                          int count, struct store_policy policy, struct td_error *err)
{
    char prefix[PATH_MAX];
    TD_TRY(store_prefix(folder, step, prefix, err));
    TD_TRY(make_directories(folder, err));
    TD_TRY(bundle_write(prefix, tensors, count, err));
    return store_settle(folder, step, policy, err);
}

static enum td_status set_file_aside(const char *prefix, const char *suffix, struct td_error *err)
{
    char from[PATH_MAX], to[PATH_MAX];
    TD_TRY(path_format(from, err, "%s%s", prefix, suffix));
    TD_TRY(path_format(to, err, "%s.damaged", from));
    for (int copy = 2; path_exists(to); copy++)
        TD_TRY(path_format(to, err, "%s.damaged.%d", from, copy));
    return path_exists(from) ? rename_durably(from, to, err) : TD_OK;
}

/* The index goes last: data without one would be pruned. */
enum td_status store_set_aside(const char *folder, int64_t step, struct td_error *err)
{
    char prefix[PATH_MAX];
    TD_TRY(store_prefix(folder, step, prefix, err));
    TD_TRY(set_file_aside(prefix, BUNDLE_DATA_SUFFIX, err));
    return set_file_aside(prefix, BUNDLE_INDEX_SUFFIX, err);
}
