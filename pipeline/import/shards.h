/* Writes an import's items as record files, on all its threads. Each shard is a fixed stretch of a
 * fixed order and has one writer, so the files never depend on timing or the number of threads. */
#pragma once

#include "pipeline/import/import.h"

struct items {
    int64_t count;
    int64_t per_shard; /* at least, unless there are fewer in all */
    /* Appends one item's record, if it has one. Called on several threads at once; `scratch` is the
     * thread's own. TD_BAD_DATA leaves the item out, if bad ones are skipped. */
    enum td_status (*write)(const struct import *import, const void *context, int64_t index,
                            struct buffer *scratch, struct buffer *out, struct td_error *err);
    const void *context;
    /* Gets each item that has a record, in the records' order, on the caller's thread; or NULL. */
    enum td_status (*written)(const struct import *import, const void *context, int64_t index,
                              struct td_error *err);
};

/* Fills the manifest's shards. */
enum td_status shards_write(struct import *import, const struct items *items, struct td_error *err);
