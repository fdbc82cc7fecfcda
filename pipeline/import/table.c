#include "pipeline/import/table.h"

#include <csv.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/buffer.h"
#include "base/text.h"
#include "pipeline/import/header.h"

enum { MAX_NUMBER_BYTES = 400 };

struct table {
    const char *path;
    struct header_place header;
    int width; /* of the header */
    struct columns columns;
    int *positions; /* of each column within a row */
    struct csv_rows *rows;
    struct csv_row row;
    bool is_totals;                 /* of `row` */
    int64_t point_line, comma_line; /* of the first number with each decimal mark, or 0 */
    bool (*keep)(const struct table *table, const void *context);
    const void *keep_context;
    struct arena arena;
};

struct name_list {
    struct buffer names;
    struct arena *arena;
};

static void on_name(void *text, size_t size, void *context)
{
    struct name_list *list = context;
    if (size == 0)
        return;
    const char *name = arena_printf(list->arena, "%.*s", (int)size, (const char *)text);
    buffer_append(&list->names, (const void *)&name, sizeof name);
}

/* Returns how many names there are. */
static size_t split_names(const char *text, unsigned char separator, struct name_list *list)
{
    struct csv_parser parser;
    buffer_clear(&list->names);
    csv_init(&parser, 0);
    csv_set_delim(&parser, separator);
    if (csv_parse(&parser, text, strlen(text), on_name, NULL, list) != strlen(text))
        list->names.failed = true;
    csv_fini(&parser, on_name, NULL, list);
    csv_free(&parser);
    return list->names.size / sizeof(char *);
}

enum td_status columns_append(struct columns *columns, const char *feature, size_t expected,
                              struct arena *arena, struct td_error *err)
{
    struct name_list list = {.arena = arena};
    size_t count = split_names(feature, ',', &list), before = (size_t)columns->count;
    if (count == 1 && expected > 1)
        count = split_names(feature, ' ', &list);
    const char **names = (const char **)arena_alloc(arena, before + count, sizeof *names);

    enum td_status st = TD_OK;
    if (!names || arena->failed || list.names.failed) {
        st = td_no_memory(err);
    } else if (count != expected && expected != ANY_COLUMN_COUNT) {
        st =
            td_fail(err, TD_BAD_JOB,
                    "feature = %.200s lists %zu column%s, but the job needs %zu; give the columns' "
                    "names, with commas between",
                    feature, count, plural((long long)count), expected);
    } else {
        for (size_t i = 0; i < before + count; i++)
            names[i] =
                i < before ? columns->names[i] : ((const char **)list.names.data)[i - before];
        *columns = (struct columns){names, (int)(before + count)};
    }
    buffer_free(&list.names);
    return st;
}

static void add_column(struct table *table, int position)
{
    int column = table->columns.count++;
    table->columns.names[column] = arena_strdup(&table->arena, table->row.cells[position]);
    table->positions[column] = position;
}

/* The current row is the header. */
static enum td_status map_columns(struct table *table, const struct columns *wanted,
                                  struct td_error *err)
{
    table->width = table->row.count;
    int count = wanted ? wanted->count : table->width;
    size_t most = (size_t)count + (size_t)table->width;
    table->columns.names = (const char **)arena_alloc(&table->arena, most, sizeof(char *));
    table->positions = arena_alloc(&table->arena, most, sizeof(int));
    for (int i = 0; i < count && !table->arena.failed; i++) {
        int position = i;
        int found = wanted ? header_match(&table->row, wanted->names[i], &position) : 1;
        if (found != 1)
            return td_fail(err, TD_BAD_DATA, "%s: line %" PRId64 ": %d columns are named \"%s\"",
                           table->path, table->row.line, found, wanted->names[i]);
        if (wanted || *table->row.cells[i])
            add_column(table, position);
    }
    return table->arena.failed ? td_no_memory(err) : TD_OK;
}

static enum td_status read_header(struct table *table, const char *path,
                                  const struct columns *wanted, struct td_error *err)
{
    table->path = arena_strdup(&table->arena, path);
    if (!table->path)
        return td_no_memory(err);
    TD_TRY(header_find(path, wanted, &table->header, err));
    TD_TRY(csv_rows_open(path, table->header.separator, &table->rows, err));
    while (table->row.line < table->header.line) {
        enum td_status st = csv_rows_next(table->rows, &table->row, err);
        if (st != TD_OK)
            return st == TD_END ? td_fail(err, TD_BAD_DATA, "%s: changed while being read", path)
                                : st;
    }
    return map_columns(table, wanted, err);
}

enum td_status table_open(const char *path, const struct columns *wanted, struct table **out,
                          struct td_error *err)
{
    *out = calloc(1, sizeof **out);
    enum td_status st = *out ? read_header(*out, path, wanted, err) : td_no_memory(err);
    if (st != TD_OK) {
        table_close(*out);
        *out = NULL;
    }
    return st;
}

void table_close(struct table *table)
{
    if (!table)
        return;
    csv_rows_close(table->rows);
    arena_free(&table->arena);
    free(table);
}

enum td_status table_include_all(struct table *table, struct td_error *err)
{
    bool *taken = arena_alloc(&table->arena, (size_t)table->width, sizeof *taken);
    for (int i = 0; taken && i < table->columns.count; i++)
        taken[table->positions[i]] = true;
    for (int position = 0; taken && position < table->width; position++)
        if (!taken[position])
            add_column(table, position);
    return table->arena.failed ? td_no_memory(err) : TD_OK;
}

void table_filter(struct table *table, bool (*keep)(const struct table *table, const void *context),
                  const void *context)
{
    table->keep = keep;
    table->keep_context = context;
}

int table_position(const struct table *table, int column)
{
    return table->positions[column];
}

const char *table_path(const struct table *table)
{
    return table->path;
}

const struct columns *table_columns(const struct table *table)
{
    return &table->columns;
}

const char *table_cell(const struct table *table, int column)
{
    int position = table->positions[column];
    return position < table->row.count ? table->row.cells[position] : "";
}

/* As in files that were joined end to end. Columns named by numbers could be data. */
static bool repeats_header(const struct table *table)
{
    bool has_word = false;
    for (int i = 0; i < table->columns.count; i++) {
        const char *name = table->columns.names[i];
        if (strcmp(table_cell(table, i), name) != 0)
            return false;
        has_word |= name[strspn(name, "0123456789+-.,")] != '\0';
    }
    return has_word;
}

/* A spreadsheet's sums would pass for an example where their caption is in no wanted column. */
static bool holds_totals(const struct table *table)
{
    static const char *const captions[] = {"total",    "total:",      "totals",
                                           "subtotal", "grand total", "sum"};
    int first = 0;
    while (!*table->row.cells[first])
        first++;
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(captions); i++)
        found |= strcasecmp(table->row.cells[first], captions[i]) == 0;
    for (int i = 0; found && i < table->columns.count; i++)
        found = table->positions[i] != first;
    return found;
}

enum td_status table_next(struct table *table, struct td_error *err)
{
    do
        TD_TRY(csv_rows_next(table->rows, &table->row, err));
    while (repeats_header(table) || (table->keep && !table->keep(table, table->keep_context)));
    table->is_totals = holds_totals(table);
    return TD_OK;
}

void table_error_prefix(const struct table *table, int column, struct td_error *err)
{
    td_error_prefix(err, "%s: line %" PRId64 ", column %s", table->path, table->row.line,
                    table->columns.names[column]);
}

#define fail_at(table, column, err, ...)                                                           \
    (td_error_set(err, __VA_ARGS__), table_error_prefix(table, column, err), TD_BAD_DATA)

enum td_status table_text(const struct table *table, int column, const char **out,
                          struct td_error *err)
{
    *out = table_cell(table, column);
    if (table->is_totals)
        return td_fail(err, TD_BAD_DATA,
                       "%s: line %" PRId64 ": a row of totals is no example; remove it",
                       table->path, table->row.line);
    if (table->row.count > table->width)
        return td_fail(err, TD_BAD_DATA, "%s: line %" PRId64 ": %d cells, but the header has %d%s",
                       table->path, table->row.line, table->row.count, table->width,
                       table->header.separator == ',' ? "; a comma within a cell needs quotes"
                                                      : "");
    return **out ? TD_OK : fail_at(table, column, err, "the cell is empty");
}

/* Like 1,234: one to three digits, the mark, and three more. */
static bool could_be_thousands(const char *text, const char *mark)
{
    text += *text == '-' || *text == '+';
    return *text != '0' && mark > text && mark - text <= 3 && strlen(mark + 1) == 3;
}

/* Turns a decimal comma into a point, unless the file leaves in doubt that it is one. */
static enum td_status settle_decimal_mark(struct table *table, int column, char *text,
                                          struct td_error *err)
{
    char *mark = strpbrk(text, ".,");
    if (!mark)
        return TD_OK;
    if (strpbrk(mark + 1, ".,"))
        return fail_at(table, column, err, "\"%s\" is not a number; remove thousands separators",
                       text);
    bool comma = *mark == ',';
    int64_t *own = comma ? &table->comma_line : &table->point_line;
    int64_t other = comma ? table->point_line : table->comma_line;
    if (other)
        return fail_at(table, column, err,
                       "\"%s\" has a %s, but line %" PRId64 " has a decimal %s; use one decimal "
                       "mark and no thousands separators",
                       text, comma ? "comma" : "point", other, comma ? "point" : "comma");
    if (comma && !*own && table->header.separator != ';' && could_be_thousands(text, mark))
        return fail_at(table, column, err,
                       "the comma in \"%s\" could mark decimals or thousands; use a decimal point",
                       text);
    if (!*own)
        *own = table->row.line;
    *mark = '.';
    return TD_OK;
}

enum td_status table_number(struct table *table, int column, float *out, struct td_error *err)
{
    static const char minus[] = "\xe2\x88\x92"; /* U+2212 */
    const char *cell;
    TD_TRY(table_text(table, column, &cell, err));
    bool typeset = strncmp(cell, minus, strlen(minus)) == 0;
    char text[MAX_NUMBER_BYTES], *end = text;
    int length = snprintf(text, sizeof text, "%s%s", typeset ? "-" : "",
                          cell + (typeset ? strlen(minus) : 0));
    if ((size_t)length < sizeof text && cell_looks_like_number(text)) {
        TD_TRY(settle_decimal_mark(table, column, text, err));
        *out = (float)strtod(text, &end);
    }
    if (end != text + length)
        return fail_at(table, column, err, "\"%.80s\" is not a number", cell);
    return isfinite(*out) ? TD_OK : fail_at(table, column, err, "%s is too large", cell);
}
