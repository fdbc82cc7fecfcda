#include "pipeline/record/framing.h"

#include <string.h>

#include "base/checksum.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "integers are copied as they are stored");

size_t record_begin(struct buffer *out)
{
    size_t start = out->size;
    buffer_extend(out, RECORD_HEADER_BYTES);
    return start;
}

void record_end(struct buffer *out, size_t start)
{
    if (!buffer_extend(out, RECORD_FOOTER_BYTES))
        return;
    char *header = out->data + start, *data = header + RECORD_HEADER_BYTES;
    uint64_t length = out->size - start - RECORD_FRAME_BYTES;
    uint32_t data_crc = crc32c_masked(data, length);
    record_format_header((uint8_t *)header, length);
    memcpy(data + length, &data_crc, sizeof data_crc);
}

void record_append(struct buffer *out, const void *data, size_t size)
{
    size_t start = record_begin(out);
    buffer_append(out, data, size);
    record_end(out, start);
}

void record_format_header(uint8_t header[static RECORD_HEADER_BYTES], uint64_t length)
{
    uint32_t crc = crc32c_masked(&length, sizeof length);
    memcpy(header, &length, sizeof length);
    memcpy(header + sizeof length, &crc, sizeof crc);
}

bool record_parse_header(const uint8_t header[static RECORD_HEADER_BYTES], uint64_t *length)
{
    memcpy(length, header, sizeof *length);
    return record_data_is_intact(header, sizeof *length);
}

bool record_data_is_intact(const uint8_t *data, size_t size)
{
    uint32_t stored;
    memcpy(&stored, data + size, sizeof stored);
    return stored == crc32c_masked(data, size);
}
