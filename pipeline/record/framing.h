/* TFRecord framing. A file is records end to end, with no header or sync marker:
 *
 *     u64 length | u32 masked CRC-32C of the length | data | u32 masked CRC-32C of the data
 *
 * all little-endian. Empty records and empty files are valid. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

enum {
    RECORD_HEADER_BYTES = 12,
    RECORD_FOOTER_BYTES = 4,
    RECORD_FRAME_BYTES = RECORD_HEADER_BYTES + RECORD_FOOTER_BYTES,
    RECORD_MAX_BYTES = 256 << 20, /* of data; readers refuse more */
};

/* Appends one record. A failed allocation sticks to the buffer. */
void record_append(struct buffer *out, const void *data, size_t size);

/* The same without a copy: append the data to `out` between these calls, and give record_end what
 * record_begin returned. */
size_t record_begin(struct buffer *out);
void record_end(struct buffer *out, size_t start);

void record_format_header(uint8_t header[static RECORD_HEADER_BYTES], uint64_t length);
/* False if the length fails its checksum. */
bool record_parse_header(const uint8_t header[static RECORD_HEADER_BYTES], uint64_t *length);
/* Whether `size` bytes of data match the footer that follows them. */
bool record_data_is_intact(const uint8_t *data, size_t size);
