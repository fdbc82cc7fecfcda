#include "pipeline/import/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"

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

enum td_status spool_flush(struct spool *spool, struct td_error *err)
{
    TD_TRY(buffer_status(&spool->pending, err));
    if (!write_fully(spool->fd, spool->pending.data, spool->pending.size))
        return td_fail_errno(err, TD_IO, "writing in %s", spool->dir);
    buffer_clear(&spool->pending);
    return TD_OK;
}

enum td_status spool_add(struct spool *spool, const void *rows, size_t count, struct td_error *err)
{
    buffer_append(&spool->pending, rows, count * spool->row_bytes);
    spool->count += (int64_t)count;
    return spool->pending.failed || spool->pending.size >= FLUSH_BYTES ? spool_flush(spool, err)
                                                                       : TD_OK;
}

enum td_status spool_write_shards(struct spool *spool, struct import *import, struct items items,
                                  struct td_error *err)
{
    TD_TRY(spool_flush(spool, err));
    items.count = spool->count;
    items.per_shard = ROWS_PER_SHARD;
    return shards_write(import, &items, err);
}

enum td_status spool_read(const struct spool *spool, int64_t first, size_t count,
                          struct buffer *out, struct td_error *err)
{
    buffer_clear(out);
    size_t size = count * spool->row_bytes;
    void *rows = buffer_extend(out, size);
    if (!rows)
        return td_no_memory(err);
    off_t offset = first * (off_t)spool->row_bytes;
    if (TEMP_FAILURE_RETRY(pread(spool->fd, rows, size, offset)) != (ssize_t)size)
        return td_fail_errno(err, TD_IO, "reading in %s", spool->dir);
    return TD_OK;
}
