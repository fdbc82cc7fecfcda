#include "daemon/trainer/settings_summary.h"

#include <stdlib.h>
#include <string.h>

#include "daemon/trainer/run.h"

/* The dashboard starts with the first five of each kind. */
static const char *const leading_keys[] = {"train.learning_rate", "train.optimizer",
                                           "pipeline.batch_size", "train.schedule"};

static const struct hparam_metric class_metrics[] = {
    {STREAM_TEST, "accuracy"},       {STREAM_TEST, "loss"},
    {STREAM_TRAIN, "loss"},          {STREAM_TEST, "balanced_accuracy"},
    {STREAM_VALIDATION, "accuracy"}, {STREAM_VALIDATION, "loss"},
};

static const struct hparam_metric value_metrics[] = {
    {STREAM_TEST, "psnr"},       {STREAM_TEST, "loss"},       {STREAM_TRAIN, "loss"},
    {STREAM_VALIDATION, "psnr"}, {STREAM_VALIDATION, "loss"},
};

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

    if (job->pipeline.classes)
        summary_hparams(log, hparams, count, class_metrics, COUNT_OF(class_metrics));
    else
        summary_hparams(log, hparams, count, value_metrics, COUNT_OF(value_metrics));
    free(hparams);
    return TD_OK;
}
