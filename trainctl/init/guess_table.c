/* A CSV file. What each column is for follows from its name and its cells. */
#include <csv.h>
#include <math.h>
#include <string.h>
#include <strings.h>

#include "pipeline/import/header.h"
#include "trainctl/init/look.h"
#include "trainctl/init/words.h"

/* Whole numbers are classes if they stay below these, in a column named as a label or in any. */
enum { NAMED_CLASS_LIMIT = 1000, UNNAMED_CLASS_LIMIT = 12, MOST_NOTED_COLUMNS = 10 };

struct column {
    int64_t numbers, words; /* cells */
    int64_t gaps;           /* the words that stand for a missing value */
    int64_t rises;          /* by exactly 1 from the row above */
    float last, lowest, highest;
    bool fractions;
};

static bool marks_gap(const char *word)
{
    static const char *const marks[] = {"NA", "N/A", "#N/A", "NaN", "null", "?", "-"};
    bool found = false;
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        found |= strcasecmp(word, marks[i]) == 0;
    return found;
}

static void add_cell(struct table *table, int index, struct column *column)
{
    struct td_error ignored;
    const char *text;
    float value;
    if (table_text(table, index, &text, &ignored) != TD_OK)
        return;
    if (table_number(table, index, &value, &ignored) != TD_OK) {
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

static bool holds_words(const struct column *column)
{
    return column->words > column->numbers;
}

/* By its name, or else the last that is filled in. */
static int find_target(const struct columns *names, const struct column *columns, int64_t rows)
{
    int target = names->count - 1, rank = 0;
    while (target > 0 && 2 * (columns[target].numbers + columns[target].words) < rows)
        target--;
    for (int i = 0; i < names->count; i++) {
        int own = name_label_rank(names->names[i]);
        if (own > 0 && own >= rank) {
            rank = own;
            target = i;
        }
    }
    return target;
}

/* Why a column cannot be an input, or NULL. */
static const char *objection(const char *name, const struct column *column, int64_t rows)
{
    if (holds_words(column))
        return "holds words, not numbers";
    if (10 * column->numbers < 9 * rows)
        return "has many empty cells";
    bool counts = column->rises + 1 == column->numbers;
    if ((name_has_word(name, "id") && !column->fractions) ||
        (counts && name_has_word(name, "index row no nr number unnamed")))
        return "numbers the rows";
    return NULL;
}

static void append_name(struct buffer *list, const char *name)
{
    buffer_printf(list, "%s", list->size ? ", " : "");
    size_t length = strlen(name), size = csv_write(NULL, 0, name, length);
    char *quoted = strpbrk(name, ",\"\r\n") ? buffer_extend(list, size) : NULL;
    if (quoted)
        csv_write(quoted, size, name, length);
    else
        buffer_append(list, name, length);
}

static const char *keep_list(struct findings *findings, struct buffer *list)
{
    const char *kept = arena_strdup(&findings->arena, buffer_text(list));
    findings->arena.failed |= list->failed;
    buffer_free(list);
    return kept;
}

static int class_limit(const char *name)
{
    return name_has_word(name, "label labels class category") ? NAMED_CLASS_LIMIT
                                                              : UNNAMED_CLASS_LIMIT;
}

static bool holds_classes(const char *name, const struct column *column)
{
    float limit = (float)class_limit(name);
    return holds_words(column) ||
           (!column->fractions && column->lowest >= 0 && column->highest < limit &&
            2 * column->highest < (float)column->numbers);
}

/* Among numbered classes, a word in one row of fifty is no slip but a class, such as "3+". */
static bool holds_class_names(const char *name, const struct column *column)
{
    int64_t names = column->words - column->gaps;
    return holds_words(column) ||
           (holds_classes(name, column) && names >= 3 && 50 * names >= column->numbers);
}

/* Like 12%, $5 or 1,200. */
static bool is_quantity(const char *word)
{
    static const char signs[] = "+- $\u00a3\u00a5\u20ac";
    char first = word[strspn(word, signs)];
    return first >= '0' && first <= '9';
}

static enum td_status require_plausible_classes(const struct labels *labels, const char *column,
                                                int64_t rows, struct td_error *err)
{
    const char *example = NULL;
    int classes = labels->count, quantities = 0;
    bool too_many = classes >= NAMED_CLASS_LIMIT || 2 * (int64_t)classes > rows + 2;
    for (int i = 0; i < classes; i++) {
        const char *name = ((const struct label_name *)labels->distinct.data)[i].text;
        quantities += is_quantity(name);
        if (is_quantity(name) && name[strspn(name, "0123456789.-")])
            example = name;
    }
    if (example && 2 * quantities > classes && (too_many || classes > class_limit(column)))
        return td_fail(
            err, TD_BAD_DATA,
            "the column %s has numbers with a unit or a thousands separator, such as "
            "\"%.80s\"; save them plainly, or name the column `label` if they are classes",
            column, example);
    if (too_many)
        return td_fail(err, TD_BAD_DATA,
                       "the column %s has too many different words to be classes; name the column "
                       "to predict `label` or `target`",
                       column);
    return TD_OK;
}

static enum td_status count_class_names(struct findings *findings, const char *path, int column,
                                        int64_t rows, struct td_error *err)
{
    struct table *table;
    struct labels labels = {0};
    TD_TRY(table_open(path, NULL, &table, err));
    enum td_status st = labels_collect(&labels, table, column, findings->progress, err);
    if (st == TD_OK &&
        (st = require_plausible_classes(&labels, findings->target.feature, rows, err)) != TD_OK)
        td_error_prefix(err, "%s", path);
    if (st == TD_OK)
        st = findings_need_classes(findings, labels.count, err);
    labels_free(&labels);
    table_close(table);
    return st;
}

static enum td_status assign_columns(struct findings *findings, const char *path,
                                     const struct columns *names, const struct column *columns,
                                     int64_t rows, struct td_error *err)
{
    int target = find_target(names, columns, rows), inputs = 0, unused = 0;
    struct buffer list = {0};
    for (int i = 0; i < names->count; i++) {
        const char *why = objection(names->names[i], &columns[i], rows);
        if (i != target && !why) {
            append_name(&list, names->names[i]);
            inputs++;
        } else if (i != target && unused++ < MOST_NOTED_COLUMNS) {
            findings_note(findings, "Not used: the column %s, which %s.", names->names[i], why);
        }
    }
    findings->input = (struct side){.medium = MEDIUM_NUMBERS,
                                    .feature = keep_list(findings, &list),
                                    .guess.shape = shape_of_vector(inputs)};
    append_name(&list, names->names[target]);
    findings->target = (struct side){.medium = MEDIUM_NUMBERS,
                                     .feature = keep_list(findings, &list),
                                     .guess.shape = shape_of_vector(1)};
    findings->task =
        holds_classes(names->names[target], &columns[target]) ? TASK_CLASSIFY : TASK_MAP;
    if (findings->arena.failed)
        return td_no_memory(err);
    if (inputs == 0)
        return td_fail(err, TD_BAD_DATA, "%s: has no column of numbers to predict %s from", path,
                       names->names[target]);
    if (holds_class_names(names->names[target], &columns[target]))
        return count_class_names(findings, path, target,
                                 columns[target].numbers + columns[target].words, err);
    return findings->task == TASK_CLASSIFY
               ? findings_need_classes(findings, (int)columns[target].highest + 1, err)
               : TD_OK;
}

static bool is_all_numbers(const struct columns *names)
{
    for (int i = 0; i < names->count; i++)
        if (!cell_looks_like_number(names->names[i]))
            return false;
    return true;
}

static enum td_status study_columns(struct findings *findings, const char *path,
                                    struct table *table, struct td_error *err)
{
    const struct columns *names = table_columns(table);
    if (is_all_numbers(names))
        return td_fail(err, TD_BAD_DATA, "%s: has no header; add a row that names the columns",
                       path);
    struct column *columns = arena_alloc(&findings->arena, (size_t)names->count, sizeof *columns);
    if (!columns)
        return td_no_memory(err);
    int64_t rows = 0;
    enum td_status st;
    while ((st = table_next(table, err)) == TD_OK) {
        if (!progress_update(findings->progress, LOOKING, (uint64_t)rows++, 0))
            return TD_CANCELLED;
        for (int i = 0; i < names->count; i++)
            add_cell(table, i, &columns[i]);
    }
    if (st == TD_END && rows == 0)
        return td_fail(err, TD_BAD_DATA, "%s: has no rows below its header", path);
    return st == TD_END ? assign_columns(findings, path, names, columns, rows, err) : st;
}

enum td_status guess_table(struct findings *findings, const struct source_files *files,
                           struct td_error *err)
{
    const char *path = files->inputs.files[0].path;
    struct table *table;
    TD_TRY(table_open(path, NULL, &table, err));
    enum td_status st = study_columns(findings, path, table, err);
    table_close(table);
    return st;
}
