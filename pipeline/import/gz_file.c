#include "pipeline/import/gz_file.h"

#include <inttypes.h>
#include <isa-l/igzip_lib.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/byte_span.h"
#include "base/files.h"
#include "base/text.h"

/* ISA-L inflates twice as fast as zlib, if it has room to write long runs. */
enum { STORED_BYTES = 64 << 10, INFLATED_BYTES = 128 << 10 };

struct gz_file {
    FILE *stream;
    bool packed, in_member;
    bool corrupt;                   /* after what is `ready` */
    struct byte_span unread, ready; /* within `stored`, and within either */
    struct inflate_state inflater;
    uint8_t stored[STORED_BYTES], inflated[INFLATED_BYTES];
    char path[];
};

/* Keeps what is unread, and fills the rest of the buffer. */
static enum td_status refill(struct gz_file *file, struct td_error *err)
{
    size_t kept = file->unread.size;
    memmove(file->stored, file->unread.data, kept);
    size_t got = fread(file->stored + kept, 1, STORED_BYTES - kept, file->stream);
    file->unread = (struct byte_span){file->stored, kept + got};
    return ferror(file->stream) ? fail_to_read(file->path, err) : TD_OK;
}

static bool at_member(const struct gz_file *file)
{
    return file->unread.size >= 2 && memcmp(file->unread.data, "\x1f\x8b", 2) == 0;
}

enum td_status gz_file_open(const char *path, struct gz_file **out, struct td_error *err)
{
    size_t path_size = strlen(path) + 1;
    struct gz_file *file = malloc(sizeof *file + path_size);
    *out = NULL;
    if (!file)
        return td_no_memory(err);
    memcpy(file->path, path, path_size);
    file->unread = file->ready = (struct byte_span){file->stored, 0};
    file->stream = fopen(path, "rbe");
    enum td_status st = file->stream ? refill(file, err) : fail_to_read(path, err);
    file->packed = at_member(file);
    file->in_member = file->corrupt = false;
    if (st == TD_OK)
        *out = file;
    else
        gz_file_close(file);
    return st;
}

void gz_file_close(struct gz_file *file)
{
    if (file && file->stream)
        fclose(file->stream);
    free(file);
}

static enum td_status read_tail(struct gz_file *file, struct td_error *err)
{
    int64_t count = 0;
    bool zeros = true;
    while (file->unread.size > 0) {
        for (size_t i = 0; i < file->unread.size; i++)
            zeros &= file->unread.data[i] == 0;
        count += (int64_t)file->unread.size;
        file->unread.size = 0;
        TD_TRY(refill(file, err));
    }
    return zeros ? TD_END
                 : td_fail(err, TD_BAD_DATA,
                           "%s: %" PRId64 " byte%s follow%s the compressed data; compress all of "
                           "the file anew",
                           file->path, count, plural(count), count == 1 ? "s" : "");
}

/* The buffer is filled first, since ISA-L loses its place in a header that comes in pieces. */
static enum td_status begin_member(struct gz_file *file, struct td_error *err)
{
    if (file->unread.size < STORED_BYTES / 2)
        TD_TRY(refill(file, err));
    if (!at_member(file))
        return read_tail(file, err);
    isal_inflate_init(&file->inflater);
    file->inflater.crc_flag = ISAL_GZIP;
    file->in_member = true;
    return TD_OK;
}

/* Sets `ready`, perhaps to nothing, or gives TD_END. */
static enum td_status advance(struct gz_file *file, struct td_error *err)
{
    if (file->corrupt)
        return td_fail(err, TD_BAD_DATA, "%s: the gzip stream is corrupt", file->path);
    if (file->unread.size == 0)
        TD_TRY(refill(file, err));
    if (!file->packed) {
        file->ready = file->unread;
        file->unread.size = 0;
        return file->ready.size > 0 ? TD_OK : TD_END;
    }
    if (!file->in_member)
        TD_TRY(begin_member(file, err));
    struct inflate_state *inflater = &file->inflater;
    bool at_end = file->unread.size == 0;
    inflater->next_in = (uint8_t *)file->unread.data;
    inflater->avail_in = (uint32_t)file->unread.size;
    inflater->next_out = file->inflated;
    inflater->avail_out = INFLATED_BYTES;
    file->corrupt = isal_inflate(inflater) != ISAL_DECOMP_OK;
    file->unread = (struct byte_span){inflater->next_in, inflater->avail_in};
    file->ready = (struct byte_span){file->inflated, INFLATED_BYTES - inflater->avail_out};
    file->in_member = inflater->block_state != ISAL_BLOCK_FINISH;
    if (at_end && file->in_member && !file->corrupt && file->ready.size == 0)
        return td_fail(err, TD_BAD_DATA, "%s: the gzip stream is cut short", file->path);
    return TD_OK;
}

enum td_status gz_file_read(struct gz_file *file, void *out, size_t size, size_t *got,
                            struct td_error *err)
{
    for (*got = 0; *got < size;) {
        enum td_status st = file->ready.size > 0 ? TD_OK : advance(file, err);
        if (st != TD_OK)
            return st == TD_END ? TD_OK : st;
        struct byte_span *ready = &file->ready;
        size_t part = size - *got < ready->size ? size - *got : ready->size;
        memcpy((uint8_t *)out + *got, ready->data, part);
        *ready = (struct byte_span){ready->data + part, ready->size - part};
        *got += part;
    }
    return TD_OK;
}
