/* Entries in a nameless file, so that what can only be read from start to end (a gzip stream, a
 * CSV file, records) can be written out in any order without being held in memory. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct spool {
    const char *dir;
    int64_t count;
    /* The entries end to end; and a uint64_t for where each begins, and for where the last ends. */
    struct spool_file {
        int fd;
        uint64_t written;
        struct buffer pending;
    } entries, offsets;
};

/* Close it whatever the outcome. */
enum td_status spool_open(struct spool *spool, const char *dir, struct td_error *err);
void spool_close(struct spool *spool);

/* An entry is what is appended to the buffer between these two calls. */
struct buffer *spool_begin(struct spool *spool);
enum td_status spool_end(struct spool *spool, struct td_error *err);
/* Makes all that was added readable. */
enum td_status spool_flush(struct spool *spool, struct td_error *err);

/* Replaces the contents of `out`. Any thread. */
enum td_status spool_read(const struct spool *spool, int64_t index, struct buffer *out,
                          struct td_error *err);
