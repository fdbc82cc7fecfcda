#include "daemon/trainer/label_check.h"

#include <math.h>

#include "base/log.h"
#include "pipeline/survey.h"
#include "pipeline/target/target.h"

/* Enough to show a problem, without reading a large source twice. `trainctl check` reads it all. */
enum { MAX_RECORDS = 100000, MAX_DECODED_RECORDS = 2000 };

static bool in_time(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)activity, (void)done, (void)total;
    const struct label_check *search = context;
    return monotonic_seconds() < search->deadline_seconds;
}

static void warn(void *context, const char *message)
{
    (void)context;
    log_warning("%s", message);
}

/* Training reports whatever is wrong with a record or a file. */
static void ignore(void *context, const char *message)
{
    (void)context, (void)message;
}

static void *search_main(void *argument)
{
    struct label_check *search = argument;
    struct survey_request request = {
        .options = search->options,
        .source = &search->data->splits[SPLIT_TRAIN],
        .max_records = target_is_label(search->options) ? MAX_RECORDS : MAX_DECODED_RECORDS,
        .labels_only = true,
        .problem = ignore,
        .progress = &(struct progress){in_time, search},
    };
    struct survey survey = {0};
    struct td_error err;
    if (survey_run(&request, &survey, &err) == TD_OK && survey.records > 0)
        survey_warn(&survey, search->options, &search->data->classes, warn, NULL);
    survey_free(&survey);
    return NULL;
}

enum td_status label_check_start(struct label_check *search, const struct pipeline_options *options,
                                 const struct dataset *data, struct td_error *err)
{
    if (!options->classes)
        return TD_OK;
    search->options = options;
    search->data = data;
    search->deadline_seconds = INFINITY;
    return thread_start(&search->thread, "survey", search_main, search, err);
}

void label_check_end(struct label_check *search, double grace_seconds)
{
    search->deadline_seconds = monotonic_seconds() + grace_seconds;
    thread_join(&search->thread);
}
