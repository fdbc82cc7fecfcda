#include "pipeline/codec/memory_file.h"

#include <stdio.h>
#include <string.h>

size_t memory_file_size(const struct memory_file *file)
{
    return file->buffer ? file->buffer->size : file->size;
}

size_t memory_file_read(struct memory_file *file, void *out, size_t size)
{
    size_t end = memory_file_size(file);
    if (file->position >= end)
        return 0;
    if (size > end - file->position)
        size = end - file->position;
    const char *data = file->buffer ? file->buffer->data : file->data;
    memcpy(out, data + file->position, size);
    file->position += size;
    return size;
}

size_t memory_file_write(struct memory_file *file, const void *data, size_t size)
{
    struct buffer *buffer = file->buffer;
    if (!buffer || size == 0)
        return 0;
    if (file->position + size > buffer->size) {
        size_t gap = file->position > buffer->size ? file->position - buffer->size : 0;
        void *added = buffer_extend(buffer, file->position + size - buffer->size);
        if (!added)
            return 0;
        memset(added, 0, gap);
    }
    memcpy(buffer->data + file->position, data, size);
    file->position += size;
    return size;
}

uint64_t memory_file_seek(struct memory_file *file, uint64_t offset, int whence)
{
    if (whence == SEEK_CUR)
        offset += file->position;
    else if (whence == SEEK_END)
        offset += memory_file_size(file);
    file->position = offset;
    return offset;
}
