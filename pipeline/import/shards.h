/* Writes an import's items as record files, on all its threads. Each shard is a fixed stretch of a
 * fixed order and has one writer, so the files never depend on timing or the number of threads. */
#pragma once

#include "pipeline/import/import.h"
#include "pipeline/record/example.h"

struct shard;

struct items {
    int64_t count;
    int64_t per_shard; /* at least, unless there are fewer in all */
    /* Adds one item's records. Called on several threads at once; `scratch` is the thread's own.
     * TD_BAD_DATA leaves the item out, if bad ones are skipped. */
    enum td_status (*write)(const void *context, int64_t index, struct buffer *scratch,
                            struct shard *shard, struct td_error *err);
    const void *context;
};

/* Fills the manifest's shards. */
enum td_status shards_write(struct import *import, const struct items *items, struct td_error *err);

/* One side of an example, in the form in which it is stored (docs/data.md). */
struct stored_tensor {
    enum { STORED_NOTHING, STORED_LABEL, STORED_RAW, STORED_FLOATS, STORED_ENCODED } form;
    int64_t label;
    struct samples samples; /* borrowed; of an encoded picture, just the shape */
    struct byte_span encoded;
};

enum td_status shard_add_example(struct shard *shard, const struct stored_tensor *input,
                                 const struct stored_tensor *target, struct td_error *err);
enum td_status shard_add_record(struct shard *shard, const void *data, size_t size,
                                struct td_error *err);
