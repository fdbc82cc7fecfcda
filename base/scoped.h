/* Releases a local variable on every way out of its block, so that its function can use TD_TRY:
 *
 *     SCOPED(buffer_free) struct buffer text = {0};
 *
 * For JSON, Jansson's json_auto_t does the same. longjmp skips the release. */
#pragma once

#include <dirent.h>
#include <unistd.h>

#include "base/arena.h"
#include "base/buffer.h"

#define SCOPED(release) __attribute__((cleanup(release)))

static inline void close_descriptor(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

static inline void close_folder(DIR *const *folder)
{
    if (*folder)
        closedir(*folder);
}
