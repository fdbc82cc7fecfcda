/* A CSV file of examples. All columns of numbers or of a few words, but the target, are inputs. */
#include "pipeline/import/names.h"
#include "trainctl/init/columns.h"
#include "trainctl/init/look.h"
#include "trainctl/init/words.h"

enum { MOST_NOTED_COLUMNS = 10 };

/* Whether an earlier cell differs from it in letter case alone. Single letters are often codes, in
 * which case counts. */
static bool is_respelled(const struct column *column, int index)
{
    for (int i = 0; i < index && column->texts[index][1]; i++)
        if (names_are_alike(column->texts[i], column->texts[index]))
            return true;
    return false;
}

/* Some may be numbers, as in 2, 4 and `more`. */
static bool holds_categories(const struct column *column)
{
    return 10 * (column->words - column->gaps) > column->numbers && holds_few_values(column);
}

/* A first column that counts from 0 or 1 says where a row stands, and in a sorted table gives its
 * class away. */
static bool only_counts(const struct study *study, const struct column *column)
{
    return column->position == 1 && study->count > 2 && column->rises + 1 == column->numbers &&
           (column->lowest == 0 || column->lowest == 1) &&
           !name_has_word(column->name, "x t time step day week month year");
}

/* Why a column cannot be an input, or NULL. */
static const char *objection(const struct study *study, const struct column *column)
{
    if (holds_categories(column) && column->different < 2)
        return "holds only one word";
    if (holds_categories(column))
        return 2 * (column->words + column->numbers) < study->rows ? "has many empty cells" : NULL;
    if (holds_words(column))
        return "holds too many different words";
    if (10 * column->numbers < 9 * study->rows)
        return "has many empty cells";
    return numbers_the_rows(column) || only_counts(study, column) ? "numbers the rows" : NULL;
}

/* Returns how many there are. */
static int add_categories(struct findings *findings, const struct column *column, int64_t rows)
{
    int count = 0;
    bool some_empty = column->words + column->numbers < rows;
    for (int i = 0; i < column->different + some_empty; i++) {
        if (i < column->different && is_respelled(column, i))
            continue;
        const char *category = arena_printf(&findings->arena, "%s=%s", column->name,
                                            i < column->different ? column->texts[i] : "");
        columns_write(&findings->categories, category ? category : "");
        count++;
    }
    findings->arena.failed |= findings->categories.failed;
    return count;
}

enum td_status guess_table(struct findings *findings, const struct source_files *files,
                           struct td_error *err)
{
    struct study study;
    TD_TRY(study_table(findings, files->inputs.files[0].path, NULL, &study, err));
    if (study.count == 1)
        return td_fail(
            err, TD_BAD_DATA,
            "%s: has only one column; separate the cells with commas, semicolons or tabs",
            study.path);
    TD_TRY(study_find_target(findings, &study, err));
    int unused = 0;
    for (const struct column *each = study.columns; each < study.columns + study.count; each++) {
        if (each->is_target)
            continue;
        TD_TRY(study_refuse_doubts(&study, each, err));
        const char *why = objection(&study, each);
        if (!why)
            side_add_column(&findings->input, each->name,
                            holds_categories(each) ? add_categories(findings, each, study.rows) : 1,
                            &findings->arena);
        else if (holds_words(each) && each->numbers > 0 && unused++ < MOST_NOTED_COLUMNS)
            findings_warn(findings,
                          "the column %s is not used, as only some of its cells are numbers",
                          each->name);
        else if (unused++ < MOST_NOTED_COLUMNS)
            findings_note(findings, "Not used: the column %s, which %s.", each->name, why);
    }
    if (findings->input.guess.shape.rank == 0)
        return td_fail(err, TD_BAD_DATA,
                       "%s: has no column of numbers or of a few words to predict %s from",
                       study.path, study.target->name);
    return study_adopt_target(findings, &study, err);
}
