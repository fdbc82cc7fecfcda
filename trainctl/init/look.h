/* Looks at a source of any kind: guesses what a job should say about it, and then reads it as that
 * job would. Writes nothing. */
#pragma once

#include "trainctl/init/findings.h"

/* A source that no job could train on is TD_BAD_DATA. Free `findings`
 * whatever the outcome. */
enum td_status look_at(const char *data, struct findings *findings, struct td_error *err);

/* The rest is for the files of this folder. */

/* Sets `places`, from the names of the folders and files in `data`. */
enum td_status find_places(struct findings *findings, struct td_error *err);
/* For targets of -1 and 1, in a source whose classes can have no names. */
void warn_of_signs(struct findings *findings);
/* Those that lie directly in the folder. Returns how many. */
int find_tables(const char *folder, const char **paths, int most, struct arena *arena);

/* Once the training data has been counted by content, which is best unless it divides badly. */
enum td_status review_split_by(struct findings *findings, struct td_error *err);

/* From the training data's `inputs`, each sets the task and how each side is stored. Where it knows
 * how many classes there are, it makes room for them. */
enum td_status guess_folder(struct findings *findings, struct source_files *files,
                            struct td_error *err);
enum td_status guess_arrays(struct findings *findings, struct source_files *files,
                            struct td_error *err);
enum td_status guess_table(struct findings *findings, const struct source_files *files,
                           struct td_error *err);
enum td_status guess_records(struct findings *findings, const struct source_files *files,
                             struct td_error *err);
