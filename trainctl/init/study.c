/* Reads a table through, and settles whether it has a header and what its decimal mark is. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/checksum.h"
#include "pipeline/import/numeral.h"
#include "trainctl/init/columns.h"
#include "trainctl/init/words.h"

static bool marks_gap(const char *word)
{
    static const char *const marks[] = {"NA", "N/A", "#N/A", "NaN", "null", "?", "-"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        found |= strcasecmp(word, marks[i]) == 0;
    return found;
}

static void note_text(struct column *column, const char *text, struct arena *arena)
{
    if (column->different == FEW_VALUES)
        return;
    uint64_t hash = hash_extend(0, text, strlen(text));
    for (int i = 0; i < column->different; i++)
        if (column->hashes[i] == hash)
            return;
    column->texts[column->different] = arena_strdup(arena, text);
    column->hashes[column->different++] = hash;
}

static void add_cell(struct table *table, int index, struct study *study, struct arena *arena)
{
    struct column *column = &study->columns[index];
    struct td_error problem;
    const char *text;
    float value;
    if (table_text(table, index, &text, &problem) != TD_OK)
        return;
    note_text(column, text, arena);
    column->holds_name |= strcmp(text, column->name) == 0;
    int64_t doubts = table_doubts(table);
    if (table_number(table, index, &value, &problem) != TD_OK) {
        if (table_doubts(table) > doubts && column->doubts++ == 0)
            column->doubtful = arena_strdup(arena, text);
        column->words++;
        column->gaps += marks_gap(text);
        return;
    }
    bool first = column->numbers++ == 0;
    column->rises += !first && value == column->last + 1;
    column->lowest = first ? value : fminf(column->lowest, value);
    column->highest = first ? value : fmaxf(column->highest, value);
    column->fractions |= value != floorf(value);
    column->last = value;
}

static enum td_status study_rows(struct findings *findings, struct table *table,
                                 struct study *study, struct td_error *err)
{
    const struct columns *names = table_columns(table);
    study->count = names->count;
    study->columns = arena_alloc(&findings->arena, (size_t)names->count, sizeof *study->columns);
    for (int i = 0; study->columns && i < names->count; i++) {
        study->columns[i].name = arena_strdup(&findings->arena, names->names[i]);
        study->columns[i].position = table_position(table, i) + 1;
    }
    if (!study->columns || findings->arena.failed)
        return td_no_memory(err);
    if (study->files)
        TD_TRY(file_column_filter(study->files, table, err));
    enum td_status st;
    while ((st = table_next(table, err)) == TD_OK) {
        if (!progress_update(findings->progress, LOOKING, (uint64_t)study->rows++, 0))
            return TD_CANCELLED;
        for (int i = 0; i < study->count; i++)
            add_cell(table, i, study, &findings->arena);
    }
    study->evident_mark = table_evident_mark(table);
    return findings->arena.failed ? td_no_memory(err) : st == TD_END ? TD_OK : st;
}

static enum td_status study_once(struct findings *findings, struct study *study,
                                 struct td_error *err)
{
    struct table *table;
    *study = (struct study){.path = study->path, .files = study->files};
    TD_TRY(table_open(study->path, findings->tables, NULL, &table, err));
    enum td_status st = study_rows(findings, table, study, err);
    table_close(table);
    return st;
}

/* Three or more whole numbers that rise in equal steps, as do years, or the names that pandas
 * gives.
 */
static bool names_are_a_series(const struct study *study)
{
    long last = 0, step = 0;
    int count = 0;
    for (int i = 0; i < study->count; i++) {
        char *end;
        long number = strtol(study->columns[i].name, &end, 10);
        if (!cell_looks_like_number(study->columns[i].name))
            continue;
        if (*end || number < 0 || (count > 0 && number <= last) ||
            (count > 1 && number - last != step))
            return false;
        step = number - last;
        last = number;
        count++;
    }
    return count >= 3;
}

/* A row is a header if it has a word above a column of numbers. Failing that, each column of few
 * words has a vote: data if its first cell recurs. */
static bool first_row_is_data(struct findings *findings, const struct study *study)
{
    int numbers = 0, recurring = 0, unique = 0;
    for (const struct column *each = study->columns; each < study->columns + study->count; each++) {
        bool number = cell_looks_like_number(each->name);
        if (!number && !marks_gap(each->name) && !each->holds_name &&
            (each->numbers > each->words || name_label_rank(each->name)))
            return false;
        numbers += number;
        recurring += !number && each->holds_name;
        unique += !number && !each->holds_name && holds_few_values(each);
    }
    if (study->files) /* a file's name there would have been noticed */
        return recurring > unique || numbers == study->count;
    bool header =
        unique > recurring || (recurring == 0 && (numbers == 0 || names_are_a_series(study)));
    if (header && numbers > 0)
        findings_warn(findings,
                      "the first row of %s is taken as its header, though it has numbers; if it is "
                      "an example, give --header no",
                      basename(study->path));
    return !header;
}

enum td_status study_table(struct findings *findings, const char *path,
                           const struct file_column *files, struct study *out, struct td_error *err)
{
    struct table_style *style = &findings->tables;
    *style = findings->asked.tables;
    *out = (struct study){.path = path, .files = files};
    TD_TRY(study_once(findings, out, err));
    if (!findings->asked.header_given &&
        ((files && files->names_itself) || first_row_is_data(findings, out))) {
        findings_note(findings,
                      "The first row of %s is taken as an example; if it names the columns, give "
                      "--header yes.",
                      basename(path));
        style->headerless = true;
        TD_TRY(study_once(findings, out, err));
    }
    if (out->evident_mark && !style->decimal_mark) {
        style->decimal_mark = out->evident_mark;
        TD_TRY(study_once(findings, out, err));
    }
    return out->rows > 0 ? TD_OK
                         : td_fail(err, TD_BAD_DATA, "%s: has no rows below its header", path);
}

enum td_status study_refuse_doubts(const struct study *study, const struct column *column,
                                   struct td_error *err)
{
    if (column->doubts == 0 || 2 * column->doubts < column->words)
        return TD_OK;
    return td_fail(err, TD_BAD_DATA,
                   "%s: the column %s has numbers with a thousands separator or a decimal comma, "
                   "such as \"%.80s\"; give --decimal-mark point or comma",
                   study->path, column->name, column->doubtful);
}
