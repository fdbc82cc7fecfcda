/* The sorted table that a bundle's index is (LevelDB's format). Integers are little-endian.
 *
 *   file     data blocks, an empty metaindex block, the index block, the footer
 *   block    entries, u32 restart offsets, their u32 count; then, outside its size, a type byte
 *            (0 raw, 1 Snappy) and the u32 masked CRC of the stored bytes and the type
 *   entry    varints shared, unshared and value size; the key's unshared bytes; the value
 *   index    per data block, a key that is not below its last, and its handle
 *   handle   varints offset and size
 *   footer   the metaindex's handle, the index's handle, zeros up to 40 bytes, the u64 magic
 */
#pragma once

#include "base/buffer.h"
#include "base/byte_span.h"

#define TABLE_MAGIC "\x57\xfb\x80\x8b\x24\x75\x47\xdb"
enum { TABLE_MAGIC_BYTES = 8, TABLE_FOOTER_BYTES = 48, TABLE_TRAILER_BYTES = 5 };

/* Of the file, and of its keys and blocks once expanded. */
enum { TABLE_MAX_BYTES = 64 << 20 };

/* Gets each row, in ascending order of keys. A NUL follows the key. Both last for the call. */
typedef enum td_status table_visitor(void *context, struct byte_span key, struct byte_span value,
                                     struct td_error *err);

/* Damage is TD_BAD_DATA. */
enum td_status table_read(struct byte_span file, table_visitor *visit, void *context,
                          struct td_error *err);

struct table_row {
    const char *key;
    struct byte_span value;
};

/* Fills the empty `out`, uncompressed. There is at least one row, and keys ascend. */
enum td_status table_write(const struct table_row *rows, int count, struct buffer *out,
                           struct td_error *err);
