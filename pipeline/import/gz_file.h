/* Reads a file that may be gzipped, in one member or several. Errors name the file. */
#pragma once

#include "base/status.h"

struct gz_file;

enum td_status gz_file_open(const char *path, struct gz_file **out, struct td_error *err);
/* Accepts NULL. */
void gz_file_close(struct gz_file *file);

/* `*got` is less than `size` only at the end, or on failure. TD_BAD_DATA for a stream that is cut
 * or corrupt, or is followed by anything but zeros, with which some programs fill a block. */
enum td_status gz_file_read(struct gz_file *file, void *out, size_t size, size_t *got,
                            struct td_error *err);
