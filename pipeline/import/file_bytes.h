/* The bytes of one of the user's files, which may be cut or overwritten at any moment. That makes
 * it a bad file, and never ends the program. Any thread, with one file at a time. */
#pragma once

#include <signal.h>

#include "base/progress.h"
#include "pipeline/import/listing.h"
#include "pipeline/record/example.h"

struct file_bytes {
    struct byte_span span;
    const struct listed_file *file;
    bool mapped;
    int fd;
    volatile sig_atomic_t cut;
};

/* `partly` says that little of it will be read. Errors name the file, and leave nothing to close.
 */
enum td_status file_bytes_open(const struct listed_file *file, bool partly, struct file_bytes *out,
                               struct td_error *err);
/* Returns `st`, the outcome of using the bytes; or TD_BAD_DATA if the file is no longer as it was
 * listed. The caller adds its name. */
enum td_status file_bytes_close(struct file_bytes *bytes, enum td_status st, struct td_error *err);

/* The digest of a file that holds these bytes. */
uint64_t digest_of_bytes(struct byte_span bytes);
/* Sets the file's digest, unless it has one. A file that cannot be opened counts as empty. */
enum td_status file_digest(struct listed_file *file, const struct progress *progress,
                           struct td_error *err);
