#include "daemon/trainer/settings_summary.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/trainer/run.h"

/* The dashboard starts with the first five of each kind. */
static const char *const leading_keys[] = {"train.learning_rate", "train.optimizer",
                                           "pipeline.batch_size", "train.schedule"};

static struct hparam hparam_of(const struct setting *setting)
{
    if (setting->numeric)
        return (struct hparam){setting->key, NULL, strtod(setting->value, NULL)};
    return (struct hparam){setting->key, setting->value, NAN};
}

/* Whether it can change the result, and has not been listed already. */
static bool is_further_setting(const struct setting *setting)
{
    static const char *const sections_without_effect[] = {"summary.", "checkpoint.", "log.",
                                                          "run.dir"};
    for (size_t i = 0; i < COUNT_OF(leading_keys); i++)
        if (strcmp(setting->key, leading_keys[i]) == 0)
            return false;
    for (size_t i = 0; i < COUNT_OF(sections_without_effect); i++)
        if (strncmp(setting->key, sections_without_effect[i], strlen(sections_without_effect[i])) ==
            0)
            return false;
    return setting->value[0];
}

enum td_status summarize_settings(struct event_log *log, const struct run *run,
                                  struct td_error *err)
{
    const struct job *job = run->in_force.job;
    struct hparam *hparams = calloc((size_t)job->setting_count + 1, sizeof *hparams);
    if (!hparams)
        return td_no_memory(err);
    int count = 0;
    for (size_t i = 0; i < COUNT_OF(leading_keys); i++) {
        const struct setting *setting = job_find(job, leading_keys[i]);
        if (setting)
            hparams[count++] = hparam_of(setting);
    }
    hparams[count++] = (struct hparam){"layers", job->layer_names, NAN};
    for (int i = 0; i < job->setting_count; i++)
        if (is_further_setting(&job->settings[i]))
            hparams[count++] = hparam_of(&job->settings[i]);

    unsigned suited = target_metrics(&job->pipeline);
    const char *main = metric_names[__builtin_ctz(suited)];
    struct hparam_metric metrics[METRIC_COUNT + 4] = {
        {STREAM_TEST, main}, {STREAM_TEST, "loss"}, {STREAM_TRAIN, "loss"}};
    int shown = 3;
    while (suited &= suited - 1)
        metrics[shown++] = (struct hparam_metric){STREAM_TEST, metric_names[__builtin_ctz(suited)]};
    metrics[shown++] = (struct hparam_metric){STREAM_VALIDATION, main};
    metrics[shown++] = (struct hparam_metric){STREAM_VALIDATION, "loss"};
    summary_hparams(log, hparams, count, metrics, shown);
    free(hparams);
    return TD_OK;
}
