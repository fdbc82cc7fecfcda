/* Reads a TFRecord file, plain, gzip or zlib, and verifies both checksums. A file that is cut
 * anywhere but between two records never ends silently. Offsets count uncompressed bytes.
 * One thread at a time. */
#pragma once

#include "pipeline/record/framing.h"

enum record_compression { RECORD_PLAIN, RECORD_GZIP, RECORD_ZLIB };

static inline const char *record_compression_name(enum record_compression compression)
{
    return compression == RECORD_PLAIN ? "plain" : compression == RECORD_GZIP ? "gzip" : "zlib";
}

struct record {
    const uint8_t *data; /* borrowed until the next call on the reader */
    size_t size;
    uint64_t offset; /* of its header */
};

struct record_reader;

/* Fails, naming the path, only if the file cannot be read. */
enum td_status record_reader_open(const char *path, struct record_reader **out,
                                  struct td_error *err);
/* Accepts NULL. */
void record_reader_close(struct record_reader *reader);

/* TD_END at the clean end. Damage is TD_BAD_DATA, as "PATH: record 3, offset 8192: cause", and is
 * reported again by every call until record_reader_skip_damage. Records count from 0. */
enum td_status record_reader_next(struct record_reader *reader, struct record *out,
                                  struct td_error *err);

/* After TD_BAD_DATA. Passes over one record if its length is sound, else up to the next valid
 * header; a damaged compressed stream loses the rest of its file. It counts as one record. */
enum td_status record_reader_skip_damage(struct record_reader *reader, struct td_error *err);

/* Gives back the memory that a large record took, if one did. */
void record_reader_trim(struct record_reader *reader);

/* Where the next record is. */
struct record_position {
    uint64_t offset;
    int64_t index;
};

/* The offset once the rest of a file is skipped. It can be stored and sought like any other. */
#define RECORD_PAST_END ((uint64_t)INT64_MAX)

struct record_position record_reader_tell(const struct record_reader *reader);
/* A compressed file is inflated up to the position, from its start if that lies behind. */
enum td_status record_reader_seek(struct record_reader *reader, struct record_position position,
                                  struct td_error *err);

enum record_compression record_reader_compression(const struct record_reader *reader);
/* About how many bytes of the file, as it is stored, lie before the next record. */
uint64_t record_reader_stored_offset(const struct record_reader *reader);

/* Puts "PATH: record 3, offset 8192: " before the message. */
void record_error_prefix(struct td_error *err, const char *path, struct record_position position);

/* Whether the file is empty or begins, once inflated, with a valid record header. */
enum td_status record_file_probe(const char *path, bool *is_records, struct td_error *err);
