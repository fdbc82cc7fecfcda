/* The index of a checkpoint. Checksums stop most changed files at the door, so the input is also
 * tried as the contents of a data block, raw and as Snappy, in a table that is right otherwise. */
#include <assert.h>
#include <string.h>

#include "base/checksum.h"
#include "model/checkpoint/index.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void parse(const void *data, size_t size)
{
    struct td_error err;
    struct bundle_index index = {0};
    if (bundle_index_parse((struct byte_span){data, size}, &index, &err) == TD_OK) {
        for (int i = 0; i < index.count; i++) {
            const struct bundle_tensor *tensor = &index.tensors[i];
            assert(i == 0 || strcmp(tensor[-1].name, tensor->name) < 0);
            assert(tensor->stored.shard < index.shards && bundle_element_count(tensor) >= 0);
        }
    }
    bundle_index_free(&index);
}

static void add_block(struct buffer *file, const uint8_t *data, size_t size, uint8_t type)
{
    buffer_append(file, data, size);
    buffer_append(file, &type, 1);
    uint32_t crc = crc32c_mask(crc32c_extend(crc32c_extend(0, data, size), &type, 1));
    buffer_append(file, &crc, sizeof crc);
}

#define TWO_BYTE_VARINT(value) (uint8_t)((value) | 0x80), (uint8_t)((value) >> 7)

static void parse_as_block(const uint8_t *data, size_t size, uint8_t type)
{
    struct buffer file = {0};
    add_block(&file, data, size, type);
    const uint8_t index[] = {0, 0, 3, 0, TWO_BYTE_VARINT(size), 0, 0, 0, 0, 1, 0, 0, 0};
    const uint8_t handles[40] = {0, 0, TWO_BYTE_VARINT(file.size), sizeof index};
    add_block(&file, index, sizeof index, 0);
    buffer_append(&file, handles, sizeof handles);
    buffer_append(&file, TABLE_MAGIC, TABLE_MAGIC_BYTES);
    parse(file.data, file.size);
    buffer_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse(data, size);
    parse_as_block(data, size, 0);
    parse_as_block(data, size, 1);
    return 0;
}
