/* The bytes of a picture or a sound, without reading more of them than are used. */
#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/base/files.h"
#include "pipeline/record/example.h"

static inline enum td_status file_bytes_map(const char *path, struct byte_span *out,
                                            struct td_error *err)
{
    *out = (struct byte_span){0};
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct stat info;
    enum td_status st = fd >= 0 && fstat(fd, &info) == 0 ? TD_OK : fail_to_read(path, err);
    if (st == TD_OK && info.st_size > 0) {
        void *data = mmap(NULL, (size_t)info.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (data == MAP_FAILED)
            st = fail_to_read(path, err);
        else
            *out = (struct byte_span){data, (size_t)info.st_size};
    }
    if (fd >= 0)
        close(fd);
    return st;
}

static inline void file_bytes_unmap(struct byte_span file)
{
    if (file.size > 0)
        munmap((void *)file.data, file.size);
}
