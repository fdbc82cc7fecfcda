/* The pictures in a file: one, or a TIFF's pages, several of which may be the channels of one. */
#pragma once

#include "pipeline/import/source_item.h"

/* Zero-initialise it, and free `places`. */
struct pages {
    struct buffer places; /* a uint64_t for each picture */
    int count;
    struct channel_pages channels; /* of each picture */
    int declared_channels;         /* by the file's description, whatever the job says; or 0 */
    struct nodata nodata;
};

/* `bytes` may be empty for a file that is no TIFF. `channels` are those of the job's shape. The
 * caller adds the file's name to an error. */
enum td_status pages_list(struct pages *pages, struct byte_span bytes, bool as_channels,
                          int channels, struct td_error *err);
