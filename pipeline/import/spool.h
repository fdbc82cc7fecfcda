/* Keeps items, with the bytes that they borrow, in nameless files. What can only be read from start
 * to end (a gzip stream, a CSV file, records) can then be written out in any order without being
 * held in memory. */
#pragma once

#include "pipeline/import/source_item.h"

struct spool_file {
    int fd;
    uint64_t written;
    struct buffer pending; /* what follows; it is read from here */
};

struct spool {
    const char *dir;
    int64_t count;
    struct buffer models; /* a source_item for each run of those that are alike, as rows are */
    /* The entries end to end; and a uint64_t for where each begins, and for where the last ends. */
    struct spool_file entries, offsets;
    size_t entry_bytes; /* while all have the same size, and otherwise 0 */
};

/* Close it whatever the outcome. */
enum td_status spool_open(struct spool *spool, const char *dir, struct td_error *err);
void spool_close(struct spool *spool);

/* Keeps all but the item's lot, and the offset of a whole record. */
enum td_status spool_add(struct spool *spool, const struct source_item *item, struct td_error *err);
/* `out` borrows from `scratch`. Any thread. */
enum td_status spool_read(const struct spool *spool, int64_t index, struct buffer *scratch,
                          struct source_item *out, struct td_error *err);
