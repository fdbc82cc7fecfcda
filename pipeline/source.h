/* One split of a job's data, once it is record files. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct source_file {
    const char *path;
    uint64_t size_bytes;
    /* Changes when the contents may have, and not when the same data is imported again, or the
     * run directory moves. */
    uint64_t fingerprint;
    int64_t records; /* -1 until someone has counted them */
};

struct source {
    const char *name;                           /* as the job gives it, for messages */
    struct source_file *files;                  /* in byte order of their paths */
    int file_count;                             /* 0 if the job has no such split */
    const char *input_feature, *target_feature; /* the keys in each record */
    bool imported;
    uint64_t fingerprint; /* of all the files */
};
