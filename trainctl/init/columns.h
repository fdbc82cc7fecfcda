/* What the columns of a table hold, and which of them a model should predict. */
#pragma once

#include "pipeline/import/file_column.h"
#include "trainctl/init/findings.h"

enum { FEW_VALUES = 64 };

struct column {
    const char *name;
    int position; /* in the file, from 1 */
    bool is_target;
    bool aside; /* it is known to be no target */

    int64_t numbers, words; /* cells */
    int64_t gaps;           /* the words that stand for a missing value */
    int64_t doubts;         /* the words that are numbers like 1,234 */
    const char *doubtful;   /* the first of those */
    int64_t rises;          /* by exactly 1 from the row above */
    float last, lowest, highest;
    bool fractions;
    uint64_t hashes[FEW_VALUES];   /* of the first different cells */
    const char *texts[FEW_VALUES]; /* those cells */
    int different;
    bool holds_name; /* some cell is the same as the header's */
};

/* It lives in the findings' arena. */
struct study {
    const char *path;
    const struct file_column *files; /* NULL unless it is a table of labels */
    struct column *columns;          /* those that have names */
    int count;
    int64_t rows;
    enum decimal_mark evident_mark;
    const struct column *target, *rival; /* the first target; and another that could be, or NULL */
};

/* Also settles `findings->tables`. */
enum td_status study_table(struct findings *findings, const char *path,
                           const struct file_column *files, struct study *out,
                           struct td_error *err);

/* TD_BAD_DATA if the column has numbers like 1,234, and nothing in the table shows what they mean.
 */
enum td_status study_refuse_doubts(const struct study *study, const struct column *column,
                                   struct td_error *err);

/* By --label, or else by the columns' names, or else the last. */
enum td_status study_find_target(struct findings *findings, struct study *study,
                                 struct td_error *err);
/* Sets the task and the target's side, and warns if another reading stands. */
enum td_status study_adopt_target(struct findings *findings, const struct study *study,
                                  struct td_error *err);

static inline bool holds_words(const struct column *column)
{
    return column->words > column->numbers;
}

/* By its name, which its cells must bear out. */
bool numbers_the_rows(const struct column *column);
/* Whether it has few different cells, and they recur. */
bool holds_few_values(const struct column *column);

/* Adds a name to the side's `feature`, and so many values to its shape. */
void side_add_column(struct side *side, const char *name, int values, struct arena *arena);
