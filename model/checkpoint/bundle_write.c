/* Two files cannot be replaced at once. So when a bundle is written over another, the new data file
 * begins with the whole old one and adds only the tensors that differ: the old index stays true
 * until the new one takes its place. */
#include "model/checkpoint/bundle.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/files.h"
#include "model/checkpoint/index.h"

struct writer {
    char index_path[PATH_MAX], data_path[PATH_MAX];
    struct bundle *old; /* or NULL */
    struct buffer old_data, index;
    struct atomic_file *data;
    struct bundle_tensor *tensors; /* sorted */
    int count;
};

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct bundle_tensor *)a)->name, ((const struct bundle_tensor *)b)->name);
}

static enum td_status sort_tensors(struct writer *writer, const struct bundle_tensor *tensors,
                                   struct td_error *err)
{
    writer->tensors = calloc((size_t)writer->count + 1, sizeof *tensors);
    if (!writer->tensors)
        return td_no_memory(err);
    for (int i = 0; i < writer->count; i++)
        writer->tensors[i] = tensors[i];
    qsort(writer->tensors, (size_t)writer->count, sizeof *tensors, compare_names);
    for (int i = 0; i < writer->count; i++)
        assert(strcmp(i ? writer->tensors[i - 1].name : "", writer->tensors[i].name) < 0);
    return TD_OK;
}

static enum td_status load_old(struct writer *writer, const char *prefix, struct td_error *err)
{
    enum td_status st = bundle_open(prefix, &writer->old, err);
    if (st == TD_OK)
        st = read_file(writer->data_path, SIZE_MAX / 2, &writer->old_data, err);
    return st == TD_BAD_DATA ? TD_OK : st;
}

static const struct bundle_tensor *find_unchanged(const struct writer *writer,
                                                  const struct bundle_tensor *tensor)
{
    const struct bundle_tensor *old = writer->old ? bundle_find(writer->old, tensor->name) : NULL;
    size_t size = tensor->size_bytes;
    bool same = old && size > 0 && old->stored.offset + size <= writer->old_data.size &&
                memcmp(writer->old_data.data + old->stored.offset, tensor->data, size) == 0;
    return same ? old : NULL;
}

static enum td_status write_data(struct writer *writer, struct td_error *err)
{
    uint64_t end = writer->old_data.size;
    TD_TRY(atomic_file_open(writer->data_path, &writer->data, err));
    TD_TRY(atomic_file_write(writer->data, writer->old_data.data, end, err));
    for (int i = 0; i < writer->count; i++) {
        struct bundle_tensor *tensor = &writer->tensors[i];
        const struct bundle_tensor *old = find_unchanged(writer, tensor);
        tensor->stored.crc = crc32c_masked(tensor->data, tensor->size_bytes);
        tensor->stored.offset = old ? old->stored.offset : end;
        if (!old) {
            TD_TRY(atomic_file_write(writer->data, tensor->data, tensor->size_bytes, err));
            end += tensor->size_bytes;
        }
    }
    return atomic_file_commit(writer->data, err);
}

static enum td_status write_both(struct writer *writer, const char *prefix,
                                 const struct bundle_tensor *tensors, struct td_error *err)
{
    TD_TRY(sort_tensors(writer, tensors, err));
    if (path_exists(writer->index_path))
        TD_TRY(load_old(writer, prefix, err));
    TD_TRY(write_data(writer, err));
    TD_TRY(bundle_index_encode(writer->tensors, writer->count, &writer->index, err));
    return replace_file(writer->index_path, writer->index.data, writer->index.size, err);
}

enum td_status bundle_write(const char *prefix, const struct bundle_tensor *tensors, int count,
                            struct td_error *err)
{
    struct writer writer = {.count = count};
    TD_TRY(path_format(writer.index_path, err, "%s" BUNDLE_INDEX_SUFFIX, prefix));
    TD_TRY(path_format(writer.data_path, err, "%s" BUNDLE_DATA_SUFFIX, prefix));
    enum td_status st = write_both(&writer, prefix, tensors, err);
    if (st != TD_OK && !path_exists(writer.index_path))
        unlink(writer.data_path);
    atomic_file_close(writer.data);
    bundle_close(writer.old);
    buffer_free(&writer.old_data);
    buffer_free(&writer.index);
    free(writer.tensors);
    return st;
}
