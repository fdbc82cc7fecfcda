/* The bytes of a record file, inflated if the file is gzip or zlib. Private to this folder. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <zlib.h>

#include "pipeline/record/reader.h"

struct stream {
    char *path;
    int fd;
    enum record_compression compression;
    uint64_t file_bytes;  /* when it was opened */
    uint64_t file_offset; /* of the next read from the file */
    uint64_t offset;      /* of the next byte handed out */

    z_stream inflater;
    uint8_t *input;
    bool between_members;
    const char *damage; /* why inflating stopped early, or NULL */
};

/* After a failure too, the stream needs closing. */
enum td_status stream_open(struct stream *stream, const char *path, struct td_error *err);
void stream_close(struct stream *stream);

/* Reads up to `size` bytes. `*got` is 0 at the end, or where `damage` says why there is no more. */
enum td_status stream_read(struct stream *stream, uint8_t *out, size_t size, size_t *got,
                           struct td_error *err);
/* Stops short where stream_read would. */
enum td_status stream_seek(struct stream *stream, uint64_t offset, struct td_error *err);
