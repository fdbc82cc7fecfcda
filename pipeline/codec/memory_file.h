/* Memory that reads and seeks like a file, for the libraries that want one. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

struct memory_file {
    const void *data;
    size_t size;
    uint64_t position;
};

static inline size_t memory_file_read(struct memory_file *file, void *out, size_t size)
{
    if (file->position >= file->size)
        return 0;
    if (size > file->size - file->position)
        size = file->size - file->position;
    memcpy(out, (const char *)file->data + file->position, size);
    file->position += size;
    return size;
}

static inline uint64_t memory_file_seek(struct memory_file *file, uint64_t offset, int whence)
{
    uint64_t origin = whence == SEEK_CUR ? file->position : whence == SEEK_END ? file->size : 0;
    return file->position = origin + offset;
}
