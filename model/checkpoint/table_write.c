#include "model/checkpoint/table.h"

#include <string.h>

#include "base/checksum.h"
#include "base/scoped.h"

/* TensorFlow's values. */
enum { BLOCK_BYTES = 256 << 10, DATA_RESTART_INTERVAL = 16 };

struct block {
    struct buffer entries, restarts;
    int count;
};

static void put_varint(struct buffer *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        buffer_append(out, &(uint8_t){(uint8_t)(value | 0x80)}, 1);
    buffer_append(out, &(uint8_t){(uint8_t)value}, 1);
}

static void put_u32(struct buffer *out, size_t value)
{
    buffer_append(out, &(uint32_t){(uint32_t)value}, sizeof(uint32_t));
}

/* Without a `previous` key, the entry is a restart. */
static void add_entry(struct block *block, const char *previous, const char *key,
                      struct byte_span value)
{
    size_t shared = 0;
    while (previous && previous[shared] && previous[shared] == key[shared])
        shared++;
    if (!previous)
        put_u32(&block->restarts, block->entries.size);
    put_varint(&block->entries, shared);
    put_varint(&block->entries, strlen(key + shared));
    put_varint(&block->entries, value.size);
    buffer_append(&block->entries, key + shared, strlen(key + shared));
    buffer_append(&block->entries, value.data, value.size);
    block->count++;
}

/* Moves the block to `out`, and appends its handle to `handle`. */
static void finish_block(struct block *block, struct buffer *out, struct buffer *handle)
{
    if (block->count == 0)
        put_u32(&block->restarts, 0);
    size_t start = out->size;
    buffer_append(out, buffer_text(&block->entries), block->entries.size);
    buffer_append(out, buffer_text(&block->restarts), block->restarts.size);
    put_u32(out, block->restarts.size / sizeof(uint32_t));
    put_varint(handle, start);
    put_varint(handle, out->size - start);
    buffer_append(out, "", 1);
    put_u32(out, crc32c_masked(buffer_text(out) + start, out->size - start));

    out->failed |= block->entries.failed || block->restarts.failed || handle->failed;
    buffer_free(&block->entries);
    buffer_free(&block->restarts);
    block->count = 0;
}

static void finish_data_block(struct block *data, const char *bound, struct block *index,
                              struct buffer *out)
{
    SCOPED(buffer_free) struct buffer handle = {0};
    finish_block(data, out, &handle);
    add_entry(index, NULL, bound,
              (struct byte_span){(const uint8_t *)buffer_text(&handle), handle.size});
}

enum td_status table_write(const struct table_row *rows, int count, struct buffer *out,
                           struct td_error *err)
{
    struct block data = {0}, metaindex = {0}, index = {0};
    for (int i = 0; i < count; i++) {
        if (data.entries.size >= BLOCK_BYTES)
            finish_data_block(&data, rows[i - 1].key, &index, out);
        add_entry(&data, data.count % DATA_RESTART_INTERVAL ? rows[i - 1].key : NULL, rows[i].key,
                  rows[i].value);
    }
    /* Like TensorFlow, bound the last block by the shortest key above it. */
    const char *last = rows[count - 1].key, above[] = {(char)(last[0] + 1), '\0'};
    finish_data_block(&data, *last && *above ? above : last, &index, out);

    SCOPED(buffer_free) struct buffer footer = {0};
    finish_block(&metaindex, out, &footer);
    finish_block(&index, out, &footer);
    static const char zeros[TABLE_FOOTER_BYTES - TABLE_MAGIC_BYTES];
    buffer_append(out, buffer_text(&footer), footer.size);
    buffer_append(out, zeros, sizeof zeros - footer.size);
    buffer_append(out, TABLE_MAGIC, TABLE_MAGIC_BYTES);
    return buffer_status(out, err);
}
