#include "pipeline/import/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/base/files.h"

enum { FLUSH_BYTES = 128 * 1024, ROWS_PER_SHARD = 8192 };

enum td_status spool_open(struct spool *spool, const char *dir, size_t row_bytes,
                          struct td_error *err)
{
    char path[PATH_MAX];
    *spool = (struct spool){.fd = -1, .dir = dir, .row_bytes = row_bytes};
    TD_TRY(path_format(path, err, "%s/spool", dir));
    spool->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (spool->fd < 0 || unlink(path) != 0)
        return td_fail_errno(err, TD_IO, "creating %s", path);
    return TD_OK;
}

void spool_close(struct spool *spool)
{
    if (spool->fd >= 0)
        close(spool->fd);
    buffer_free(&spool->pending);
}

static enum td_status flush(struct spool *spool, struct td_error *err)
{
    TD_TRY(buffer_status(&spool->pending, err));
    if (!write_fully(spool->fd, spool->pending.data, spool->pending.size))
        return td_fail_errno(err, TD_IO, "writing in %s", spool->dir);
    buffer_clear(&spool->pending);
    return TD_OK;
}

enum td_status spool_add(struct spool *spool, const void *row, struct td_error *err)
{
    buffer_append(&spool->pending, row, spool->row_bytes);
    spool->count++;
    return spool->pending.failed || spool->pending.size >= FLUSH_BYTES ? flush(spool, err) : TD_OK;
}

enum td_status spool_write_shards(struct spool *spool, struct import *import, struct items items,
                                  struct td_error *err)
{
    TD_TRY(flush(spool, err));
    items.count = spool->count;
    items.per_shard = ROWS_PER_SHARD;
    items.mix = import->split == SPLIT_TRAIN && import->options->shuffle;
    return shards_write(import, &items, err);
}

enum td_status spool_read(const struct spool *spool, int64_t index, struct buffer *out,
                          struct td_error *err)
{
    buffer_clear(out);
    void *row = buffer_extend(out, spool->row_bytes);
    if (!row)
        return td_no_memory(err);
    ssize_t size = (ssize_t)spool->row_bytes;
    if (TEMP_FAILURE_RETRY(pread(spool->fd, row, spool->row_bytes, index * size)) != size)
        return td_fail_errno(err, TD_IO, "reading in %s", spool->dir);
    return TD_OK;
}
