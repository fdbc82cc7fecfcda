/* Looks at a source of any kind. Reads it, and writes nothing. */
#pragma once

#include "trainctl/init/findings.h"

/* `targets` may be NULL. A source that no job could train on is TD_BAD_DATA. Free `findings`
 * whatever the outcome. */
enum td_status look_at(const char *data, const char *targets, struct findings *findings,
                       struct td_error *err);

/* The rest is for the files of this folder. */

/* Sets `places`, from the names of the folders and files in `data`. */
enum td_status find_places(const char *data, const char *targets, struct findings *findings,
                           struct td_error *err);

/* Each is called for the training split first, and then for the others. */
enum td_status look_at_folder(struct findings *findings, enum split split,
                              const struct listing *listing, struct td_error *err);
enum td_status look_at_idx(struct findings *findings, enum split split,
                           const struct listing *listing, struct td_error *err);
enum td_status look_at_records(struct findings *findings, enum split split,
                               const struct listing *listing, struct td_error *err);
enum td_status look_at_table(struct findings *findings, enum split split,
                             const struct listing *listing, struct td_error *err);
