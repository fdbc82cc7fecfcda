#include "model/checkpoint/store.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/scoped.h"

enum td_status store_prefix(const char *folder, int64_t step, char prefix[static PATH_MAX],
                            struct td_error *err)
{
    return path_format(prefix, err, "%s/" STORE_STEM "%" PRId64, folder, step);
}

/* The step of the file model.ckpt-STEP`suffix`, or -1 for any other name. */
static int64_t step_of(const char *name, const char *suffix)
{
    if (strncmp(name, STORE_STEM, strlen(STORE_STEM)) != 0)
        return -1;
    int64_t step = strtoll(name + strlen(STORE_STEM), NULL, 10);
    char expected[NAME_MAX + 1];
    snprintf(expected, sizeof expected, STORE_STEM "%" PRId64 "%s", step, suffix);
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
    SCOPED(close_folder) DIR *listing = opendir(folder);
    if (!listing)
        return errno == ENOENT ? TD_OK : fail_to_read(folder, err);
    struct buffer found = {0};
    for (const struct dirent *entry; errno = 0, (entry = readdir(listing));) {
        int64_t step = step_of(entry->d_name, suffix);
        if (step >= 0)
            buffer_append(&found, &step, sizeof step);
    }
    enum td_status st = errno ? fail_to_read(folder, err) : buffer_status(&found, err);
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
    SCOPED(buffer_free) struct buffer found = {0};
    return read_file(path, text->size, &found, &(struct td_error){{0}}) == TD_OK &&
           strcmp(buffer_text(&found), buffer_text(text)) == 0;
}

/* Names `step` as the newest, and lists the first `most` of those that stay. */
static enum td_status write_state_file(const struct store *store, int64_t step, int most,
                                       struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" STORE_STATE_FILE, store->folder));
    SCOPED(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "model_checkpoint_path: \"" STORE_STEM "%" PRId64 "\"\n", step);
    for (int i = store->count - 1; i >= 0; i--)
        if (i < most || store->steps[i] == store->best_step)
            buffer_printf(&text, "all_model_checkpoint_paths: \"" STORE_STEM "%" PRId64 "\"\n",
                          store->steps[i]);
    TD_TRY(buffer_status(&text, err));
    return file_holds(path, &text) ? TD_OK : replace_file(path, text.data, text.size, err);
}

static enum td_status remove_file(const char *folder, int64_t step, const char *suffix,
                                  struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/" STORE_STEM "%" PRId64 "%s", folder, step, suffix));
    return unlink(path) == 0 || errno == ENOENT ? TD_OK
                                                : td_fail_errno(err, TD_IO, "removing %s", path);
}

/* Removes the files with this suffix, but for those of the first `spared` of the store's steps. */
static enum td_status sweep(const struct store *store, const char *suffix, int spared,
                            struct td_error *err)
{
    int64_t *steps;
    int count;
    enum td_status st = list_files(store->folder, suffix, &steps, &count, err);
    for (int i = 0; i < count && st == TD_OK; i++)
        if (!spared ||
            !bsearch(&steps[i], store->steps, (size_t)spared, sizeof *steps, compare_newest_first))
            st = remove_file(store->folder, steps[i], suffix, err);
    free(steps);
    return st;
}

/* Removes the steps from `count` up to `end`. Indexes go first, so that no checkpoint ever lacks
 * its data. With `thorough`, the folder is also searched for what killed saves have left. */
static enum td_status prune(const struct store *store, int end, bool thorough, struct td_error *err)
{
    for (int i = store->count; i < end; i++) {
        TD_TRY(remove_file(store->folder, store->steps[i], BUNDLE_INDEX_SUFFIX, err));
        TD_TRY(remove_file(store->folder, store->steps[i], BUNDLE_DATA_SUFFIX, err));
    }
    if (!thorough)
        return TD_OK;
    TD_TRY(sweep(store, BUNDLE_DATA_SUFFIX, store->count, err));
    TD_TRY(sweep(store, BUNDLE_INDEX_SUFFIX ATOMIC_FILE_SUFFIX, 0, err));
    return sweep(store, BUNDLE_DATA_SUFFIX ATOMIC_FILE_SUFFIX, 0, err);
}

static enum td_status list_and_prune(struct store *store, int64_t step, int64_t best_step,
                                     bool thorough, struct td_error *err)
{
    int64_t *steps = store->steps;
    int end = store->count;
    store->best_step = best_step;
    store->count = end < store->keep ? end : store->keep;
    for (int i = store->count; i < end; i++) {
        int64_t old = steps[i];
        if (old == step || old == best_step) {
            steps[i] = steps[store->count];
            steps[store->count++] = old;
        }
    }
    TD_TRY(write_state_file(store, step, thorough ? INT_MAX : STORE_LISTED_BY_A_SAVE, err));
    store->list_is_short = !thorough;
    if (prune(store, end, thorough, err) != TD_OK)
        log_warning("old checkpoints stay for now: %s", err->message);
    return TD_OK;
}

enum td_status store_settle(struct store *store, int64_t step, int64_t best_step,
                            struct td_error *err)
{
    int64_t *steps;
    int count;
    TD_TRY(store_list(store->folder, &steps, &count, err));
    free(store->steps);
    store->steps = steps;
    store->count = count;
    return list_and_prune(store, step, best_step, true, err);
}

enum td_status store_save(struct store *store, int64_t step, int64_t best_step,
                          const struct bundle_tensor *tensors, int count, struct td_error *err)
{
    char prefix[PATH_MAX];
    TD_TRY(store_prefix(store->folder, step, prefix, err));
    TD_TRY(make_directories(store->folder, err));
    TD_TRY(bundle_write(prefix, tensors, count, err));
    if (store->count < STORE_LISTED_BY_A_SAVE || step <= store->steps[0])
        return store_settle(store, step, best_step, err);
    int64_t *steps = realloc(store->steps, ((size_t)store->count + 1) * sizeof *steps);
    if (!steps)
        return td_no_memory(err);
    memmove(steps + 1, steps, (size_t)store->count++ * sizeof *steps);
    steps[0] = step;
    store->steps = steps;
    return list_and_prune(store, step, best_step, false, err);
}

enum td_status store_open(struct store *store, const char *run_dir, int keep, struct td_error *err)
{
    *store = (struct store){.keep = keep};
    return path_format(store->folder, err, "%s/" CHECKPOINTS_FOLDER, run_dir);
}

void store_close(struct store *store)
{
    struct td_error unused; /* the next start completes the list too */
    if (store->list_is_short && store->count > 0)
        (void)store_settle(store, store->steps[0], store->best_step, &unused);
    free(store->steps);
}

static enum td_status set_aside(const char *folder, int64_t step, const char *suffix,
                                struct td_error *err)
{
    char from[PATH_MAX], to[PATH_MAX];
    TD_TRY(path_format(from, err, "%s/" STORE_STEM "%" PRId64 "%s", folder, step, suffix));
    TD_TRY(path_format(to, err, "%s.damaged", from));
    for (int copy = 2; path_exists(to); copy++)
        TD_TRY(path_format(to, err, "%s.damaged.%d", from, copy));
    return path_exists(from) ? rename_durably(from, to, err) : TD_OK;
}

/* The index goes last: data without one would be pruned. */
enum td_status store_set_aside_after(const char *folder, int64_t step, struct td_error *err)
{
    int64_t *steps;
    int count;
    enum td_status st = store_list(folder, &steps, &count, err);
    for (int i = 0; st == TD_OK && i < count && steps[i] > step; i++) {
        st = set_aside(folder, steps[i], BUNDLE_DATA_SUFFIX, err);
        if (st == TD_OK)
            st = set_aside(folder, steps[i], BUNDLE_INDEX_SUFFIX, err);
    }
    free(steps);
    return st;
}
