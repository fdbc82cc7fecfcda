/* A record file, plain or compressed. Checksums stop most changed files at the door, so the input
 * is also tried as a recipe for sound records with other bytes between them. */
#include <assert.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/files.h"
#include "pipeline/record/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_against_file(const struct record *record, const uint8_t *file, size_t size)
{
    struct buffer framed = {0};
    record_append(&framed, record->data, record->size);
    assert(file && framed.data && record->offset + framed.size <= size);
    assert(memcmp(file + record->offset, framed.data, framed.size) == 0);
    buffer_free(&framed);
}

/* Skips all damage, and returns a hash of the records met. Sets `second` on the way. */
static uint64_t read_rest(struct record_reader *reader, const uint8_t *file, size_t size,
                          struct record_position *second)
{
    uint64_t hash = 0;
    for (;;) {
        struct td_error err;
        struct record record;
        struct record_position before = record_reader_tell(reader);
        enum td_status st = record_reader_next(reader, &record, &err);
        if (before.index == 1)
            *second = before;
        if (st == TD_END)
            return hash;
        if (st == TD_OK && record_reader_compression(reader) == RECORD_PLAIN)
            check_against_file(&record, file, size);
        if (st == TD_OK && before.index > 0)
            hash = hash_extend(hash, record.data, record.size);
        if (st == TD_BAD_DATA)
            st = record_reader_skip_damage(reader, &err);
        assert(st == TD_OK && record_reader_tell(reader).offset > before.offset);
    }
}

static void read_as_file(const void *data, size_t size)
{
    char path[32];
    int fd = memfd_create("records", MFD_CLOEXEC);
    bool written = write_fully(fd, data, size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct td_error err;
    struct record_reader *reader = NULL;
    enum td_status st = record_reader_open(path, &reader, &err);
    assert(written && st == TD_OK);

    struct record_position second = {0};
    uint64_t hash = read_rest(reader, data, size, &second);
    st = record_reader_seek(reader, second, &err);
    uint64_t again = read_rest(reader, data, size, &second);
    assert(st == TD_OK && again == hash);
    record_reader_close(reader);
    close(fd);
}

/* A byte gives the length of a piece and, in its lowest bits, how to frame it. */
static void follow_recipe(const uint8_t *data, size_t size, struct buffer *file)
{
    enum { SOUND, UNFRAMED, CUT, CHANGED };
    for (size_t at = 0; at < size;) {
        size_t how = data[at] & 3, length = data[at] >> 2, start = file->size;
        length = length < size - at ? length : size - at - 1;
        if (how == UNFRAMED)
            buffer_append(file, data + at + 1, length);
        else
            record_append(file, data + at + 1, length);
        size_t place = start + data[at + length] % (length + RECORD_FRAME_BYTES);
        if (how == CUT)
            file->size = place;
        else if (how == CHANGED)
            file->data[place] ^= 1;
        at += 1 + length;
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    read_as_file(data, size);
    struct buffer file = {0};
    follow_recipe(data, size, &file);
    read_as_file(file.data, file.size);
    buffer_free(&file);
    return 0;
}
