#include "model/checkpoint/table.h"

#include <snappy-c.h>
#include <string.h>

#include "base/checksum.h"
#include "base/scoped.h"

struct reader {
    struct byte_span file; /* without the footer */
    table_visitor *visit;
    void *context;
    uint64_t next_offset; /* data blocks do not overlap */
    size_t expanded_bytes;
    struct buffer last_key;
    bool started;
};

static uint32_t load_u32(const uint8_t *data)
{
    uint32_t value;
    memcpy(&value, data, sizeof value);
    return value;
}

static enum td_status malformed(struct td_error *err)
{
    return td_fail(err, TD_BAD_DATA, "a block of the index is malformed");
}

static enum td_status count_expansion(struct reader *reader, size_t size, struct td_error *err)
{
    reader->expanded_bytes += size;
    if (reader->expanded_bytes > TABLE_MAX_BYTES)
        return td_fail(err, TD_BAD_DATA, "the index expands beyond the limit of %d MiB",
                       TABLE_MAX_BYTES >> 20);
    return TD_OK;
}

static enum td_status uncompress_block(struct reader *reader, struct byte_span *block,
                                       struct buffer *room, struct td_error *err)
{
    const char *stored = (const char *)block->data;
    size_t size;
    if (snappy_uncompressed_length(stored, block->size, &size) != SNAPPY_OK)
        return malformed(err);
    TD_TRY(count_expansion(reader, size, err));
    char *plain = buffer_extend(room, size);
    if (!plain)
        return td_no_memory(err);
    if (snappy_uncompress(stored, block->size, plain, &size) != SNAPPY_OK)
        return malformed(err);
    *block = (struct byte_span){(const uint8_t *)plain, size};
    return TD_OK;
}

/* Finds a block's entries, in the file or in `room`. */
static enum td_status load_block(struct reader *reader, struct byte_span handle,
                                 struct buffer *room, struct byte_span *block, struct td_error *err)
{
    uint64_t offset, size, end = reader->file.size;
    if (!take_varint(&handle, &offset) || !take_varint(&handle, &size) || offset > end ||
        size > end || offset + size + TABLE_TRAILER_BYTES > end || offset < reader->next_offset)
        return td_fail(err, TD_BAD_DATA, "a block of the index lies out of place");
    *block = (struct byte_span){reader->file.data + offset, size};
    if (crc32c_masked(block->data, size + 1) != load_u32(block->data + size + 1))
        return td_fail(err, TD_BAD_DATA, "offset %zu: checksum mismatch", (size_t)offset);

    uint8_t compression = block->data[size];
    if (compression > 1)
        return td_fail(err, TD_BAD_DATA, "unknown compression type %d", compression);
    if (compression == 1)
        TD_TRY(uncompress_block(reader, block, room, err));
    if (block->size < 4 || load_u32(block->data + block->size - 4) > block->size / 4 - 1)
        return malformed(err);
    block->size -= 4 * ((size_t)load_u32(block->data + block->size - 4) + 1);
    return TD_OK;
}

static enum td_status walk_block(struct reader *reader, struct byte_span handle,
                                 table_visitor *visit, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer room = {0}, key = {0};
    struct byte_span block;
    TD_TRY(load_block(reader, handle, &room, &block, err));
    while (block.size > 0) {
        uint64_t shared, unshared, size;
        if (!take_varint(&block, &shared) || !take_varint(&block, &unshared) ||
            !take_varint(&block, &size) || shared > key.size || unshared > block.size ||
            size > block.size - unshared)
            return malformed(err);
        TD_TRY(count_expansion(reader, shared, err));
        key.size = shared;
        buffer_append(&key, block.data, unshared);
        TD_TRY(buffer_status(&key, err));
        TD_TRY(visit(reader, (struct byte_span){(const uint8_t *)buffer_text(&key), key.size},
                     (struct byte_span){block.data + unshared, size}, err));
        block.data += unshared + size;
        block.size -= unshared + size;
    }
    return TD_OK;
}

static enum td_status visit_row(void *context, struct byte_span key, struct byte_span value,
                                struct td_error *err)
{
    struct reader *reader = context;
    struct buffer *last = &reader->last_key;
    int order = memcmp(buffer_text(last), key.data, last->size < key.size ? last->size : key.size);
    if (reader->started && (order > 0 || (order == 0 && last->size >= key.size)))
        return td_fail(err, TD_BAD_DATA, "the keys of the index are out of order");
    reader->started = true;
    buffer_clear(last);
    buffer_append(last, key.data, key.size);
    TD_TRY(buffer_status(last, err));
    return reader->visit(reader->context, key, value, err);
}

static enum td_status visit_data_block(void *context, struct byte_span key, struct byte_span handle,
                                       struct td_error *err)
{
    (void)key;
    struct reader *reader = context;
    TD_TRY(walk_block(reader, handle, visit_row, err));
    uint64_t offset, size;
    if (take_varint(&handle, &offset) && take_varint(&handle, &size))
        reader->next_offset = offset + size + TABLE_TRAILER_BYTES;
    return TD_OK;
}

enum td_status table_read(struct byte_span file, table_visitor *visit, void *context,
                          struct td_error *err)
{
    if (file.size < TABLE_FOOTER_BYTES ||
        memcmp(file.data + file.size - TABLE_MAGIC_BYTES, TABLE_MAGIC, TABLE_MAGIC_BYTES) != 0)
        return td_fail(err, TD_BAD_DATA, "cut short, or not the index of a checkpoint");
    file.size -= TABLE_FOOTER_BYTES;
    struct byte_span handles = {file.data + file.size, TABLE_FOOTER_BYTES - TABLE_MAGIC_BYTES};
    uint64_t metaindex_offset, metaindex_size;
    if (!take_varint(&handles, &metaindex_offset) || !take_varint(&handles, &metaindex_size))
        return td_fail(err, TD_BAD_DATA, "the footer is malformed");

    struct reader reader = {.file = file, .visit = visit, .context = context};
    enum td_status st = walk_block(&reader, handles, visit_data_block, err);
    buffer_free(&reader.last_key);
    return st;
}
