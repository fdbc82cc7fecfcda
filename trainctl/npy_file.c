#include "trainctl/npy_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "base/scoped.h"

/* The magic string, the version, and the length of the text that follows. */
#define PREAMBLE "\x93NUMPY\x01\x00\x76\x00"
enum { PREAMBLE_BYTES = sizeof PREAMBLE - 1, HEADER_BYTES = PREAMBLE_BYTES + 0x76 };

static void format_header(const struct npy_file *npy, char header[static HEADER_BYTES])
{
    struct shape_text row = npy->row.rank > 0 ? shape_format(npy->row) : (struct shape_text){""};
    for (char *times; (times = strchr(row.text, 'x'));)
        *times = ',';
    char text[HEADER_BYTES];
    size_t size = (size_t)snprintf(
        text, sizeof text, "{'descr': '%s', 'fortran_order': False, 'shape': (%" PRId64 ",%s)}",
        npy->type == NPY_INT64 ? "<i8" : "<f4", npy->rows, row.text);
    memset(header, ' ', HEADER_BYTES);
    memcpy(header, PREAMBLE, PREAMBLE_BYTES);
    memcpy(header + PREAMBLE_BYTES, text, size);
    header[HEADER_BYTES - 1] = '\n';
}

enum td_status npy_file_open(struct npy_file *npy, const char *folder, const char *name,
                             enum npy_type type, struct shape row, struct td_error *err)
{
    *npy = (struct npy_file){.type = type, .row = row};
    char header[HEADER_BYTES];
    format_header(npy, header);
    TD_TRY(path_format(npy->path, err, "%s/%s", folder, name));
    TD_TRY(atomic_file_open(npy->path, &npy->file, err));
    return atomic_file_write(npy->file, header, sizeof header, err);
}

enum td_status npy_file_append(struct npy_file *npy, const void *values, int rows,
                               struct td_error *err)
{
    size_t count = (size_t)rows * (npy->row.rank > 0 ? shape_size(npy->row) : 1);
    npy->rows += rows;
    return atomic_file_write(
        npy->file, values, count * (npy->type == NPY_INT64 ? sizeof(int64_t) : sizeof(float)), err);
}

/* Writes the header again, since the number of rows is known only now. */
enum td_status npy_file_commit(struct npy_file *npy, struct td_error *err)
{
    char header[HEADER_BYTES], path[PATH_MAX];
    format_header(npy, header);
    TD_TRY(path_format(path, err, "%s" ATOMIC_FILE_SUFFIX, npy->path));
    SCOPED(close_descriptor) int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0 || !write_fully(fd, header, sizeof header))
        return td_fail_errno(err, TD_IO, "writing %s", path);
    return atomic_file_commit(npy->file, err);
}

void npy_file_close(struct npy_file *npy)
{
    atomic_file_close(npy->file);
    npy->file = NULL;
}
