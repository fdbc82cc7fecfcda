#include "pipeline/import/header.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "pipeline/import/names.h"
#include "pipeline/import/numeral.h"

enum { SEARCHED_ROWS = 200, SAMPLED_ROWS = 50, SHOWN_CELLS = 12 };

/* A comma can also be part of a number, so it comes late. */
static const char separators[] = "\t;,|";

int header_match(const struct csv_row *row, const char *name, int *index)
{
    for (int exact = 1; exact >= 0; exact--) {
        int found = 0;
        for (int i = row->count - 1; i >= 0; i--) {
            const char *cell = row->cells[i];
            if (i == 0 && !exact && *name != '#')
                cell += strspn(cell, "# "); /* as NumPy writes a header */
            if (exact ? strcmp(cell, name) == 0 : names_are_alike(cell, name)) {
                *index = i;
                found++;
            }
        }
        if (found)
            return found;
    }
    return 0;
}

/* The row that comes closest to being the header. */
struct candidate {
    struct header_place place;
    int matches, width;
    const char *missing;
    char cells[400];
};

static void describe_cells(const struct csv_row *row, char *out, size_t size)
{
    size_t used = 0;
    for (int i = 0; i < row->count && i <= SHOWN_CELLS && used < size; i++)
        used += (size_t)snprintf(out + used, size - used, "%s%s", i ? ", " : "",
                                 i < SHOWN_CELLS ? row->cells[i] : "...");
}

static void consider(struct candidate *best, const struct csv_row *row, char separator,
                     const struct columns *wanted)
{
    struct candidate next = {.place = {separator, row->line}, .width = row->count};
    for (int i = 0, index, misses = 0; i < wanted->count && misses < SHOWN_CELLS; i++) {
        if (header_match(row, wanted->names[i], &index))
            next.matches++;
        else if (misses++ == 0)
            next.missing = wanted->names[i];
    }
    /* Decimal commas make the rows below a header wider than it. */
    bool fuller = next.width > best->width && (best->width < 2 || row->line <= best->place.line);
    if (next.matches > best->matches || (next.matches == best->matches && fuller)) {
        describe_cells(row, next.cells, sizeof next.cells);
        *best = next;
    }
}

/* A wrong separator can make a sound file look damaged; reading with the right one will tell. */
static enum td_status end_of_look(enum td_status st, int rows_read)
{
    return st == TD_END || (st == TD_BAD_DATA && rows_read > 0) ? TD_OK : st;
}

static enum td_status search(const char *path, char separator, const struct columns *wanted,
                             struct candidate *best, struct td_error *err)
{
    struct csv_rows *rows;
    struct csv_row row;
    TD_TRY(csv_rows_open(path, separator, &rows, err));
    enum td_status st = TD_OK;
    int count = 0;
    while (count < SEARCHED_ROWS && (st = csv_rows_next(rows, &row, err)) == TD_OK) {
        consider(best, &row, separator, wanted);
        count++;
        if (!best->missing && best->place.separator == separator)
            break;
    }
    csv_rows_close(rows);
    return end_of_look(st, count);
}

static enum td_status find_named(const char *path, const struct columns *wanted,
                                 struct header_place *out, struct td_error *err)
{
    struct candidate best = {0};
    bool unreadable = false;
    for (const char *separator = separators; *separator; separator++) {
        enum td_status st = search(path, *separator, wanted, &best, err);
        if (st != TD_OK && st != TD_BAD_DATA)
            return st;
        unreadable |= st != TD_OK;
    }
    *out = best.place;
    if (best.width == 0)
        return unreadable ? TD_BAD_DATA : td_fail(err, TD_BAD_DATA, "%s: the file is empty", path);
    if (best.missing)
        return td_fail(err, TD_BAD_DATA,
                       "%s: no header has the column \"%s\"; line %" PRId64 " has: %s", path,
                       best.missing, best.place.line, best.cells);
    return TD_OK;
}

struct sample {
    int count, numbers; /* rows, and cells */
    int widths[SAMPLED_ROWS], filled[SAMPLED_ROWS];
    int64_t lines[SAMPLED_ROWS];
    bool has_number[SAMPLED_ROWS];
};

static enum td_status take_sample(const char *path, char separator, bool headerless,
                                  struct sample *sample, struct td_error *err)
{
    struct csv_rows *rows;
    struct csv_row row;
    *sample = (struct sample){0};
    TD_TRY(csv_rows_open(path, separator, &rows, err));
    enum td_status st = TD_OK;
    while (sample->count < SAMPLED_ROWS && (st = csv_rows_next(rows, &row, err)) == TD_OK) {
        for (int i = 0; i < row.count; i++) {
            sample->filled[sample->count] += *row.cells[i] != '\0';
            bool number = cell_looks_like_number(row.cells[i]);
            sample->numbers += number;
            sample->has_number[sample->count] |= number;
        }
        sample->widths[sample->count] = headerless ? row.width : row.count;
        sample->lines[sample->count++] = row.line;
    }
    csv_rows_close(rows);
    return end_of_look(st, sample->count);
}

/* The commonest; of two as common, the wider. */
static int usual_width(const struct sample *sample)
{
    int usual = 0, most = 0;
    for (int i = 0; i < sample->count; i++) {
        int same = 0;
        for (int j = 0; j < sample->count; j++)
            same += sample->widths[j] == sample->widths[i];
        if (same > most || (same == most && sample->widths[i] > usual)) {
            usual = sample->widths[i];
            most = same;
        }
    }
    return usual;
}

/* A column of row numbers often has no name, and a row of data may lack any of its cells. */
static bool is_title(const struct sample *sample, int row, int width, bool headerless)
{
    if (headerless)
        return sample->filled[row] == 1 && width > 1 && !sample->has_number[row];
    return sample->widths[row] < width || sample->filled[row] < width - 1;
}

/* Of the separators that give columns, the one that gives the most numbers. */
static enum td_status find_any(const char *path, bool headerless, struct header_place *out,
                               struct td_error *err)
{
    struct sample sample = {0}, next;
    int width = 0;
    bool unreadable = false;
    for (const char *separator = separators; *separator; separator++) {
        enum td_status st = take_sample(path, *separator, headerless, &next, err);
        if (st != TD_OK && st != TD_BAD_DATA)
            return st;
        unreadable |= st != TD_OK;
        int next_width = usual_width(&next);
        if (width < 2 ? next_width > 0 : next_width >= 2 && next.numbers > sample.numbers) {
            sample = next;
            width = next_width;
            out->separator = *separator;
        }
    }
    if (sample.count == 0)
        return unreadable ? TD_BAD_DATA : td_fail(err, TD_BAD_DATA, "%s: the file is empty", path);
    int first = 0;
    while (first + 1 < sample.count && is_title(&sample, first, width, headerless))
        first++;
    out->line = sample.lines[first];
    out->width = width;
    return TD_OK;
}

enum td_status header_find(const char *path, bool headerless, const struct columns *wanted,
                           struct header_place *out, struct td_error *err)
{
    return wanted && !headerless ? find_named(path, wanted, out, err)
                                 : find_any(path, headerless, out, err);
}
