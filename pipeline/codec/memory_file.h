/* Memory that reads, writes and seeks like a file, for the libraries that want one. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

struct memory_file {
    const void *data; /* a read-only file */
    size_t size;
    struct buffer *buffer; /* or, if set, a writable one */
    uint64_t position;
};

size_t memory_file_size(const struct memory_file *file);
/* As read, write and lseek, but a failure is a count of 0. */
size_t memory_file_read(struct memory_file *file, void *out, size_t size);
size_t memory_file_write(struct memory_file *file, const void *data, size_t size);
uint64_t memory_file_seek(struct memory_file *file, uint64_t offset, int whence);
