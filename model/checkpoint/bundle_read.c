#include "model/checkpoint/bundle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/files.h"
#include "base/scoped.h"
#include "model/checkpoint/index.h"

enum { CHUNK_BYTES = 64 << 10 };

struct shard {
    const char *path;
    int fd;
    uint64_t size_bytes;
};

struct bundle {
    const char *prefix;
    struct bundle_index index;
    struct shard *shards;
    int open_shards;
    struct arena arena;
};

static enum td_status read_index(struct bundle *bundle, struct td_error *err)
{
    char path[PATH_MAX];
    TD_TRY(path_format(path, err, "%s" BUNDLE_INDEX_SUFFIX, bundle->prefix));
    SCOPED(buffer_free) struct buffer file = {0};
    TD_TRY(read_file(path, TABLE_MAX_BYTES, &file, err));
    struct byte_span bytes = {(const uint8_t *)buffer_text(&file), file.size};
    enum td_status st = bundle_index_parse(bytes, &bundle->index, err);
    return st == TD_OK ? st : td_wrap(err, st, "%s", path);
}

static enum td_status open_shards(struct bundle *bundle, struct td_error *err)
{
    int count = bundle->index.shards;
    bundle->shards = arena_alloc(&bundle->arena, (size_t)count, sizeof *bundle->shards);
    for (int i = 0; i < count; i++) {
        const char *path =
            arena_printf(&bundle->arena, "%s.data-%05d-of-%05d", bundle->prefix, i, count);
        if (!path || !bundle->shards)
            return td_no_memory(err);
        int fd = open(path, O_RDONLY | O_CLOEXEC);
        if (fd < 0)
            return fail_to_read(path, err);
        bundle->shards[bundle->open_shards++] = (struct shard){path, fd, 0};
        struct stat info;
        if (fstat(fd, &info) != 0)
            return fail_to_read(path, err);
        bundle->shards[i].size_bytes = (uint64_t)info.st_size;
    }
    return TD_OK;
}

static enum td_status fail_cut(const struct shard *shard, const struct bundle_tensor *tensor,
                               struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA, "%s: cut short before the end of %s", shard->path,
                   tensor->name);
}

static enum td_status load(struct bundle *bundle, const char *prefix, struct td_error *err)
{
    bundle->prefix = arena_strdup(&bundle->arena, prefix);
    if (!bundle->prefix)
        return td_no_memory(err);
    TD_TRY(read_index(bundle, err));
    TD_TRY(open_shards(bundle, err));
    for (int i = 0; i < bundle->index.count; i++) {
        const struct bundle_tensor *tensor = &bundle->index.tensors[i];
        const struct shard *shard = &bundle->shards[tensor->stored.shard];
        if (tensor->stored.offset + tensor->size_bytes > shard->size_bytes)
            return fail_cut(shard, tensor, err);
    }
    return TD_OK;
}

enum td_status bundle_open(const char *prefix, struct bundle **out, struct td_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return td_no_memory(err);
    enum td_status st = load(*out, prefix, err);
    if (st != TD_OK) {
        bundle_close(*out);
        *out = NULL;
    }
    return st;
}

void bundle_close(struct bundle *bundle)
{
    if (!bundle)
        return;
    for (int i = 0; i < bundle->open_shards; i++)
        close(bundle->shards[i].fd);
    bundle_index_free(&bundle->index);
    arena_free(&bundle->arena);
    free(bundle);
}

const char *bundle_prefix(const struct bundle *bundle)
{
    return bundle->prefix;
}

const struct bundle_tensor *bundle_tensors(const struct bundle *bundle, int *count)
{
    *count = bundle->index.count;
    return bundle->index.tensors;
}

static int compare_name(const void *name, const void *tensor)
{
    return strcmp(name, ((const struct bundle_tensor *)tensor)->name);
}

const struct bundle_tensor *bundle_find(const struct bundle *bundle, const char *name)
{
    const struct bundle_index *index = &bundle->index;
    if (index->count == 0)
        return NULL;
    return bsearch(name, index->tensors, (size_t)index->count, sizeof *index->tensors,
                   compare_name);
}

/* A string tensor begins with a varint length per string, and its checksum takes each of these as
 * a u32 instead. Returns the bytes taken, which is fewer than all if they end within a length. */
static size_t extend_checksum(uint32_t *crc, int64_t *lengths_left, struct byte_span bytes)
{
    struct byte_span rest = bytes;
    for (uint64_t length; *lengths_left > 0; --*lengths_left) {
        if (!take_varint(&rest, &length))
            return bytes.size - rest.size;
        *crc = crc32c_extend(*crc, &(uint32_t){(uint32_t)length}, sizeof(uint32_t));
    }
    *crc = crc32c_extend(*crc, rest.data, rest.size);
    return bytes.size;
}

/* Reads into `out`, or only verifies if that is NULL. */
static enum td_status pass_over(const struct bundle *bundle, const struct bundle_tensor *tensor,
                                uint8_t *out, struct td_error *err)
{
    const struct shard *shard = &bundle->shards[tensor->stored.shard];
    int64_t lengths_left = tensor->type == BUNDLE_STRING ? bundle_element_count(tensor) : 0;
    uint32_t crc = 0;
    uint8_t chunk[CHUNK_BYTES];
    size_t done = 0;
    for (size_t taken = 1; taken > 0 && done < tensor->size_bytes; done += taken) {
        uint8_t *room = out ? out + done : chunk;
        size_t left = tensor->size_bytes - done;
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(shard->fd, room, left < CHUNK_BYTES ? left : CHUNK_BYTES,
                                     (off_t)(tensor->stored.offset + done)));
        if (got <= 0)
            return got == 0 ? fail_cut(shard, tensor, err) : fail_to_read(shard->path, err);
        taken = extend_checksum(&crc, &lengths_left, (struct byte_span){room, (size_t)got});
    }
    if (done < tensor->size_bytes || crc32c_mask(crc) != tensor->stored.crc)
        return td_fail(err, TD_BAD_DATA, "%s: %s: checksum mismatch", shard->path, tensor->name);
    return TD_OK;
}

enum td_status bundle_read(const struct bundle *bundle, const struct bundle_tensor *tensor,
                           void *out, struct td_error *err)
{
    if (tensor->partitioned)
        return td_fail(err, TD_BAD_DATA,
                       "%s: %s is a partitioned variable, which is not supported; have TensorFlow "
                       "save it without a partitioner",
                       bundle->prefix, tensor->name);
    return pass_over(bundle, tensor, out, err);
}

enum td_status bundle_verify(const struct bundle *bundle, struct td_error *err)
{
    for (int i = 0; i < bundle->index.count; i++) {
        const struct bundle_tensor *tensor = &bundle->index.tensors[i];
        if (!tensor->partitioned && tensor->type != BUNDLE_VARIANT)
            TD_TRY(pass_over(bundle, tensor, NULL, err));
    }
    return TD_OK;
}
