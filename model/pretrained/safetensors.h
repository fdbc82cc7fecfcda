/* Reads a safetensors file:
 *
 *   8 bytes   the length of the header, little-endian
 *   header    JSON: {"NAME": {"dtype": "F32", "shape": [64, 3], "data_offsets": [BEGIN, END]}, ...}
 *   data      the tensors, little-endian and row-major, with no gaps and no overlaps
 *
 * All that is wrong with a file is TD_BAD_DATA, and the message names it. */
#pragma once

#include <stdint.h>

#include "base/status.h"

enum { SAFETENSORS_MAX_HEADER_BYTES = 4 << 20, SAFETENSORS_MAX_RANK = 8 };

struct safetensor {
    const char *name, *type; /* "conv1.weight", "F32" */
    int rank;
    int64_t sizes[SAFETENSORS_MAX_RANK];
    uint64_t count;      /* of elements */
    uint64_t begin, end; /* in the data */
};

struct safetensors;

/* Checks the whole header against the file's length, and reads no tensor yet. */
enum td_status safetensors_open(const char *path, struct safetensors **out, struct td_error *err);
void safetensors_close(struct safetensors *file);

/* In the order of their names. */
const struct safetensor *safetensors_list(const struct safetensors *file, size_t *count);
/* Or NULL. */
const struct safetensor *safetensors_find(const struct safetensors *file, const char *name);

/* Fills `tensor->count` floats from an F32, F16 or BF16 tensor. NaN and infinity are refused. */
enum td_status safetensors_read(const struct safetensors *file, const struct safetensor *tensor,
                                float *out, struct td_error *err);
