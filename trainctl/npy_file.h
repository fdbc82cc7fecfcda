/* Writes an array in NumPy's .npy format, version 1.0, a few rows at a time. The file appears whole
 * or not at all. */
#pragma once

#include <stdint.h>

#include "base/files.h"
#include "base/shape.h"

enum npy_type { NPY_FLOAT32, NPY_INT64 };

/* Zero-initialise it. */
struct npy_file {
    char path[PATH_MAX];
    struct atomic_file *file;
    enum npy_type type;
    struct shape row;
    int64_t rows;
};

/* A row has the dimensions that `row` was written with, and is one number if its rank is 0. */
enum td_status npy_file_open(struct npy_file *npy, const char *folder, const char *name,
                             enum npy_type type, struct shape row, struct td_error *err);
enum td_status npy_file_append(struct npy_file *npy, const void *values, int rows,
                               struct td_error *err);
enum td_status npy_file_commit(struct npy_file *npy, struct td_error *err);
/* Leaves nothing of a file that was not committed. */
void npy_file_close(struct npy_file *npy);
