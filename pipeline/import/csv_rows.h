/* The rows of a text file, gzipped or not, cut at a given separator. Cells come as UTF-8, from
 * UTF-8, UTF-16 or Windows-1252, with their accents joined and without the spaces around them.
 * Errors name the file.
 *
 * A quote within a cell is text. Where quotes would join lines that were meant as rows, the file is
 * refused. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

enum { MAX_ROW_BYTES = 16 << 20 };

/* Valid until the next call on the reader. */
struct csv_row {
    const char *const *cells;
    int count;        /* up to the last that is not empty */
    int64_t line;     /* where it begins, from 1 */
    int width;        /* with the empty cells at its end */
    bool stray_quote; /* a cell goes on after a closing quote, and so may hold several */
};

struct csv_rows;

enum td_status csv_rows_open(const char *path, char separator, struct csv_rows **out,
                             struct td_error *err);
/* Accepts NULL. */
void csv_rows_close(struct csv_rows *rows);

/* The next row that is not empty, or TD_END. */
enum td_status csv_rows_next(struct csv_rows *rows, struct csv_row *out, struct td_error *err);
