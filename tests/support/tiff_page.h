/* TIFFs in memory. */
#pragma once

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/files.h"
#include "pipeline/codec/image.h"
#include "tests/support/scratch.h"

/* Appends a TIFF of these pages. */
static inline void encode_tiff(const struct samples *pages, int count, struct buffer *out)
{
    struct td_error error;
    struct tiff_writer *writer;
    char path[32];
    int fd = memfd_create("tiff", 0);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    cr_assert_eq(tiff_writer_open(path, false, &writer, &error), TD_OK, "%s", error.message);
    for (int i = 0; i < count; i++)
        cr_assert_eq(tiff_writer_add(writer, &pages[i], &(struct tiff_tags){0}, &error), TD_OK,
                     "%s", error.message);
    tiff_writer_close(writer);
    cr_assert_eq(read_file(path, SIZE_MAX, out, &error), TD_OK, "%s", error.message);
    close(fd);
}
