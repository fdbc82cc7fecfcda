/* One look at a source, for what a job leaves to its data and for the label problems in it. */
#pragma once

#include "base/buffer.h"
#include "base/progress.h"
#include "base/status.h"
#include "pipeline/options.h"
#include "pipeline/source.h"
#include "pipeline/target/class_names.h"

struct survey_request {
    const struct pipeline_options *options;
    const struct source *source;
    int64_t max_records; /* 0 for all */
    bool labels_only;    /* no more is decoded than classes need, and the means and deviations stay
                            unset */
    bool hash_inputs;
    /* Gets each bad record's message, and the survey goes on. When NULL, on_error decides. */
    void (*problem)(void *context, const char *message);
    void *context;
    const struct progress *progress;
};

struct survey {
    int64_t records, bad_records; /* good and bad ones seen */
    bool complete;                /* max_records did not cut it short */
    int64_t *class_counts;        /* [classes], of examples or of pixels; or NULL */
    /* Of each channel, after mapping onto `range`. A constant channel has a deviation of 1. */
    struct channel_values input_mean, input_stddev, target_mean, target_stddev;
    /* In the order of training, how far the classes within a shuffle window are from those of the
     * whole: 0 when mixed, near 1 when sorted by class. */
    double unmixed;
    struct target_style style; /* of the first target that shows more than class 0 */
    /* The records state a height and a width, which are those of the input's shape exchanged. */
    bool sides_swapped;
    struct buffer input_hashes; /* if asked for: a uint64_t of each input's decoded values */
};

/* The result does not depend on the number of threads. */
enum td_status survey_run(const struct survey_request *request, struct survey *out,
                          struct td_error *err);
void survey_free(struct survey *survey);

/* The types of the samples in the first record. Those that it does not show are left alone. */
enum td_status survey_types(const struct pipeline_options *options, const struct source *source,
                            struct found_type *input, struct found_type *target,
                            struct td_error *err);

/* Calls `warn` for each problem: classes that the window cannot mix, labels that start at 1, empty,
 * tiny or dominant classes, and raw pictures whose height and width are swapped. An incomplete
 * survey reports only what it can be sure of. */
void survey_warn(const struct survey *survey, const struct pipeline_options *options,
                 const struct class_names *names, void (*warn)(void *context, const char *message),
                 void *context);
