/* TensorFlow V2 checkpoints: PREFIX.index and PREFIX.data-NNNNN-of-NNNNN, named tensors. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

#define BUNDLE_INDEX_SUFFIX ".index"
#define BUNDLE_DATA_SUFFIX ".data-00000-of-00001" /* of the bundles that we write */

/* TensorFlow's DataType numbers. A bundle may hold others. */
enum bundle_type {
    BUNDLE_FLOAT = 1,
    BUNDLE_DOUBLE = 2,
    BUNDLE_INT32 = 3,
    BUNDLE_UINT8 = 4,
    BUNDLE_STRING = 7,
    BUNDLE_INT64 = 9,
    BUNDLE_VARIANT = 21,
};

enum { BUNDLE_MAX_RANK = 8 };

struct bundle_tensor {
    const char *name;
    int type;
    int rank;
    int64_t sizes[BUNDLE_MAX_RANK];
    size_t size_bytes;
    const void *data; /* for writing; NULL in what a reader lists */

    /* Filled by a reader. */
    bool partitioned; /* stored in slices, which cannot be read */
    struct {
        int shard;
        uint64_t offset;
        uint32_t crc; /* masked */
    } stored;
};

/* "float32" */
const char *bundle_type_name(int type);
/* Never negative for a tensor that a reader lists. */
int64_t bundle_element_count(const struct bundle_tensor *tensor);

struct sizes_text {
    char text[21 * BUNDLE_MAX_RANK];
};

/* "5x5x1x32", or "scalar". */
struct sizes_text bundle_format_sizes(int rank, const int64_t *sizes);

/* Tensors may come in any order. The bundle is durable on return. After a failure or a kill, PREFIX
 * is whole or absent: a whole one that was there before stays, or is replaced. */
enum td_status bundle_write(const char *prefix, const struct bundle_tensor *tensors, int count,
                            struct td_error *err);

struct bundle;

/* Reads the index and opens the data, so that pruning cannot take them away. A missing or damaged
 * bundle is TD_BAD_DATA. */
enum td_status bundle_open(const char *prefix, struct bundle **out, struct td_error *err);
void bundle_close(struct bundle *bundle);

const char *bundle_prefix(const struct bundle *bundle);
/* In byte order of their names. */
const struct bundle_tensor *bundle_tensors(const struct bundle *bundle, int *count);
const struct bundle_tensor *bundle_find(const struct bundle *bundle, const char *name);
/* Fills tensor->size_bytes at `out`, and verifies their checksum. */
enum td_status bundle_read(const struct bundle *bundle, const struct bundle_tensor *tensor,
                           void *out, struct td_error *err);
/* Verifies the checksum of every tensor but partitioned ones and variants, in constant memory. */
enum td_status bundle_verify(const struct bundle *bundle, struct td_error *err);
