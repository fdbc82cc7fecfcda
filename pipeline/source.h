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

/* -1 unless all have been counted. */
static inline int64_t source_count_records(const struct source_file *files, int count)
{
    int64_t records = 0;
    for (int i = 0; i < count && records >= 0; i++)
        records = files[i].records < 0 ? -1 : records + files[i].records;
    return records;
}

struct source {
    const char *name;                           /* as the job gives it, for messages */
    struct source_file *files;                  /* in byte order of their paths */
    int file_count;                             /* 0 if the job has no such split */
    const char *input_feature, *target_feature; /* the keys in each record */
    bool imported;
    uint64_t fingerprint; /* of all the record files */
    /* Of the names and contents of the files that were imported, and of the keys that shape the
     * import. No change to a reader alters it. 0 if unknown, and for records used where they lie.
     */
    uint64_t origin;
};

enum data_change {
    DATA_SAME,
    DATA_READ_DIFFERENTLY, /* the same files give other records, as after a fix to a decoder */
    DATA_CHANGED,
};

/* Compares a split with what a run has stored of it. Release 1.0.0 stored no origin: give 0. */
static inline enum data_change source_compare(const struct source *now, uint64_t fingerprint,
                                              uint64_t origin)
{
    if (now->fingerprint == fingerprint)
        return DATA_SAME;
    return origin != 0 && now->origin == origin ? DATA_READ_DIFFERENTLY : DATA_CHANGED;
}
