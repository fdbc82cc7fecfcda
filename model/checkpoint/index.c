#include "model/checkpoint/index.h"

#include <stdio.h>
#include <string.h>

#include "base/message.h"
#include "base/scoped.h"
#include "model/checkpoint/bundle.pb-c.h"

enum { BUNDLE_VERSION = 1 };

static const struct {
    const char *name;
    size_t size_bytes; /* 0 if it varies */
} types[] = {
    [1] = {"float32", 4},      [2] = {"float64", 8},   [3] = {"int32", 4},
    [4] = {"uint8", 1},        [5] = {"int16", 2},     [6] = {"int8", 1},
    [7] = {"string", 0},       [8] = {"complex64", 8}, [9] = {"int64", 8},
    [10] = {"bool", 1},        [14] = {"bfloat16", 2}, [17] = {"uint16", 2},
    [18] = {"complex128", 16}, [19] = {"float16", 2},  [21] = {"variant", 0},
    [22] = {"uint32", 4},      [23] = {"uint64", 8},
};

static bool is_known(int type)
{
    return type >= 0 && (size_t)type < COUNT_OF(types) && types[type].name;
}

const char *bundle_type_name(int type)
{
    return is_known(type) ? types[type].name : "unknown";
}

int64_t bundle_element_count(const struct bundle_tensor *tensor)
{
    int64_t count = 1;
    for (int i = 0; i < tensor->rank; i++)
        if (tensor->sizes[i] < 0 || __builtin_mul_overflow(count, tensor->sizes[i], &count))
            return -1;
    return count;
}

struct sizes_text bundle_format_sizes(int rank, const int64_t *sizes)
{
    struct sizes_text out = {"scalar"};
    for (int i = 0, length = 0; i < rank; i++)
        length += snprintf(out.text + length, sizeof out.text - (size_t)length, "%s%lld",
                           i ? "x" : "", (long long)sizes[i]);
    return out;
}

static enum td_status parse_header(struct bundle_index *index, struct byte_span value,
                                   struct arena *scratch, struct td_error *err)
{
    void *message;
    TD_TRY(message_unpack(&bundle__header__descriptor, value.data, value.size, scratch, &message,
                          err));
    const Bundle__Header *header = message;
    if (header->num_shards < 1)
        return td_fail(err, TD_BAD_DATA, "not the index of a V2 checkpoint");
    if (header->num_shards > BUNDLE_MAX_SHARDS)
        return td_fail(err, TD_BAD_DATA, "more than the limit of %d shards", BUNDLE_MAX_SHARDS);
    if (header->endianness != 0)
        return td_fail(err, TD_BAD_DATA, "big-endian checkpoints are not supported");
    if (header->version && header->version->min_consumer > BUNDLE_VERSION)
        return td_fail(err, TD_BAD_DATA, "needs a reader of bundle version %d",
                       header->version->min_consumer);
    index->shards = header->num_shards;
    return TD_OK;
}

static enum td_status check_size(const struct bundle_tensor *tensor, struct td_error *err)
{
    int64_t count = bundle_element_count(tensor);
    size_t element = is_known(tensor->type) ? types[tensor->type].size_bytes : 0;
    bool fits =
        !element || tensor->partitioned ||
        (tensor->size_bytes % element == 0 && tensor->size_bytes / element == (size_t)count);
    if (count >= 0 && fits)
        return TD_OK;
    return td_fail(err, TD_BAD_DATA, "%zu bytes do not fit its shape, %s", tensor->size_bytes,
                   bundle_format_sizes(tensor->rank, tensor->sizes).text);
}

static enum td_status parse_entry(struct bundle_index *index, const char *name,
                                  struct byte_span value, struct arena *scratch,
                                  struct td_error *err)
{
    void *message;
    TD_TRY(
        message_unpack(&bundle__entry__descriptor, value.data, value.size, scratch, &message, err));
    const Bundle__Entry *entry = message;
    size_t rank = entry->shape ? entry->shape->n_dim : 0;
    if (rank > BUNDLE_MAX_RANK)
        return td_fail(err, TD_BAD_DATA, "more than the limit of %d dimensions", BUNDLE_MAX_RANK);
    if (entry->shard_id < 0 || entry->shard_id >= index->shards || entry->offset < 0 ||
        entry->size < 0)
        return td_fail(err, TD_BAD_DATA, "its shard, offset or size is out of range");

    struct bundle_tensor tensor = {
        .name = arena_strdup(&index->names, name),
        .type = entry->dtype,
        .rank = (int)rank,
        .size_bytes = (size_t)entry->size,
        .partitioned = entry->n_slices > 0,
        .stored = {entry->shard_id, (uint64_t)entry->offset, entry->crc32c},
    };
    for (size_t i = 0; i < rank; i++)
        tensor.sizes[i] = entry->shape->dim[i]->size;
    TD_TRY(check_size(&tensor, err));
    buffer_append(&index->storage, &tensor, sizeof tensor);
    return tensor.name ? buffer_status(&index->storage, err) : td_no_memory(err);
}

static enum td_status parse_row(void *context, struct byte_span key, struct byte_span value,
                                struct td_error *err)
{
    const char *name = (const char *)key.data;
    if (strlen(name) != key.size) /* a slice of a partitioned variable */
        return TD_OK;
    SCOPED(arena_free) struct arena scratch = {0};
    enum td_status st = *name ? parse_entry(context, name, value, &scratch, err)
                              : parse_header(context, value, &scratch, err);
    return st != TD_OK && *name ? td_wrap(err, st, "%.200s", name) : st;
}

enum td_status bundle_index_parse(struct byte_span file, struct bundle_index *index,
                                  struct td_error *err)
{
    TD_TRY(table_read(file, parse_row, index, err));
    index->tensors = (struct bundle_tensor *)index->storage.data;
    index->count = (int)(index->storage.size / sizeof *index->tensors);
    return index->shards ? TD_OK : td_fail(err, TD_BAD_DATA, "the index has no header");
}

void bundle_index_free(struct bundle_index *index)
{
    buffer_free(&index->storage);
    arena_free(&index->names);
}

static struct byte_span pack(const ProtobufCMessage *message, struct arena *arena)
{
    uint8_t *data = arena_alloc(arena, protobuf_c_message_get_packed_size(message), 1);
    return (struct byte_span){data, data ? protobuf_c_message_pack(message, data) : 0};
}

static struct byte_span pack_header(struct arena *arena)
{
    Bundle__Header__Version version = BUNDLE__HEADER__VERSION__INIT;
    version.producer = BUNDLE_VERSION;
    Bundle__Header header = BUNDLE__HEADER__INIT;
    header.num_shards = 1;
    header.version = &version;
    return pack(&header.base, arena);
}

static struct byte_span pack_entry(const struct bundle_tensor *tensor, struct arena *arena)
{
    Bundle__Entry__Dimension dimensions[BUNDLE_MAX_RANK], *pointers[BUNDLE_MAX_RANK];
    for (int i = 0; i < tensor->rank; i++) {
        pointers[i] = &dimensions[i];
        bundle__entry__dimension__init(pointers[i]);
        pointers[i]->size = tensor->sizes[i];
    }
    Bundle__Entry__Shape shape = BUNDLE__ENTRY__SHAPE__INIT;
    shape.n_dim = (size_t)tensor->rank;
    shape.dim = pointers;
    Bundle__Entry entry = BUNDLE__ENTRY__INIT;
    entry.dtype = tensor->type;
    entry.shape = &shape;
    entry.offset = (int64_t)tensor->stored.offset;
    entry.size = (int64_t)tensor->size_bytes;
    entry.crc32c = tensor->stored.crc;
    return pack(&entry.base, arena);
}

enum td_status bundle_index_encode(const struct bundle_tensor *tensors, int count,
                                   struct buffer *out, struct td_error *err)
{
    SCOPED(arena_free) struct arena arena = {0};
    struct table_row *rows = arena_alloc(&arena, (size_t)count + 1, sizeof *rows);
    if (!rows)
        return td_no_memory(err);
    rows[0] = (struct table_row){"", pack_header(&arena)};
    for (int i = 0; i < count; i++)
        rows[i + 1] = (struct table_row){tensors[i].name, pack_entry(&tensors[i], &arena)};
    return arena.failed ? td_no_memory(err) : table_write(rows, count + 1, out, err);
}
