/* Finds the tables that hold the labels of a folder's pictures or sounds. */
#pragma once

#include "trainctl/init/columns.h"

/* The table directly in `folder` that names most of the files, or most of whose rows name one; or
 * NULL. One that is named for another split does not count. */
const char *label_table_find(struct findings *findings, const char *folder,
                             const struct listing *files, enum split split);

/* Finds its target, and changes nothing yet. Free `names` after the study, whatever the outcome. */
enum td_status label_table_study(struct findings *findings, const char *path,
                                 const struct listing *files, struct file_column *names,
                                 struct study *out, struct td_error *err);
/* Makes it the targets of the training data, and gives the other splits theirs. */
enum td_status label_table_adopt(struct findings *findings, const struct study *study,
                                 const struct listing *files, struct td_error *err);
