/* Finds all the files of a source, of whatever kind, but for junk. */
#pragma once

#include "pipeline/import/listing.h"

/* Sets the files and folders of a zeroed listing that has its `source`. `*single` says that the
 * source names one file, not a folder or several. */
enum td_status walk_source(struct listing *listing, bool *single, struct td_error *err);

/* For qsort and bsearch on an array of strings. */
int compare_strings(const void *a, const void *b);
