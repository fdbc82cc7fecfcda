/* A bundle's index: a table whose empty key holds a header, and whose other keys name tensors. */
#pragma once

#include "base/arena.h"
#include "model/checkpoint/bundle.h"
#include "model/checkpoint/table.h"

enum { BUNDLE_MAX_SHARDS = 4096 };

/* Zero-initialise it. */
struct bundle_index {
    int shards;
    struct bundle_tensor *tensors;
    int count;
    struct buffer storage; /* behind `tensors` */
    struct arena names;
};

/* Damage is TD_BAD_DATA. The caller frees `index` whatever the result. */
enum td_status bundle_index_parse(struct byte_span file, struct bundle_index *index,
                                  struct td_error *err);
void bundle_index_free(struct bundle_index *index);

/* Fills the empty `out`, for tensors of one shard in byte order of their names. */
enum td_status bundle_index_encode(const struct bundle_tensor *tensors, int count,
                                   struct buffer *out, struct td_error *err);
