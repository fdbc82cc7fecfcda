#include "pipeline/record/reader.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/record/file_kind.h"
#include "pipeline/record/stream.h"

/* Reads start small after an open or a seek, which may be for one record, and grow to a size that
 * still fits the CPU's cache. */
enum { FIRST_READ_BYTES = 4 << 10, LARGEST_READ_BYTES = 64 << 10, LARGE_BUFFER_BYTES = 1 << 20 };

struct record_reader {
    struct stream stream;
    uint8_t *buffer;
    size_t capacity, start, end; /* [start, end) is read and not yet consumed */
    size_t read_bytes;
    int64_t index;
    uint8_t last_header[RECORD_HEADER_BYTES]; /* that was sound; the next is often the same */
    bool abandoned;                           /* the rest of the file is skipped */
};

enum td_status record_reader_open(const char *path, struct record_reader **out,
                                  struct td_error *err)
{
    struct record_reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return td_no_memory(err);
    reader->read_bytes = FIRST_READ_BYTES;
    record_format_header(reader->last_header, 0);
    enum td_status st = stream_open(&reader->stream, path, err);
    if (st == TD_OK)
        *out = reader;
    else
        record_reader_close(reader);
    return st;
}

void record_reader_close(struct record_reader *reader)
{
    if (!reader)
        return;
    stream_close(&reader->stream);
    free(reader->buffer);
    free(reader);
}

static size_t buffered(const struct record_reader *reader)
{
    return reader->end - reader->start;
}

void record_reader_trim(struct record_reader *reader)
{
    if (reader->capacity <= LARGE_BUFFER_BYTES || buffered(reader) > LARGEST_READ_BYTES)
        return;
    uint8_t *smaller = malloc(LARGEST_READ_BYTES);
    if (!smaller)
        return;
    reader->end = buffered(reader);
    memcpy(smaller, reader->buffer + reader->start, reader->end);
    free(reader->buffer);
    reader->buffer = smaller;
    reader->capacity = LARGEST_READ_BYTES;
    reader->start = 0;
}

static enum td_status read_more(struct record_reader *reader, size_t size, struct td_error *err)
{
    if (reader->start > 0) {
        memmove(reader->buffer, reader->buffer + reader->start, buffered(reader));
        reader->end -= reader->start;
        reader->start = 0;
    }
    size_t wanted = size + RECORD_HEADER_BYTES;
    if (wanted < reader->read_bytes)
        wanted = reader->read_bytes;
    if (reader->read_bytes < LARGEST_READ_BYTES)
        reader->read_bytes *= 2;
    if (reader->capacity < wanted) {
        uint8_t *buffer = realloc(reader->buffer, wanted);
        if (!buffer)
            return td_no_memory(err);
        reader->buffer = buffer;
        reader->capacity = wanted;
    }
    for (size_t got = 1; got > 0 && reader->end < size; reader->end += got)
        TD_TRY(stream_read(&reader->stream, reader->buffer + reader->end, wanted - reader->end,
                           &got, err));
    return TD_OK;
}

/* Buffers `size` bytes, or all that are left. */
static enum td_status fill(struct record_reader *reader, size_t size, struct td_error *err)
{
    return buffered(reader) >= size ? TD_OK : read_more(reader, size, err);
}

void record_error_prefix(struct td_error *err, const char *path, struct record_position position)
{
    td_error_prefix(err, "%s: record %" PRId64 ", offset %" PRIu64, path, position.index,
                    position.offset);
}

static enum td_status fail_here(const struct record_reader *reader, struct td_error *err)
{
    record_error_prefix(err, reader->stream.path, record_reader_tell(reader));
    return TD_BAD_DATA;
}

static enum td_status fail_cut(const struct record_reader *reader, const char *part,
                               uint64_t expected, uint64_t found, struct td_error *err)
{
    if (reader->stream.damage)
        td_error_set(err, "damaged %s stream: %s",
                     record_compression_name(reader->stream.compression), reader->stream.damage);
    else
        td_error_set(
            err, "the file is cut short: truncated %s, expected %" PRIu64 " bytes, found %" PRIu64,
            part, expected, found);
    return fail_here(reader, err);
}

static enum td_status fail_header(const struct record_reader *reader, struct td_error *err)
{
    bool first = record_reader_tell(reader).offset == 0;
    const char *kind = first ? file_kind(reader->buffer + reader->start, buffered(reader)) : NULL;
    if (kind)
        return td_fail(err, TD_BAD_DATA, "%s: not a TFRecord file: it holds %s",
                       reader->stream.path, kind);
    if (buffered(reader) < RECORD_HEADER_BYTES)
        return fail_cut(reader, "header", RECORD_HEADER_BYTES, buffered(reader), err);
    td_error_set(err, "length checksum mismatch: %s",
                 first ? "the record is corrupt, or this is not a TFRecord file"
                       : "the record is corrupt");
    return fail_here(reader, err);
}

static bool at_header(struct record_reader *reader, uint64_t *length)
{
    if (buffered(reader) < RECORD_HEADER_BYTES)
        return false;
    const uint8_t *header = reader->buffer + reader->start;
    memcpy(length, header, sizeof *length);
    if (memcmp(header, reader->last_header, RECORD_HEADER_BYTES) == 0)
        return true;
    if (!record_parse_header(header, length))
        return false;
    memcpy(reader->last_header, header, RECORD_HEADER_BYTES);
    return true;
}

/* Buffers the whole of the record whose header comes next. */
static enum td_status fill_record(struct record_reader *reader, uint64_t length,
                                  struct td_error *err)
{
    if (length > RECORD_MAX_BYTES) {
        td_error_set(err, "a record of %" PRIu64 " bytes is over the limit of %d MiB", length,
                     RECORD_MAX_BYTES >> 20);
        return fail_here(reader, err);
    }
    size_t size = length + RECORD_FRAME_BYTES;
    TD_TRY(fill(reader, size, err));
    return buffered(reader) < size ? fail_cut(reader, "record", size, buffered(reader), err)
                                   : TD_OK;
}

enum td_status record_reader_next(struct record_reader *reader, struct record *out,
                                  struct td_error *err)
{
    if (reader->abandoned)
        return TD_END;
    TD_TRY(fill(reader, RECORD_HEADER_BYTES, err));
    if (buffered(reader) == 0)
        return reader->stream.damage ? fail_cut(reader, "header", 0, 0, err) : TD_END;
    uint64_t length;
    if (!at_header(reader, &length))
        return fail_header(reader, err);
    TD_TRY(fill_record(reader, length, err));
    const uint8_t *data = reader->buffer + reader->start + RECORD_HEADER_BYTES;
    if (!record_data_is_intact(data, length)) {
        td_error_set(err, "data checksum mismatch: the record is corrupt");
        return fail_here(reader, err);
    }
    *out = (struct record){data, length, reader->stream.offset - buffered(reader)};
    reader->start += length + RECORD_FRAME_BYTES;
    reader->index++;
    return TD_OK;
}

/* Stops at the next header that is valid and within the limit. */
static enum td_status search_header(struct record_reader *reader, struct td_error *err)
{
    while (buffered(reader) >= RECORD_HEADER_BYTES) {
        reader->start++;
        TD_TRY(fill(reader, RECORD_HEADER_BYTES, err));
        if (buffered(reader) < RECORD_HEADER_BYTES)
            break;
        uint64_t length;
        memcpy(&length, reader->buffer + reader->start, sizeof length);
        if (length <= RECORD_MAX_BYTES && at_header(reader, &length))
            return TD_OK;
    }
    reader->abandoned = true;
    return TD_OK;
}

enum td_status record_reader_skip_damage(struct record_reader *reader, struct td_error *err)
{
    reader->index++;
    uint64_t length;
    if (!at_header(reader, &length) || length > RECORD_MAX_BYTES ||
        buffered(reader) < length + RECORD_FRAME_BYTES)
        return search_header(reader, err);

    /* If bytes were lost or added, the length misleads, and no header follows where it points. */
    size_t size = length + RECORD_FRAME_BYTES;
    TD_TRY(fill(reader, size + RECORD_HEADER_BYTES, err));
    bool followed = buffered(reader) >= size + RECORD_HEADER_BYTES
                        ? record_parse_header(reader->buffer + reader->start + size, &length)
                        : buffered(reader) == size;
    if (!followed)
        return search_header(reader, err);
    reader->start += size;
    return TD_OK;
}

struct record_position record_reader_tell(const struct record_reader *reader)
{
    uint64_t offset =
        reader->abandoned ? RECORD_PAST_END : reader->stream.offset - buffered(reader);
    return (struct record_position){offset, reader->index};
}

enum td_status record_reader_seek(struct record_reader *reader, struct record_position position,
                                  struct td_error *err)
{
    reader->index = position.index;
    reader->abandoned = position.offset >= RECORD_PAST_END;
    if (reader->abandoned)
        return TD_OK;
    uint64_t buffer_offset = reader->stream.offset - reader->end;
    if (position.offset >= buffer_offset && position.offset <= reader->stream.offset) {
        reader->start = position.offset - buffer_offset;
        return TD_OK;
    }
    reader->start = reader->end = 0;
    reader->read_bytes = FIRST_READ_BYTES;
    return stream_seek(&reader->stream, position.offset, err);
}

enum record_compression record_reader_compression(const struct record_reader *reader)
{
    return reader->stream.compression;
}

uint64_t record_reader_stored_offset(const struct record_reader *reader)
{
    const struct stream *stream = &reader->stream;
    if (reader->abandoned || stream->offset == 0)
        return reader->abandoned ? stream->file_bytes : 0;
    double ratio =
        (double)(stream->file_offset - stream->inflater.avail_in) / (double)stream->offset;
    return (uint64_t)(ratio * (double)(stream->offset - buffered(reader)));
}

enum td_status record_file_probe(const char *path, bool *is_records, struct td_error *err)
{
    struct record_reader *reader;
    TD_TRY(record_reader_open(path, &reader, err));
    enum td_status st = fill(reader, RECORD_HEADER_BYTES, err);
    uint64_t length;
    *is_records = buffered(reader) == 0 ? !reader->stream.damage : at_header(reader, &length);
    record_reader_close(reader);
    return st;
}
