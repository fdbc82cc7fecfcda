/* Rows of one size in a nameless file, so that what can only be read from start to end (a gzip
 * stream, a CSV file, records) can be written out in any order without being held in memory. */
#pragma once

#include "pipeline/import/shards.h"

struct spool {
    int fd;
    const char *dir;
    size_t row_bytes;
    int64_t count;
    struct buffer pending;
};

/* Close it whatever the outcome. */
enum td_status spool_open(struct spool *spool, const char *dir, size_t row_bytes,
                          struct td_error *err);
void spool_close(struct spool *spool);

enum td_status spool_add(struct spool *spool, const void *rows, size_t count, struct td_error *err);
/* Makes all that was added readable. */
enum td_status spool_flush(struct spool *spool, struct td_error *err);

/* Flushes, and has shards_write call `write` for each row. */
enum td_status spool_write_shards(struct spool *spool, struct import *import, struct items items,
                                  struct td_error *err);
/* Replaces the contents of `out`. Any thread. */
enum td_status spool_read(const struct spool *spool, int64_t first, size_t count,
                          struct buffer *out, struct td_error *err);
