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
#include "pipeline/import/numeral.h"

/* What the numbers so far say of the point, or of the comma. */
struct mark_use {
    int64_t decimal_line; /* of the first number that was read with it as the decimal mark, or 0 */
    bool groups;          /* it is known to stand between thousands */
    bool surely_decimal, doubtful;
};

struct table {
    const char *path;
    struct table_style style;
    struct header_place header;
    int width; /* of the header */
    struct columns columns;
    int *positions; /* of each column within a row */
    struct csv_rows *rows;
    struct csv_row row;
    bool is_totals;           /* of `row` */
    bool row_is_next;         /* in a table without a header, before the first table_next */
    struct mark_use marks[2]; /* the point's and the comma's */
    int64_t doubts;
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

void columns_write(struct buffer *list, const char *name)
{
    buffer_printf(list, "%s", list->size ? ", " : "");
    size_t length = strlen(name), size = csv_write(NULL, 0, name, length);
    char *quoted = strpbrk(name, ",\"\r\n") ? buffer_extend(list, size) : NULL;
    if (quoted)
        csv_write(quoted, size, name, length);
    else
        buffer_append(list, name, length);
}

static void add_column(struct table *table, int position)
{
    int column = table->columns.count++;
    table->columns.names[column] = table->style.headerless
                                       ? arena_printf(&table->arena, "%d", position + 1)
                                       : arena_strdup(&table->arena, table->row.cells[position]);
    table->positions[column] = position;
}

static enum td_status find_column(const struct table *table, const char *name, int *position,
                                  struct td_error *err)
{
    if (!table->style.headerless) {
        int found = header_match(&table->row, name, position);
        return found == 1
                   ? TD_OK
                   : td_fail(err, TD_BAD_DATA, "%s: line %" PRId64 ": %d columns are named \"%s\"",
                             table->path, table->row.line, found, name);
    }
    char *end;
    long number = strtol(name, &end, 10);
    if (*end || number < 1 || number > table->width)
        return td_fail(err, TD_BAD_DATA,
                       "%s: has no column \"%s\"; with header = no, its columns are 1 to %d",
                       table->path, name, table->width);
    *position = (int)number - 1;
    return TD_OK;
}

/* The current row is the header, or else the first. */
static enum td_status map_columns(struct table *table, const struct columns *wanted,
                                  struct td_error *err)
{
    bool headerless = table->row_is_next = table->style.headerless;
    table->width = headerless ? table->header.width : table->row.count;
    int count = wanted ? wanted->count : table->width;
    size_t most = (size_t)count + (size_t)table->width;
    table->columns.names = (const char **)arena_alloc(&table->arena, most, sizeof(char *));
    table->positions = arena_alloc(&table->arena, most, sizeof(int));
    for (int i = 0; i < count && !table->arena.failed; i++) {
        int position = i;
        if (wanted)
            TD_TRY(find_column(table, wanted->names[i], &position, err));
        if (wanted || headerless || *table->row.cells[i])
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
    TD_TRY(header_find(path, table->style.headerless, wanted, &table->header, err));
    TD_TRY(csv_rows_open(path, table->header.separator, &table->rows, err));
    while (table->row.line < table->header.line) {
        enum td_status st = csv_rows_next(table->rows, &table->row, err);
        if (st != TD_OK)
            return st == TD_END ? td_fail(err, TD_BAD_DATA, "%s: changed while being read", path)
                                : st;
    }
    return map_columns(table, wanted, err);
}

enum td_status table_open(const char *path, struct table_style style, const struct columns *wanted,
                          struct table **out, struct td_error *err)
{
    *out = calloc(1, sizeof **out);
    if (!*out)
        return td_no_memory(err);
    (*out)->style = style;
    enum td_status st = read_header(*out, path, wanted, err);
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
    for (size_t i = 0; *table->row.cells[first] > '9' && i < COUNT_OF(captions); i++)
        found |= strcasecmp(table->row.cells[first], captions[i]) == 0;
    for (int i = 0; found && i < table->columns.count; i++)
        found = table->positions[i] != first;
    return found;
}

enum td_status table_next(struct table *table, struct td_error *err)
{
    do {
        if (!table->row_is_next)
            TD_TRY(csv_rows_next(table->rows, &table->row, err));
        table->row_is_next = false;
    } while (repeats_header(table) || (table->keep && !table->keep(table, table->keep_context)));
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
        return td_fail(err, TD_BAD_DATA, "%s: line %" PRId64 ": %d cells, but %s %d%s", table->path,
                       table->row.line, table->row.count,
                       table->style.headerless ? "most rows have" : "the header has", table->width,
                       table->header.separator == ',' ? "; a comma within a cell needs quotes"
                                                      : "");
    if (table->row.stray_quote && table->row.width < table->width)
        return td_fail(err, TD_BAD_DATA, "%s: line %" PRId64 ": a stray quote joins several cells",
                       table->path, table->row.line);
    return **out ? TD_OK : fail_at(table, column, err, "the cell is empty");
}

static const char *const mark_names[] = {"point", "comma"};

/* A file has one decimal mark: the job's, or else the first that it shows. */
static enum td_status settle_marks(struct table *table, int column, struct numeral *numeral,
                                   struct td_error *err)
{
    struct mark_use *marks = table->marks;
    enum decimal_mark given = table->style.decimal_mark;
    int comma = numeral->decimal == ',';
    bool against_job = given && comma != (given == DECIMAL_COMMA);
    if (numeral->doubtful && (given ? against_job : marks[comma].groups)) {
        numeral_regroup(numeral);
        return TD_OK;
    }
    const char *cell = table_cell(table, column);
    if (against_job)
        return fail_at(table, column, err, "\"%s\" is not a number with decimal_mark = %s", cell,
                       mark_names[!comma]);
    marks[comma].doubtful |= numeral->doubtful;
    marks[comma].surely_decimal |= !numeral->doubtful;
    marks[!comma].doubtful |= numeral->grouping != 0;
    if (marks[!comma].decimal_line)
        return fail_at(table, column, err,
                       "\"%s\" needs a decimal %s, but line %" PRId64 " has a decimal %s; use one, "
                       "or say which it is with [data] decimal_mark",
                       cell, mark_names[comma], marks[!comma].decimal_line, mark_names[!comma]);
    if (numeral->doubtful && comma && !given && !marks[comma].decimal_line &&
        table->header.separator != ';') {
        table->doubts++;
        return fail_at(table, column, err,
                       "the comma in \"%s\" could mark decimals or thousands; say which with "
                       "[data] decimal_mark",
                       cell);
    }
    marks[!comma].groups |= numeral->grouping != 0;
    if (!marks[comma].decimal_line)
        marks[comma].decimal_line = table->row.line;
    return TD_OK;
}

enum td_status table_number(struct table *table, int column, float *out, struct td_error *err)
{
    const char *cell;
    TD_TRY(table_text(table, column, &cell, err));
    struct numeral numeral;
    char *end = numeral.text;
    if (numeral_scan(cell, &numeral) && numeral.text[strspn(numeral.text, "+-.eE")]) {
        if (numeral.decimal)
            TD_TRY(settle_marks(table, column, &numeral, err));
        *out = (float)strtod(numeral.text, &end);
    }
    if (end == numeral.text || *end)
        return fail_at(table, column, err, "\"%.80s\" is not a number", cell);
    return isfinite(*out) ? TD_OK : fail_at(table, column, err, "%s is too large", cell);
}

enum decimal_mark table_evident_mark(const struct table *table)
{
    const struct mark_use *marks = table->marks;
    for (int comma = 0; comma < 2; comma++)
        if (marks[comma].surely_decimal && !marks[!comma].surely_decimal && marks[!comma].doubtful)
            return comma ? DECIMAL_COMMA : DECIMAL_POINT;
    return DECIMAL_AUTO;
}

int64_t table_doubts(const struct table *table)
{
    return table->doubts;
}
