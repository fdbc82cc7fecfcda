/* Reads a file that may be gzipped. Errors name the file. */
#pragma once

#include <zlib.h>

#include "base/status.h"

enum td_status gz_file_open(const char *path, gzFile *out, struct td_error *err);
/* `*got` is less than `size` only at the end. A cut or corrupt stream is TD_BAD_DATA. */
enum td_status gz_file_read(gzFile file, const char *path, void *out, size_t size, size_t *got,
                            struct td_error *err);
