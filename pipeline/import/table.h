/* A CSV file as people save it: any common separator, line ending and encoding, a title above the
 * header, empty rows, spaces around cells, decimal commas. Errors name the file and the line. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "pipeline/import/csv_rows.h"
#include "pipeline/options.h"

struct columns {
    const char **names;
    int count;
};

/* Appends the columns that a job's `feature` lists: between commas (a name that has one is in
 * double quotes), or else between spaces. TD_BAD_JOB unless there are `expected` of them. */
enum { ANY_COLUMN_COUNT = 0 };
enum td_status columns_append(struct columns *columns, const char *feature, size_t expected,
                              struct arena *arena, struct td_error *err);

/* Appends a name to such a list. */
void columns_write(struct buffer *list, const char *name);

struct table;

/* The header is the first row that holds all of `wanted`, in any letter case, and column i is then
 * wanted->names[i]. With NULL, it is the first full row, and the columns are all that it names.
 * Without a header, the columns' names are their positions from 1. */
enum td_status table_open(const char *path, struct table_style style, const struct columns *wanted,
                          struct table **out, struct td_error *err);
/* Accepts NULL. */
void table_close(struct table *table);

/* Adds the columns that are not there yet, named or not. Only before the first table_next. */
enum td_status table_include_all(struct table *table, struct td_error *err);

/* From now on, table_next passes over the rows for which `keep` is false. */
void table_filter(struct table *table, bool (*keep)(const struct table *table, const void *context),
                  const void *context);

const char *table_path(const struct table *table);
/* Where a column stands in a row, from 0. */
int table_position(const struct table *table, int column);
/* As the file spells them. */
const struct columns *table_columns(const struct table *table);

/* Goes to the next row that is not empty, or gives TD_END. A failure is the end of the file. */
enum td_status table_next(struct table *table, struct td_error *err);

/* A cell of the current row as it stands, perhaps empty. */
const char *table_cell(const struct table *table, int column);
/* Cells of the current row. TD_BAD_DATA, for an empty cell too, concerns this row alone. */
enum td_status table_text(const struct table *table, int column, const char **out,
                          struct td_error *err);
enum td_status table_number(struct table *table, int column, float *out, struct td_error *err);

/* Of the numbers asked for so far: the decimal mark, if they show one and the other mark stands
 * between thousands; and how many were refused since their mark could be either. */
enum decimal_mark table_evident_mark(const struct table *table);
int64_t table_doubts(const struct table *table);

/* Puts "PATH: line 7, column x: " before the message. */
void table_error_prefix(const struct table *table, int column, struct td_error *err);
