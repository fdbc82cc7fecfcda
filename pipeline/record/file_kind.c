#include "pipeline/record/file_kind.h"

#include <stdbool.h>
#include <string.h>

#include "base/status.h"

#define SIGNATURE(bytes, kind)                                                                     \
    {                                                                                              \
        bytes, sizeof(bytes) - 1, kind                                                             \
    }

struct signature {
    const char *bytes;
    size_t size;
    const char *kind;
};

static const struct signature formats[] = {
    SIGNATURE("\x89PNG", "a PNG image"),
    SIGNATURE("\xff\xd8\xff", "a JPEG image"),
    SIGNATURE("II*\0", "a TIFF image"),
    SIGNATURE("MM\0*", "a TIFF image"),
    SIGNATURE("GIF8", "a GIF image"),
    SIGNATURE("RIFF", "a WAV sound or a WebP image"),
    SIGNATURE("\0\0\x08\x01", "IDX labels"),
    SIGNATURE("\0\0\x08\x03", "IDX images"),
    SIGNATURE("PK\x03\x04", "a zip archive"),
    SIGNATURE("\x1f\x8b\x08", "a further gzip stream"),
    SIGNATURE("BZh", "bzip2 data"),
    SIGNATURE("\xfd\x37zXZ", "xz data"),
    SIGNATURE("\x28\xb5\x2f\xfd", "Zstandard data"),
    SIGNATURE("\x93NUMPY", "a NumPy array"),
    SIGNATURE("\x89HDF", "HDF5 data"),
    SIGNATURE("PAR1", "a Parquet table"),
    SIGNATURE("%PDF", "a PDF document"),
};

static const struct signature stand_ins[] = {
    SIGNATURE("version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the data"),
    SIGNATURE("<!DOCTYPE html", "a web page"),
    SIGNATURE("<!doctype html", "a web page"),
    SIGNATURE("<html", "a web page"),
};

static bool is_text(const uint8_t *head, size_t size)
{
    for (size_t i = 0; i < size && i < 256; i++)
        if (head[i] < ' ' && head[i] != '\t' && head[i] != '\n' && head[i] != '\r')
            return false;
    return size >= 4; /* fewer could be the start of any length */
}

static const char *match(const struct signature *signatures, size_t count, const uint8_t *head,
                         size_t size)
{
    for (size_t i = 0; i < count; i++)
        if (size >= signatures[i].size && !memcmp(head, signatures[i].bytes, signatures[i].size))
            return signatures[i].kind;
    return NULL;
}

const char *file_stand_in(const uint8_t *head, size_t size)
{
    return match(stand_ins, COUNT_OF(stand_ins), head, size);
}

const char *file_kind(const uint8_t *head, size_t size)
{
    const char *kind = match(formats, COUNT_OF(formats), head, size);
    if (!kind)
        kind = file_stand_in(head, size);
    return !kind && is_text(head, size) ? "text" : kind;
}
