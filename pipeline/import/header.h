/* Finds a CSV file's separator and header, which may lie below a title. */
#pragma once

#include <stdbool.h>

#include "pipeline/import/table.h"

struct header_place {
    char separator;
    int64_t line;
    int width; /* of most rows; known only without `wanted` */
};

/* `wanted` is as for table_open. Where the table has no header, it finds the first row. */
enum td_status header_find(const char *path, bool headerless, const struct columns *wanted,
                           struct header_place *out, struct td_error *err);

/* How many cells name the column: those spelled exactly so or, if none is, those that differ in
 * letter case, or in spaces for underscores. `*index` is the first. */
int header_match(const struct csv_row *row, const char *name, int *index);
