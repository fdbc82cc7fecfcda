/* A job's data as record files: finds them, or imports what is not records. */
#pragma once

#include "base/arena.h"
#include "base/progress.h"
#include "pipeline/options.h"
#include "pipeline/source.h"
#include "pipeline/target/class_names.h"

struct dataset {
    struct source splits[SPLIT_COUNT];
    struct class_names classes;
    int64_t skipped_files; /* training files that on_error = skip left out of the import */
    int64_t skipped_evaluation_files; /* the same, of validation and test */
    int locks[SPLIT_COUNT];           /* keep other processes from removing the imports */
    struct arena arena;
};

struct example_name {
    const char *path;
    int64_t index; /* of the page, row or record, as in messages; -1 for a whole file */
    int64_t order; /* its place in the split, from 0; bad examples may leave gaps */
};

struct dataset_request {
    const struct pipeline_options *options;
    const char *records_dir; /* where imports live between runs; created when needed */
    int threads;
    /* When set, class folders take these numbers instead of those of the training data. */
    const struct class_names *classes;
    bool read_only; /* another process has imported: use its files, and fail if they are stale */
    const struct progress *progress;
    bool copy_records; /* import record files too, instead of using them where they lie */
    unsigned splits;   /* 1 << split for each one wanted; 0 for all */
    /* Gets the message for each bad file or row, which is then left out. When NULL, on_error
     * decides. Called on the caller's thread. What is wrong with a whole source is still an error.
     */
    void (*problem)(void *context, const char *message);
    /* Gets each remark on data that is being imported, such as a file left out. NULL logs them. */
    void (*warn)(void *context, const char *message);
    /* Gets the name of each example of a new import, in the order of the records and on the
     * caller's thread; or NULL. Imports do not store names, so one that is reused gives none. */
    void (*imported)(void *context, struct example_name name);
    void *context;
};

/* Prepares each split that the options name. An import is reused while its files and the keys that
 * shape it are unchanged, and a kill at any moment leaves nothing that would be mistaken for one.
 * Several processes may share `records_dir`. */
enum td_status dataset_open(const struct dataset_request *request, struct dataset **out,
                            struct td_error *err);
/* Removes the imports that no open dataset, in any process, uses. */
void dataset_remove_stale(const char *records_dir);
/* Accepts NULL. */
void dataset_close(struct dataset *dataset);
