/* A small source of each kind, in the working directory, and what its import holds. */
#pragma once

#include "pipeline/import/dataset.h"

enum sample_source {
    CLASS_FOLDERS,
    PAIRED_FOLDERS,
    IDX_FILES,
    CSV_FILE,
    RECORD_FILE,
    SOURCE_COUNT
};
enum { SOURCE_EXAMPLES = 12 };

/* Writes the files. The job holds a part of them out for testing. */
struct pipeline_options write_source(enum sample_source source);
void write_picture(const char *path, int value);

/* Imports into "records", on one thread. */
struct dataset_request request_for(const struct pipeline_options *options);

/* Opens the dataset, removes stale imports, and hashes the bytes of all its shards. */
uint64_t import_and_hash(const struct dataset_request *request);

/* The paths that match the glob. */
int count_paths(const char *pattern);
