/* A job's data as record files: finds them, or imports what is not records. */
#pragma once

#include "daemon/base/arena.h"
#include "daemon/base/progress.h"
#include "pipeline/options.h"
#include "pipeline/source.h"

struct class_names {
    const char **names;
    int count; /* 0 when the data gives its classes no names */
};

struct dataset {
    struct source splits[SPLIT_COUNT];
    struct class_names classes;
    int64_t skipped_files; /* training files that on_error = skip left out of the import */
    struct arena arena;
};

struct dataset_request {
    const struct pipeline_options *options;
    const char *records_dir; /* where imports live between runs; created when needed */
    int threads;
    /* When set, class folders take these numbers instead of those of the training data. */
    const struct class_names *classes;
    bool read_only; /* another process has imported: use its files, and fail if they are stale */
    const struct progress *progress;
};

/* Prepares each split that the options name. An import is reused while its files and the keys that
 * shape it are unchanged, and a kill at any moment leaves nothing that would be mistaken for one.
 * Files that an earlier dataset lists stay readable until dataset_remove_stale. */
enum td_status dataset_open(const struct dataset_request *request, struct dataset **out,
                            struct td_error *err);
void dataset_remove_stale(const struct dataset *dataset, const char *records_dir);
void dataset_close(struct dataset *dataset);
