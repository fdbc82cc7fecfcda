#include "pipeline/import/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"

enum { FLUSH_BYTES = 128 * 1024 };

static enum td_status create(struct spool_file *file, const char *dir, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s/spool", dir));
    file->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (file->fd < 0 || unlink(path) != 0)
        return td_fail_errno(err, TD_IO, "creating %s", path);
    return TD_OK;
}

enum td_status spool_open(struct spool *spool, const char *dir, struct td_error *err)
{
    *spool = (struct spool){.dir = dir, .entries.fd = -1, .offsets.fd = -1};
    buffer_append(&spool->offsets.pending, &(uint64_t){0}, sizeof(uint64_t));
    TD_TRY(create(&spool->entries, dir, err));
    return create(&spool->offsets, dir, err);
}

static void destroy(struct spool_file *file)
{
    if (file->fd >= 0)
        close(file->fd);
    buffer_free(&file->pending);
}

void spool_close(struct spool *spool)
{
    destroy(&spool->entries);
    destroy(&spool->offsets);
}

static enum td_status flush(struct spool_file *file, const char *dir, struct td_error *err)
{
    TD_TRY(buffer_status(&file->pending, err));
    if (!write_fully(file->fd, file->pending.data, file->pending.size))
        return td_fail_errno(err, TD_IO, "writing in %s", dir);
    file->written += file->pending.size;
    buffer_clear(&file->pending);
    return TD_OK;
}

enum td_status spool_flush(struct spool *spool, struct td_error *err)
{
    TD_TRY(flush(&spool->entries, spool->dir, err));
    return flush(&spool->offsets, spool->dir, err);
}

struct buffer *spool_begin(struct spool *spool)
{
    return &spool->entries.pending;
}

enum td_status spool_end(struct spool *spool, struct td_error *err)
{
    const struct buffer *pending = &spool->entries.pending;
    uint64_t end = spool->entries.written + pending->size;
    buffer_append(&spool->offsets.pending, &end, sizeof end);
    spool->count++;
    return pending->failed || pending->size >= FLUSH_BYTES ? spool_flush(spool, err) : TD_OK;
}

static enum td_status read_at(const struct spool *spool, int fd, void *out, size_t size,
                              uint64_t offset, struct td_error *err)
{
    if (TEMP_FAILURE_RETRY(pread(fd, out, size, (off_t)offset)) != (ssize_t)size)
        return td_fail_errno(err, TD_IO, "reading in %s", spool->dir);
    return TD_OK;
}

enum td_status spool_read(const struct spool *spool, int64_t index, struct buffer *out,
                          struct td_error *err)
{
    uint64_t ends[2];
    TD_TRY(
        read_at(spool, spool->offsets.fd, ends, sizeof ends, (uint64_t)index * sizeof *ends, err));
    buffer_clear(out);
    if (!buffer_extend(out, ends[1] - ends[0]))
        return td_no_memory(err);
    return read_at(spool, spool->entries.fd, out->data, out->size, ends[0], err);
}
