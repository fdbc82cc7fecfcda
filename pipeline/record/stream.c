#include "pipeline/record/stream.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

enum { INPUT_BYTES = 32 << 10, ANY_WRAPPER = 32 };

static enum td_status read_at_offset(struct stream *stream, uint8_t *out, size_t size, size_t *got,
                                     struct td_error *err)
{
    ssize_t count = TEMP_FAILURE_RETRY(pread(stream->fd, out, size, (off_t)stream->file_offset));
    if (count < 0)
        return fail_to_read(stream->path, err);
    *got = (size_t)count;
    stream->file_offset += *got;
    return TD_OK;
}

/* The signature is weak: a length of 376 has it. So if the first block says that it is stored, as
 * the third byte of such a length does, its size must be followed by the complement. */
static bool begins_like_zlib(const uint8_t head[static RECORD_HEADER_BYTES])
{
    bool dictionary = head[1] & 0x20, stored = (head[2] & 6) == 0;
    return (head[0] & 0x8f) == Z_DEFLATED && (head[0] << 8 | head[1]) % 31 == 0 && !dictionary &&
           (!stored || ((head[3] ^ head[5]) == 0xff && (head[4] ^ head[6]) == 0xff));
}

/* A plain file can begin with either signature, so the length's checksum is tried first. */
static enum record_compression detect(const uint8_t head[static RECORD_HEADER_BYTES])
{
    uint64_t length;
    if (record_parse_header(head, &length))
        return RECORD_PLAIN;
    if (head[0] == 0x1f && head[1] == 0x8b && head[2] == Z_DEFLATED)
        return RECORD_GZIP;
    return length > RECORD_MAX_BYTES && begins_like_zlib(head) ? RECORD_ZLIB : RECORD_PLAIN;
}

enum td_status stream_open(struct stream *stream, const char *path, struct td_error *err)
{
    /* O_NONBLOCK, because opening a named pipe would wait for a writer. */
    *stream = (struct stream){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
    struct stat info;
    if (stream->fd < 0 || fstat(stream->fd, &info) != 0)
        return fail_to_read(path, err);
    if (!S_ISREG(info.st_mode))
        return td_fail(err, TD_BAD_DATA, "%s: not a regular file", path);
    stream->file_bytes = (uint64_t)info.st_size;
    stream->path = strdup(path);
    if (!stream->path)
        return td_no_memory(err);

    uint8_t head[RECORD_HEADER_BYTES] = {0};
    size_t got;
    TD_TRY(read_at_offset(stream, head, sizeof head, &got, err));
    stream->file_offset = 0;
    stream->compression = detect(head);
    if (stream->compression == RECORD_PLAIN)
        return TD_OK;
    stream->input = malloc(INPUT_BYTES);
    if (!stream->input || inflateInit2(&stream->inflater, MAX_WBITS + ANY_WRAPPER) != Z_OK)
        return td_no_memory(err);
    return TD_OK;
}

void stream_close(struct stream *stream)
{
    if (stream->input)
        inflateEnd(&stream->inflater);
    if (stream->fd >= 0)
        close(stream->fd);
    free(stream->input);
    free(stream->path);
}

static enum td_status read_inflated(struct stream *stream, uint8_t *out, size_t size, size_t *got,
                                    struct td_error *err)
{
    z_stream *z = &stream->inflater;
    z->next_out = out;
    z->avail_out = (uInt)size;
    while (z->avail_out == size && !stream->damage) {
        if (z->avail_in == 0) {
            size_t count = 0;
            TD_TRY(read_at_offset(stream, stream->input, INPUT_BYTES, &count, err));
            if (count == 0 && stream->between_members)
                break;
            z->next_in = stream->input;
            z->avail_in = (uInt)count;
        }
        int result = inflate(z, Z_NO_FLUSH);
        stream->between_members = result == Z_STREAM_END;
        if (result == Z_STREAM_END)
            inflateReset(z);
        else if (result == Z_MEM_ERROR)
            return td_no_memory(err);
        else if (result == Z_BUF_ERROR)
            stream->damage = "the file is cut short";
        else if (result != Z_OK && z->total_in <= 2) /* the signature of a further member */
            stream->damage = "other bytes follow the compressed data";
        else if (result != Z_OK)
            stream->damage = z->msg ? z->msg : "invalid data";
    }
    *got = size - z->avail_out;
    return TD_OK;
}

enum td_status stream_read(struct stream *stream, uint8_t *out, size_t size, size_t *got,
                           struct td_error *err)
{
    TD_TRY(stream->compression == RECORD_PLAIN ? read_at_offset(stream, out, size, got, err)
                                               : read_inflated(stream, out, size, got, err));
    stream->offset += *got;
    return TD_OK;
}

enum td_status stream_seek(struct stream *stream, uint64_t offset, struct td_error *err)
{
    if (stream->compression == RECORD_PLAIN) {
        stream->offset = offset < stream->file_bytes ? offset : stream->file_bytes;
        stream->file_offset = stream->offset;
        return TD_OK;
    }
    if (offset < stream->offset) {
        inflateReset(&stream->inflater);
        stream->inflater.avail_in = 0;
        stream->offset = stream->file_offset = 0;
        stream->between_members = false;
        stream->damage = NULL;
    }
    uint8_t discarded[32 << 10];
    for (size_t got = 1; got > 0 && stream->offset < offset;) {
        uint64_t left = offset - stream->offset;
        size_t size = left < sizeof discarded ? left : sizeof discarded;
        TD_TRY(stream_read(stream, discarded, size, &got, err));
    }
    return TD_OK;
}
