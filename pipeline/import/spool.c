#include "pipeline/import/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/files.h"

enum { FLUSH_BYTES = 1 << 20 };

/* How an item differs from its model. Its bytes follow. */
struct entry {
    int64_t index;
    int32_t model, label;
};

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
    buffer_free(&spool->models);
}

/* Only between entries, so that none lies partly in the file. */
static enum td_status flush_if_full(struct spool_file *file, const char *dir, struct td_error *err)
{
    TD_TRY(buffer_status(&file->pending, err));
    if (file->pending.size < FLUSH_BYTES)
        return TD_OK;
    if (!write_fully(file->fd, file->pending.data, file->pending.size))
        return td_fail_errno(err, TD_IO, "writing in %s", dir);
    file->written += file->pending.size;
    buffer_clear(&file->pending);
    return TD_OK;
}

/* The parts that one file holds in great number have one form, type and shape. */
static bool are_alike(const struct source_item *a, const struct source_item *b)
{
    return a->input.bytes.data && a->input.file == b->input.file && a->bad == b->bad;
}

enum td_status spool_add(struct spool *spool, const struct source_item *item, struct td_error *err)
{
    int32_t models = (int32_t)(spool->models.size / sizeof *item);
    if (models == 0 || !are_alike(item, (struct source_item *)spool->models.data + models - 1)) {
        buffer_append(&spool->models, item, sizeof *item);
        TD_TRY(buffer_status(&spool->models, err));
        models++;
    }
    struct buffer *pending = &spool->entries.pending;
    size_t start = pending->size;
    buffer_append(pending, &(struct entry){item->index, models - 1, item->label},
                  sizeof(struct entry));
    source_item_copy(item, pending);
    size_t size = pending->size - start;
    spool->entry_bytes = spool->count++ == 0 || size == spool->entry_bytes ? size : 0;
    uint64_t end = spool->entries.written + pending->size;
    buffer_append(&spool->offsets.pending, &end, sizeof end);
    TD_TRY(flush_if_full(&spool->entries, spool->dir, err));
    return flush_if_full(&spool->offsets, spool->dir, err);
}

static enum td_status read_at(const struct spool *spool, const struct spool_file *file,
                              uint64_t offset, void *out, size_t size, struct td_error *err)
{
    if (offset >= file->written)
        memcpy(out, file->pending.data + (offset - file->written), size);
    else if (TEMP_FAILURE_RETRY(pread(file->fd, out, size, (off_t)offset)) != (ssize_t)size)
        return td_fail_errno(err, TD_IO, "reading in %s", spool->dir);
    return TD_OK;
}

enum td_status spool_read(const struct spool *spool, int64_t index, struct buffer *scratch,
                          struct source_item *out, struct td_error *err)
{
    uint64_t ends[2];
    for (uint64_t i = 0; i < 2; i++) {
        uint64_t at = (uint64_t)index + i;
        ends[i] = at * spool->entry_bytes;
        if (spool->entry_bytes == 0)
            TD_TRY(read_at(spool, &spool->offsets, at * sizeof at, &ends[i], sizeof at, err));
    }
    buffer_clear(scratch);
    struct entry *entry = buffer_extend(scratch, ends[1] - ends[0]);
    if (!entry)
        return td_no_memory(err);
    TD_TRY(read_at(spool, &spool->entries, ends[0], entry, scratch->size, err));
    *out = ((const struct source_item *)spool->models.data)[entry->model];
    out->index = entry->index;
    out->label = entry->label;
    out->input.bytes.size = scratch->size - sizeof *entry - out->target.bytes.size;
    source_item_point(out, entry + 1);
    return TD_OK;
}
