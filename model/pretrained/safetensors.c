#include "model/pretrained/safetensors.h"

#include <endian.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/files.h"

#define GIT_LFS_POINTER "version "

enum { LENGTH_BYTES = 8 };

struct safetensors {
    int fd;
    const char *path;
    uint64_t data_offset;
    struct safetensor *tensors;
    size_t count;
    struct arena arena;
};

static float from_bfloat16(uint16_t bits)
{
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    memcpy(&value, &wide, sizeof value);
    return value;
}

static float from_float16(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    float size = exponent == 31  ? INFINITY
                 : exponent == 0 ? (float)fraction * 0x1p-24f
                                 : (float)(1024 + fraction) * (float)(1 << exponent) * 0x1p-25f;
    return bits >> 15 ? -size : size;
}

/* The types that can be read. A file may hold others, such as a batch norm's I64 counter. */
static const struct element_type {
    const char *name;
    size_t size_bytes;
    float (*widen)(uint16_t bits);
} element_types[] = {{"F32", 4, NULL}, {"F16", 2, from_float16}, {"BF16", 2, from_bfloat16}};

static const struct element_type *element_type_of(const struct safetensor *tensor)
{
    for (size_t i = 0; i < COUNT_OF(element_types); i++)
        if (strcmp(element_types[i].name, tensor->type) == 0)
            return &element_types[i];
    return NULL;
}

static enum td_status read_at(const struct safetensors *file, uint64_t offset, void *out,
                              size_t size, struct td_error *err)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            pread(file->fd, (char *)out + done, size - done, (off_t)(offset + done)));
        if (got < 0)
            return td_fail_errno(err, TD_IO, "reading");
        if (got == 0)
            return td_fail(err, TD_BAD_DATA, "cut short at %" PRIu64 " bytes", offset + done);
        done += (size_t)got;
    }
    return TD_OK;
}

static enum td_status parse_shape(const json_t *shape, struct safetensor *tensor,
                                  struct td_error *err)
{
    if (!json_is_array(shape) || json_array_size(shape) > SAFETENSORS_MAX_RANK)
        return td_fail(err, TD_BAD_DATA, "its shape is not a list of up to %d sizes",
                       SAFETENSORS_MAX_RANK);
    tensor->rank = (int)json_array_size(shape);
    tensor->count = 1;
    for (int i = 0; i < tensor->rank; i++) {
        const json_t *size = json_array_get(shape, (size_t)i);
        tensor->sizes[i] = json_is_integer(size) ? json_integer_value(size) : -1;
        if (tensor->sizes[i] < 0 ||
            __builtin_mul_overflow(tensor->count, tensor->sizes[i], &tensor->count))
            return td_fail(err, TD_BAD_DATA, "its shape has an impossible size");
    }
    return TD_OK;
}

static enum td_status parse_tensor(json_t *entry, struct arena *arena, struct safetensor *tensor,
                                   struct td_error *err)
{
    const char *type;
    json_t *shape;
    json_int_t begin, end;
    if (json_unpack(entry, "{s:s, s:o, s:[II!]}", "dtype", &type, "shape", &shape, "data_offsets",
                    &begin, &end) != 0)
        return td_fail(err, TD_BAD_DATA, "expected a dtype, a shape and two data_offsets");
    if (begin < 0 || end < begin)
        return td_fail(err, TD_BAD_DATA, "impossible data_offsets, %lld to %lld", begin, end);
    tensor->begin = (uint64_t)begin;
    tensor->end = (uint64_t)end;
    tensor->type = arena_strdup(arena, type);
    if (arena->failed)
        return td_no_memory(err);
    TD_TRY(parse_shape(shape, tensor, err));

    const struct element_type *element = element_type_of(tensor);
    uint64_t size = tensor->end - tensor->begin;
    if (element && (size % element->size_bytes || size / element->size_bytes != tensor->count))
        return td_fail(err, TD_BAD_DATA, "%" PRIu64 " bytes for %" PRIu64 " values of type %s",
                       size, tensor->count, type);
    return TD_OK;
}

static enum td_status parse_tensors(struct safetensors *file, json_t *header, struct td_error *err)
{
    if (!json_is_object(header))
        return td_fail(err, TD_BAD_DATA, "the header is not a JSON object");
    json_object_del(header, "__metadata__");
    file->tensors = arena_alloc(&file->arena, json_object_size(header), sizeof *file->tensors);
    if (!file->tensors)
        return td_no_memory(err);
    for (void *at = json_object_iter(header); at; at = json_object_iter_next(header, at)) {
        struct safetensor *tensor = &file->tensors[file->count++];
        tensor->name = arena_strdup(&file->arena, json_object_iter_key(at));
        enum td_status st = parse_tensor(json_object_iter_value(at), &file->arena, tensor, err);
        if (st != TD_OK)
            return td_wrap(err, st, "tensor %.200s", json_object_iter_key(at));
    }
    return TD_OK;
}

static enum td_status read_header(struct safetensors *file, size_t size, struct td_error *err)
{
    char *text = arena_alloc(&file->arena, size, 1);
    if (!text)
        return td_no_memory(err);
    TD_TRY(read_at(file, LENGTH_BYTES, text, size, err));
    json_error_t problem;
    json_auto_t *header = json_loadb(text, size, JSON_REJECT_DUPLICATES, &problem);
    if (!header && json_error_code(&problem) == json_error_out_of_memory)
        return td_no_memory(err);
    if (!header)
        return td_fail(err, TD_BAD_DATA, "bad header at byte %d: %s",
                       LENGTH_BYTES + problem.position, problem.text);
    return parse_tensors(file, header, err);
}

static int by_place(const void *left, const void *right)
{
    const struct safetensor *a = left, *b = right;
    if (a->begin != b->begin)
        return a->begin < b->begin ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static int by_name(const void *left, const void *right)
{
    const struct safetensor *a = left, *b = right;
    return strcmp(a->name, b->name);
}

static enum td_status check_layout(struct safetensors *file, uint64_t file_bytes,
                                   struct td_error *err)
{
    qsort(file->tensors, file->count, sizeof *file->tensors, by_place);
    uint64_t end = 0;
    for (const struct safetensor *t = file->tensors; t < file->tensors + file->count; t++) {
        if (t->begin < end)
            return td_fail(err, TD_BAD_DATA, "tensors %.200s and %.200s overlap", t[-1].name,
                           t->name);
        if (t->begin > end)
            return td_fail(err, TD_BAD_DATA, "there is a gap before tensor %.200s", t->name);
        end = t->end;
    }
    end += file->data_offset;
    if (end != file_bytes)
        return td_fail(err, TD_BAD_DATA,
                       "%s: it has %" PRIu64 " bytes, and its header says %" PRIu64,
                       file_bytes < end ? "cut short" : "too long", file_bytes, end);
    qsort(file->tensors, file->count, sizeof *file->tensors, by_name);
    return TD_OK;
}

static enum td_status load(struct safetensors *file, struct td_error *err)
{
    struct stat info;
    if (fstat(file->fd, &info) != 0 || !S_ISREG(info.st_mode))
        return td_fail(err, TD_BAD_DATA, "not a regular file");
    uint64_t length;
    TD_TRY(read_at(file, 0, &length, LENGTH_BYTES, err));
    if (memcmp(&length, GIT_LFS_POINTER, LENGTH_BYTES) == 0)
        return td_fail(err, TD_BAD_DATA,
                       "a Git LFS pointer, not the weights; run `git lfs pull` in its folder");
    length = le64toh(length);
    if (length > SAFETENSORS_MAX_HEADER_BYTES)
        return td_fail(err, TD_BAD_DATA,
                       "not a safetensors file, or its header is beyond the limit of %d MiB",
                       SAFETENSORS_MAX_HEADER_BYTES >> 20);
    file->data_offset = LENGTH_BYTES + length;
    TD_TRY(read_header(file, length, err));
    return check_layout(file, (uint64_t)info.st_size, err);
}

enum td_status safetensors_open(const char *path, struct safetensors **out, struct td_error *err)
{
    struct safetensors *file = calloc(1, sizeof *file);
    *out = NULL;
    if (!file)
        return td_no_memory(err);
    file->path = arena_strdup(&file->arena, path);
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); /* a FIFO would block */
    enum td_status st = file->fd < 0 ? fail_to_read(path, err) : load(file, err);
    if (st == TD_OK) {
        *out = file;
        return TD_OK;
    }
    if (file->fd >= 0)
        td_error_prefix(err, "%s", path);
    safetensors_close(file);
    return st;
}

void safetensors_close(struct safetensors *file)
{
    if (!file)
        return;
    if (file->fd >= 0)
        close(file->fd);
    arena_free(&file->arena);
    free(file);
}

const struct safetensor *safetensors_list(const struct safetensors *file, size_t *count)
{
    *count = file->count;
    return file->tensors;
}

const struct safetensor *safetensors_find(const struct safetensors *file, const char *name)
{
    return bsearch(&(struct safetensor){.name = name}, file->tensors, file->count,
                   sizeof *file->tensors, by_name);
}

static enum td_status read_floats(const struct safetensors *file, const struct safetensor *tensor,
                                  float *out, struct td_error *err)
{
    const struct element_type *element = element_type_of(tensor);
    if (!element)
        return td_fail(err, TD_BAD_DATA, "its type is %.20s; only F32, F16 and BF16 are supported",
                       tensor->type);
    TD_TRY(read_at(file, file->data_offset + tensor->begin, out, tensor->end - tensor->begin, err));
    /* In place, so from the end. */
    for (size_t i = tensor->count; element->widen && i-- > 0;) {
        uint16_t bits;
        memcpy(&bits, (char *)out + i * sizeof bits, sizeof bits);
        out[i] = element->widen(bits);
    }
    for (size_t i = 0; i < tensor->count; i++)
        if (!isfinite(out[i]))
            return td_fail(err, TD_BAD_DATA, "it holds NaN or infinity");
    return TD_OK;
}

enum td_status safetensors_read(const struct safetensors *file, const struct safetensor *tensor,
                                float *out, struct td_error *err)
{
    enum td_status st = read_floats(file, tensor, out, err);
    return st == TD_OK ? st : td_wrap(err, st, "%s: tensor %.200s", file->path, tensor->name);
}
