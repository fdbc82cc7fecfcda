#include "pipeline/import/npy.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/files.h"
#include "pipeline/import/gz_file.h"
#include "pipeline/record/framing.h"

enum { MAX_RANK = 4, MOST_PLANES = 4, CHUNK_BYTES = 1 << 20 };

struct npy_reader {
    struct gz_file *file;
    struct idx_header header;
    size_t width; /* of a stored value */
    bool big_endian, half, unsigned64, fortran;
    size_t strides[MAX_RANK]; /* in values: of items, rows, columns and channels */
    struct buffer stored;     /* one item, or in Fortran's order all */
    int64_t done;
    const char *path;
};

bool npy_has_magic(const uint8_t *head)
{
    return memcmp(head, "\x93NUM", 4) == 0;
}

/* What follows the key and its colon; empty if there is none. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    return at ? at + strlen(key) + strspn(at + strlen(key), "'\": ") : "";
}

static enum td_status parse_type(struct npy_reader *reader, const char *text, struct td_error *err)
{
    static const struct {
        char code[3];
        enum sample_type type;
    } types[] = {
        {"b1", SAMPLE_UINT8},   {"u1", SAMPLE_UINT8},   {"i1", SAMPLE_INT8},
        {"u2", SAMPLE_UINT16},  {"i2", SAMPLE_INT16},   {"u4", SAMPLE_UINT32},
        {"i4", SAMPLE_INT32},   {"u8", SAMPLE_INT64},   {"i8", SAMPLE_INT64},
        {"f2", SAMPLE_FLOAT32}, {"f4", SAMPLE_FLOAT32}, {"f8", SAMPLE_FLOAT64},
    };
    size_t length = strcspn(text, "'\"");
    for (size_t i = 0; length == 3 && strchr("<>|=", text[0]) && i < COUNT_OF(types); i++) {
        if (strncmp(text + 1, types[i].code, 2) != 0)
            continue;
        reader->header.type = types[i].type;
        reader->width = (size_t)(text[2] - '0');
        reader->big_endian = text[0] == '>';
        reader->half = strcmp(types[i].code, "f2") == 0;
        reader->unsigned64 = strcmp(types[i].code, "u8") == 0;
        return TD_OK;
    }
    bool words = length > 1 && strchr("USO", text[1]);
    return td_fail(err, TD_BAD_DATA, "%s: holds %s", reader->path,
                   words ? "text or Python's objects; number them with `numpy.unique(array, "
                           "return_inverse=True)[1]`"
                         : "no plain numbers; save `array.astype(\"float32\")` instead");
}

/* "(40, 16, 16)", "(40,)" or Python 2's "(40L,)". Returns the rank, or -1. */
static int parse_sizes(const char *text, uint64_t sizes[static MAX_RANK + 1])
{
    if (*text++ != '(')
        return -1;
    int rank = 0;
    for (char *end; rank <= MAX_RANK && isdigit((unsigned char)*text); rank++) {
        sizes[rank] = strtoull(text, &end, 10);
        text = end + strspn(end, "L, ");
    }
    return *text == ')' || rank > MAX_RANK ? rank : -1;
}

static void lay_out(struct npy_reader *reader, const uint64_t sizes[static MAX_RANK], int rank)
{
    size_t strides[MAX_RANK], stride = 1;
    for (int i = 0; i < MAX_RANK; i++) {
        int axis = reader->fortran ? i : MAX_RANK - 1 - i;
        strides[axis] = stride;
        stride *= sizes[axis];
    }
    static const int as_stored[] = {1, 2, 3}, vector[] = {2, 3, 1};
    bool planes = rank == MAX_RANK && sizes[1] <= MOST_PLANES && sizes[3] > MOST_PLANES;
    const int *axes = planes || rank <= 2 ? vector : as_stored;
    reader->strides[0] = reader->fortran ? strides[0] : 0;
    for (int i = 0; i < 3; i++)
        reader->strides[i + 1] = strides[axes[i]];
    reader->header.count = (int64_t)sizes[0];
    reader->header.shape = rank <= 2 ? shape_of_vector((int)sizes[1])
                                     : (struct shape){(int)sizes[axes[0]], (int)sizes[axes[1]],
                                                      (int)sizes[axes[2]], rank - 1};
}

static enum td_status parse_header(struct npy_reader *reader, const char *text,
                                   struct td_error *err)
{
    const char *path = reader->path, *order = value_of(text, "fortran_order");
    uint64_t sizes[MAX_RANK + 1] = {1, 1, 1, 1};
    int rank = parse_sizes(value_of(text, "shape"), sizes);
    reader->fortran = strncmp(order, "True", 4) == 0;
    if (rank < 0 || (!reader->fortran && strncmp(order, "False", 5) != 0) || sizes[0] > INT32_MAX)
        return td_fail(err, TD_BAD_DATA, "%s: its NumPy header is damaged", path);
    TD_TRY(parse_type(reader, value_of(text, "descr"), err));
    if (rank == 0 || rank > MAX_RANK)
        return td_fail(err, TD_BAD_DATA,
                       "%s: expected 1 to 4 dimensions, of which the first counts the examples",
                       path);
    double values = (double)sizes[1] * (double)sizes[2] * (double)sizes[3];
    if (values == 0 ||
        values * (double)sample_type_info(reader->header.type).size_bytes > RECORD_MAX_BYTES)
        return td_fail(err, TD_BAD_DATA, "%s: its items are %s", path,
                       values > 0 ? "over the limit of 256 MiB" : "empty");
    if (reader->fortran && values * (double)(sizes[0] * reader->width) > NPY_MAX_FORTRAN_BYTES)
        return td_fail(err, TD_BAD_DATA,
                       "%s: over the limit of 1 GiB for Fortran's order; save "
                       "`numpy.ascontiguousarray(array)` instead",
                       path);
    lay_out(reader, sizes, rank);
    return TD_OK;
}

static enum td_status read_of_header(struct npy_reader *reader, void *out, size_t size,
                                     struct td_error *err)
{
    size_t got;
    TD_TRY(gz_file_read(reader->file, out, size, &got, err));
    return got == size
               ? TD_OK
               : td_fail(err, TD_BAD_DATA, "%s: cut short within its NumPy header", reader->path);
}

static enum td_status read_header(struct npy_reader *reader, const char *path, struct td_error *err)
{
    reader->path = path;
    TD_TRY(gz_file_open(path, &reader->file, err));
    uint8_t start[8];
    uint32_t size = 0;
    char text[NPY_MAX_HEADER_BYTES + 1];
    TD_TRY(read_of_header(reader, start, sizeof start, err));
    if (memcmp(start, "\x93NUMPY", 6) != 0 || start[6] < 1 || start[6] > 3)
        return td_fail(err, TD_BAD_DATA, "%s: not a NumPy file of version 1 to 3", reader->path);
    TD_TRY(read_of_header(reader, &size, start[6] == 1 ? sizeof(uint16_t) : sizeof size, err));
    if (size > NPY_MAX_HEADER_BYTES)
        return td_fail(err, TD_BAD_DATA, "%s: its NumPy header is over the limit of %d bytes",
                       reader->path, NPY_MAX_HEADER_BYTES);
    TD_TRY(read_of_header(reader, text, size, err));
    text[size] = '\0';
    return parse_header(reader, text, err);
}

enum td_status npy_open(const char *path, struct npy_reader **out, struct idx_header *header,
                        struct td_error *err)
{
    *out = calloc(1, sizeof **out);
    TD_TRY(*out ? read_header(*out, path, err) : td_no_memory(err));
    *header = (*out)->header;
    return TD_OK;
}

void npy_close(struct npy_reader *reader)
{
    if (!reader)
        return;
    gz_file_close(reader->file);
    buffer_free(&reader->stored);
    free(reader);
}

/* Memory grows with what the file holds, and not with what it claims. */
static enum td_status read_stored(struct npy_reader *reader, size_t size, struct td_error *err)
{
    buffer_clear(&reader->stored);
    for (size_t chunk, got; size > 0; size -= chunk) {
        chunk = size < CHUNK_BYTES ? size : CHUNK_BYTES;
        void *room = buffer_extend(&reader->stored, chunk);
        if (!room)
            return td_no_memory(err);
        TD_TRY(gz_file_read(reader->file, room, chunk, &got, err));
        if (got < chunk)
            return td_fail(err, TD_BAD_DATA, "%s: cut short after %" PRId64 " of %" PRId64 " items",
                           reader->path, reader->done, reader->header.count);
    }
    return TD_OK;
}

/* Returns false for a value that int64 cannot hold. */
static bool convert(const struct npy_reader *reader, size_t from, size_t to, uint8_t *item)
{
    size_t width = reader->width;
    const uint8_t *stored = (const uint8_t *)reader->stored.data + from * width;
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++)
        value = value << 8 | stored[reader->big_endian ? i : width - 1 - i];
    if (reader->half)
        memcpy(item + to * sizeof(float), &(float){float_of_half((uint16_t)value)}, sizeof(float));
    else
        memcpy(item + to * width, &value, width);
    return !reader->unsigned64 || value <= INT64_MAX;
}

static enum td_status gather(const struct npy_reader *reader, void *item, struct td_error *err)
{
    struct shape shape = reader->header.shape;
    const size_t *strides = reader->strides;
    size_t first = (size_t)reader->done * strides[0], to = 0;
    bool fits = true;
    for (size_t y = 0; y < (size_t)shape.height; y++)
        for (size_t x = 0; x < (size_t)shape.width; x++)
            for (size_t c = 0; c < (size_t)shape.channels; c++)
                fits &= convert(reader, first + y * strides[1] + x * strides[2] + c * strides[3],
                                to++, item);
    return fits ? TD_OK
                : td_fail(err, TD_BAD_DATA, "%s: item %" PRId64 ": a value is too large for int64",
                          reader->path, reader->done);
}

enum td_status npy_next(struct npy_reader *reader, void *item, struct td_error *err)
{
    const struct idx_header *header = &reader->header;
    size_t size = shape_size(header->shape) * reader->width, got;
    if (reader->done == header->count) {
        TD_TRY(gz_file_read(reader->file, &(char){0}, 1, &got, err));
        return got == 0
                   ? TD_END
                   : td_fail(err, TD_BAD_DATA,
                             "%s: holds more than the %" PRId64 " items that its header states",
                             reader->path, header->count);
    }
    if (!reader->fortran || reader->done == 0)
        TD_TRY(read_stored(reader, reader->fortran ? size * (size_t)header->count : size, err));
    TD_TRY(gather(reader, item, err));
    reader->done++;
    return TD_OK;
}

static bool is_among(const char *word, size_t length, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == length && strncasecmp(word, *words, length) == 0)
            return true;
    return false;
}

enum td_status npy_find_targets(const char *inputs, char *targets, struct td_error *err)
{
    static const char *const input_words[] = {"x",      "images", "image",    "imgs", "data",
                                              "inputs", "input",  "features", NULL};
    static const char *const target_words[] = {"y",       "Y",      "labels", "Labels", "label",
                                               "targets", "target", "masks",  NULL};
    for (const char *word = basename(inputs), *end; *word; word = end + (end == word)) {
        for (end = word; isalpha((unsigned char)*end);)
            end++;
        if (!is_among(word, (size_t)(end - word), input_words))
            continue;
        for (const char *const *other = target_words; *other; other++) {
            TD_TRY(
                path_format(targets, err, "%.*s%s%s", (int)(word - inputs), inputs, *other, end));
            if (path_exists(targets))
                return TD_OK;
        }
    }
    return td_fail(err, TD_BAD_DATA,
                   "%s: its targets cannot be found by name, as y.npy is beside x.npy; give them "
                   "as the targets of this source",
                   inputs);
}
