/* TIFFs in memory. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "pipeline/codec/image.h"
#include "tests/support/scratch.h"

/* `tiff` is empty or holds the pages so far. */
static inline void add_tiff_page(const struct samples *image, struct buffer *tiff)
{
    struct td_error error;
    char path[32];
    int fd = memfd_create("tiff", 0);
    cr_assert(fd >= 0 && write(fd, buffer_text(tiff), tiff->size) == (ssize_t)tiff->size);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    buffer_clear(tiff);
    cr_assert_eq(image_append_tiff(image, path, false, &error), TD_OK, "%s", error.message);
    cr_assert_eq(read_file(path, SIZE_MAX, tiff, &error), TD_OK, "%s", error.message);
    close(fd);
}
