/* Paths, whole files and durable replacement. Failures are TD_IO unless noted, and name the path.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>

#include "base/buffer.h"

enum td_status path_format(char path[static PATH_MAX], struct td_error *err, const char *format,
                           ...) TD_PRINTF(3, 4);
bool path_exists(const char *path);
bool path_exists_in(const char *folder, const char *name);

/* Like `mkdir -p`. Each new entry is made durable. */
enum td_status make_directories(const char *path, struct td_error *err);
/* Like `rm -rf`. Does not follow links. */
enum td_status remove_tree(const char *path, struct td_error *err);
enum td_status sync_directory(const char *path, struct td_error *err);
/* Renames, then syncs the directory of `to`. */
enum td_status rename_durably(const char *from, const char *to, struct td_error *err);

/* Reports errno after a failure to open or read the user's `path`: TD_BAD_DATA, unless the system
 * is at fault. Where permissions are the cause, the message says what to change. */
enum td_status fail_to_read(const char *path, struct td_error *err);

/* Appends the file to `out`. Fails as fail_to_read does, and on more than `limit_bytes`. */
enum td_status read_file(const char *path, size_t limit_bytes, struct buffer *out,
                         struct td_error *err);
/* Writes all of it, or returns false with errno set. */
bool write_fully(int fd, const void *data, size_t size);

/* A file that appears whole or not at all. Until committed it is PATH.tmp. Writes are unbuffered.
 */
struct atomic_file;
#define ATOMIC_FILE_SUFFIX ".tmp"

enum td_status atomic_file_open(const char *path, struct atomic_file **out, struct td_error *err);
enum td_status atomic_file_write(struct atomic_file *file, const void *data, size_t size,
                                 struct td_error *err);
/* Syncs the file, renames it and syncs its directory. */
enum td_status atomic_file_commit(struct atomic_file *file, struct td_error *err);
/* Removes the temporary file unless it was committed. Accepts NULL. */
void atomic_file_close(struct atomic_file *file);

/* Open, write, commit and close. */
enum td_status replace_file(const char *path, const void *data, size_t size, struct td_error *err);
