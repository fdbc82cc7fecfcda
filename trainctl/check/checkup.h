/* A rehearsal of a job's start: reads all its data and builds its model, going on past each
 * problem. It writes only to a temporary folder, which it removes. */
#pragma once

#include <limits.h>

#include "base/progress.h"
#include "config/job.h"
#include "pipeline/import/dataset.h"
#include "pipeline/survey.h"
#include "session/derived.h"

/* Bad files, rows and records beyond these, in one split, are only counted. */
enum { MAX_LISTED_ITEMS = 1000 };

enum severity {
    SEVERITY_WARNING,
    SEVERITY_ERROR, /* the daemon would fail */
    SEVERITY_COUNT,
};

struct problem {
    enum severity severity;
    const char *message;
};

struct checked_split {
    struct dataset *data; /* NULL unless it could be opened */
    bool read;            /* to its end; then the survey is valid */
    struct survey survey;
};

struct checkup {
    const struct job *job;
    struct checked_split splits[SPLIT_COUNT];
    struct class_names classes; /* as the training data names them */
    struct model *model;        /* NULL if the layers do not fit */
    double memory_bytes;        /* 0 if unknown */

    const struct problem *problems;
    int problem_count;
    int64_t found[SEVERITY_COUNT]; /* listed or not */
    enum td_status verdict;        /* what the daemon would end with first */
    struct td_error first_error;

    const struct progress *progress;
    char records_dir[PATH_MAX];
    struct buffer list; /* behind `problems` */
    int64_t listed_items;
    bool items_known;       /* the bad ones of the split being read have been noted */
    struct derived derived; /* only its architectures */
    struct model_options model_options;
    struct arena arena;
};

/* Problems of the job or its data do not fail the call. Free `out` whatever the outcome. */
enum td_status checkup_run(const struct job *job, const struct progress *progress,
                           struct checkup *out, struct td_error *err);
void checkup_free(struct checkup *checkup);
