/* Finds all the files of a source, of whatever kind, but for junk. */
#pragma once

#include "base/buffer.h"
#include "pipeline/import/listing.h"

/* Sets the files of a zeroed listing that has its `source`, and appends to `empty_folders` the name
 * of each at the top. `*single` says that the source names one file, not a folder or several. */
enum td_status walk_source(struct listing *listing, struct buffer *empty_folders, bool *single,
                           struct td_error *err);
