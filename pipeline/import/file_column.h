/* Finds the column of a table that names the files of a folder, and the file that a cell means.
 *
 * A cell is a path below the folder, with either slash and perhaps with the folder's own path
 * before it; or the name of just one file. The extension may be missing, and then the leading zeros
 * of a number too. Letter case counts only where it tells files apart. */
#pragma once

#include "base/buffer.h"
#include "base/progress.h"
#include "pipeline/import/listing.h"
#include "pipeline/import/table.h"

/* Zero-initialise it. */
struct file_column {
    int column;  /* of the table, once it includes all its columns */
    int matched; /* how many different files it names */
    int64_t rows;
    bool names_itself; /* its header names a file, and so is no header */

    const struct listing *listing;
    struct buffer keys;
    struct arena arena;
};

/* Reads the rest of a table that was just opened, and weighs its columns from `first` on.
 * TD_BAD_DATA if none names a file, or two do and disagree. Free `out` whatever the outcome. */
enum td_status file_column_find(const struct listing *listing, struct table *table, int first,
                                const struct progress *progress, struct file_column *out,
                                struct td_error *err);
void file_column_free(struct file_column *column);

/* Makes the same table, opened again, give only the rows that name a file. A row of totals or of
 * units then adds no class. */
enum td_status file_column_filter(const struct file_column *column, struct table *table,
                                  struct td_error *err);

/* The index in the listing of the file that the current row names. Otherwise TD_BAD_DATA, which
 * names the cell; `*out` is then NO_SUCH_FILE or else BAD_FILE_CELL. */
enum { NO_SUCH_FILE = -1, BAD_FILE_CELL = -2 };
enum td_status file_column_read(const struct file_column *column, const struct table *table,
                                int *out, struct td_error *err);
