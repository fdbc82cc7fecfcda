/* Several labels in a row of a table, from column `first` on: a cell of 1 or 0 for each class, or,
 * where there is one column, a list of the classes' names or numbers. */
#pragma once

#include "pipeline/import/labels.h"

#define LABEL_SET_MARKS ";,|" /* between the names of a list */

/* Names the classes, for which it may read the rest of the table. */
enum td_status label_sets_survey(struct labels *labels, struct table *table,
                                 const struct columns *columns, int first,
                                 const struct progress *progress, struct td_error *err);

/* How many classes a column of lists has, up to about `most`. It reads the rest of the table. */
enum td_status label_sets_count(struct table *table, int column, int most,
                                const struct progress *progress, int *out, struct td_error *err);

/* Sets `out`, [classes], from the current row. TD_BAD_DATA names the cell. */
enum td_status label_sets_read(const struct labels *labels, struct table *table, int first,
                               float *out, struct td_error *err);
