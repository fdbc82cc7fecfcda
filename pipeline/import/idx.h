/* IDX files, as MNIST comes in, gzipped or not:
 *
 *     u8 0 | u8 0 | u8 type | u8 rank | u32 size of each dimension | the values
 *
 * all big-endian. The first dimension counts the items. Errors name the file. */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/status.h"
#include "pipeline/codec/samples.h"

enum { IDX_MAGIC_BYTES = 4 };

bool idx_has_magic(const uint8_t head[static IDX_MAGIC_BYTES]);

struct idx_header {
    enum sample_type type;
    int64_t count;
    struct shape shape; /* of one item; a label is a vector of 1 */
};

struct idx_reader;

/* Borrows `path`. Close `out` whatever the result. */
enum td_status idx_open(const char *path, struct idx_reader **out, struct idx_header *header,
                        struct td_error *err);
/* Accepts NULL. */
void idx_close(struct idx_reader *reader);

/* Reads one item, in this machine's byte order. TD_END comes after the last, and only if the file
 * ends there intact. */
enum td_status idx_next(struct idx_reader *reader, void *item, struct td_error *err);

/* Finds `train-labels-idx1-ubyte` beside `train-images-idx3-ubyte`, either with or without .gz. */
enum td_status idx_find_labels(const char *images, char labels[static PATH_MAX],
                               struct td_error *err);
