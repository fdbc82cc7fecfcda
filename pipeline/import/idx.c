#include "pipeline/import/idx.h"

#include <endian.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "pipeline/import/gz_file.h"
#include "pipeline/record/framing.h"

enum { MAX_RANK = 4 };

struct idx_reader {
    struct gz_file *file;
    struct idx_header header;
    int64_t done;
    const char *path;
};

/* The codes go from 0x08 to 0x0e, and 0x0a is unused. */
static enum sample_type type_of_code(uint8_t code)
{
    static const enum sample_type types[] = {SAMPLE_UINT8,  SAMPLE_INT8,  SAMPLE_TYPE_COUNT,
                                             SAMPLE_INT16,  SAMPLE_INT32, SAMPLE_FLOAT32,
                                             SAMPLE_FLOAT64};
    return code >= 0x08 && code <= 0x0e ? types[code - 0x08] : SAMPLE_TYPE_COUNT;
}

bool idx_has_magic(const uint8_t head[static IDX_MAGIC_BYTES])
{
    return head[0] == 0 && head[1] == 0 && type_of_code(head[2]) != SAMPLE_TYPE_COUNT &&
           head[3] >= 1 && head[3] <= MAX_RANK;
}

static enum td_status read_header(struct idx_reader *reader, const char *path, struct td_error *err)
{
    reader->path = path;
    TD_TRY(gz_file_open(path, &reader->file, err));
    uint8_t magic[IDX_MAGIC_BYTES];
    size_t got;
    TD_TRY(gz_file_read(reader->file, magic, sizeof magic, &got, err));
    if (got < sizeof magic || !idx_has_magic(magic))
        return td_fail(err, TD_BAD_DATA, "%s: not an IDX file", path);

    uint32_t stored[MAX_RANK];
    int rank = magic[3], sizes[MAX_RANK] = {1, 1, 1, 1};
    TD_TRY(gz_file_read(reader->file, stored, (size_t)rank * sizeof *stored, &got, err));
    if (got < (size_t)rank * sizeof *stored)
        return td_fail(err, TD_BAD_DATA, "%s: cut short within its IDX header", path);
    enum sample_type type = type_of_code(magic[2]);
    uint64_t bytes = sample_type_info(type).size_bytes;
    for (int i = 1; i < rank; i++) {
        bytes *= be32toh(stored[i]);
        if (bytes == 0 || bytes > RECORD_MAX_BYTES)
            return td_fail(err, TD_BAD_DATA, "%s: its items are %s", path,
                           bytes ? "over the limit of 256 MiB" : "empty");
        sizes[i] = (int)be32toh(stored[i]);
    }
    struct shape shape = {sizes[1], sizes[2], sizes[3], rank - 1};
    reader->header = (struct idx_header){type, be32toh(stored[0]),
                                         rank <= 2 ? shape_of_vector(sizes[1]) : shape};
    return TD_OK;
}

enum td_status idx_open(const char *path, struct idx_reader **out, struct idx_header *header,
                        struct td_error *err)
{
    *out = calloc(1, sizeof **out);
    TD_TRY(*out ? read_header(*out, path, err) : td_no_memory(err));
    *header = (*out)->header;
    return TD_OK;
}

void idx_close(struct idx_reader *reader)
{
    if (reader)
        gz_file_close(reader->file);
    free(reader);
}

static void reverse_bytes(uint8_t *values, size_t size, size_t width)
{
    for (uint8_t *value = values; width > 1 && value < values + size; value += width)
        for (size_t i = 0; i < width / 2; i++) {
            uint8_t first = value[i];
            value[i] = value[width - 1 - i];
            value[width - 1 - i] = first;
        }
}

enum td_status idx_next(struct idx_reader *reader, void *item, struct td_error *err)
{
    const struct idx_header *header = &reader->header;
    size_t width = sample_type_info(header->type).size_bytes;
    size_t size = shape_size(header->shape) * width, got;
    TD_TRY(gz_file_read(reader->file, item, size, &got, err));
    if (reader->done == header->count)
        return got == 0
                   ? TD_END
                   : td_fail(err, TD_BAD_DATA,
                             "%s: holds more than the %" PRId64 " items that its header states",
                             reader->path, header->count);
    if (got < size)
        return td_fail(err, TD_BAD_DATA, "%s: cut short after %" PRId64 " of %" PRId64 " items",
                       reader->path, reader->done, header->count);
    reverse_bytes(item, size, width);
    reader->done++;
    return TD_OK;
}

enum td_status idx_find_labels(const char *images, char labels[static PATH_MAX],
                               struct td_error *err)
{
    TD_TRY(path_format(labels, err, "%s.gz", images));
    char *name = basename(labels), *word = strcasestr(name, "images");
    if (!word)
        return td_fail(err, TD_BAD_DATA,
                       "%s: its labels cannot be found, as its name lacks \"images\"; give them "
                       "as the targets of this source",
                       images);
    for (int i = 0; i < 6; i++)
        word[i] = (word[i] >= 'a' ? "labels" : "LABELS")[i];
    char *rank = strcasestr(word, "idx");
    if (rank && rank[3] >= '2' && rank[3] <= '4')
        rank[3] = '1';

    char *end = labels + strlen(images);
    if (end - name > 3 && strcmp(end - 3, ".gz.gz") == 0)
        end -= 3;
    end[3] = '\0';
    *end = '\0';
    if (path_exists(labels))
        return TD_OK;
    *end = '.';
    if (path_exists(labels))
        return TD_OK;
    return td_fail(err, TD_BAD_DATA,
                   "%s: its labels are missing: there is no %.*s beside it, with or without .gz",
                   images, (int)(end - name), name);
}
