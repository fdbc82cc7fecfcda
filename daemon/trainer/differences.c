#include "daemon/trainer/differences.h"

#include <string.h>

#include "base/files.h"
#include "base/json.h"
#include "base/log.h"
#include "model/checkpoint/bundle.h"

static void describe(const struct job_change *change, struct td_error *words)
{
    td_error_set(words, "%s changed from %s to %s", change->key,
                 *change->before ? change->before : "unset",
                 *change->after ? change->after : "unset");
}

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The same checkpoint is in another folder, as after a move of the whole project. */
static bool only_moved(const struct job_change *change)
{
    char index[PATH_MAX];
    struct td_error err;
    return strcmp(change->key, "train.init_from") == 0 &&
           strcmp(basename(change->before), basename(change->after)) == 0 &&
           path_format(index, &err, "%s" BUNDLE_INDEX_SUFFIX, change->before) == TD_OK &&
           !path_exists(index) && !path_exists(change->before);
}

static bool leaves_model_alone(const char *key)
{
    static const char *const keys[] = {"run.dir",
                                       "run.start",
                                       "run.promote",
                                       "run.threads",
                                       "pipeline.num_threads",
                                       "pipeline.kept_features_mb"};
    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (strcmp(key, keys[i]) == 0)
            return true;
    return false;
}

static void classify(void *context, const struct job_change *change)
{
    struct differences *all = context;
    const char *key = change->key;
    if (only_moved(change))
        return;
    if (all->count++ == 0 || change->kind > all->worst) {
        all->worst = change->kind;
        describe(change, &all->worst_change);
    }
    all->learning_rate |= strcmp(key, "train.learning_rate") == 0;
    all->scoring |= strcmp(key, "evaluate.metric") == 0 || strcmp(key, "evaluate.examples") == 0;
    all->measure |= all->scoring || strcmp(key, "evaluate.use") == 0;
    bool source = (starts_with(key, "data.train") || starts_with(key, "data.validation") ||
                   starts_with(key, "data.test")) &&
                  !strstr(key, "_fraction");
    all->training_source |= starts_with(key, "data.train");
    all->any_source |= source;
    all->beyond_place |= !source && !leaves_model_alone(key);
}

struct differences differences_between(const struct job *before, const struct job *after)
{
    struct differences all = {.worst = KEY_LIVE};
    job_compare(before, after, classify, &all);
    return all;
}

static void log_change(void *context, const struct job_change *change)
{
    (void)context;
    struct td_error words;
    describe(change, &words);
    log_info("%s", words.message);
}

void differences_log(const struct job *before, const struct job *after)
{
    job_compare(before, after, log_change, NULL);
}

static void list_change(void *context, const struct job_change *change)
{
    json_t **list = context;
    *list = json_appended(*list,
                          json_pack("{s:o, s:o, s:o}", "key", json_text(change->key), "before",
                                    json_text(change->before), "after", json_text(change->after)));
}

json_t *differences_to_json(const struct job *before, const struct job *after)
{
    json_t *list = json_array();
    job_compare(before, after, list_change, &list);
    return list;
}
