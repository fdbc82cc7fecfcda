/* What an import holds: `manifest.json`, beside its shards.
 *
 *     {"format_version": 2, "classes": [NAME...], "skipped": COUNT, "problems": [MESSAGE...],
 *      "shards": [{"name": FILE, "bytes": N, "records": N, "fingerprint": HEX}...], "origin": HEX}
 */
#pragma once

#include "pipeline/import/dataset.h"

#define MANIFEST_NAME "manifest.json"

/* Raise it when the same files would import differently: older imports are then made again. */
enum { IMPORT_VERSION = 2 };
enum { MAX_KEPT_PROBLEMS = 1000 };

struct manifest {
    bool outdated; /* an earlier version made it */
    struct source_file *shards;
    int shard_count;
    uint64_t origin; /* as in `struct source`; 0 from release 1.0.0 */
    struct class_names classes;
    int64_t skipped;       /* bad files or rows */
    const char **problems; /* the messages of the first few */
    int problem_count;
};

/* All text is valid UTF-8. */
enum td_status manifest_write(const struct manifest *manifest, const char *dir,
                              struct td_error *err);
/* TD_BAD_DATA unless it is of this version or an earlier one, and its shards are there and of their
 * sizes. */
enum td_status manifest_read(const char *dir, struct arena *arena, struct manifest *out,
                             struct td_error *err);
