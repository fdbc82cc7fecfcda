/* A source that is records already, and is used where it lies. */
#pragma once

#include "pipeline/import/listing.h"
#include "pipeline/options.h"
#include "pipeline/source.h"

/* Lies in a folder while `trainctl import` puts its shards there. */
#define SHARDS_INCOMPLETE_NAME ".incomplete"

/* Refuses a folder whose shards are incomplete. Where a folder holds shards of several splits, as
 * `trainctl import` writes them, leaves in the listing those of `split`. */
enum td_status record_files_choose(struct listing *listing, enum split split, struct td_error *err);

/* Whether a set such as train-00000-of-00003 lacks shards, which `warning` then names. One that is
 * there but was not asked for is not missing, and a single file is no set. */
bool record_files_miss_shards(const struct listing *listing, struct td_error *warning);

/* Sets the source's files. Reads a few blocks of each, for its fingerprint. */
enum td_status record_files_describe(const struct listing *listing, struct arena *arena,
                                     struct source *out, struct td_error *err);
