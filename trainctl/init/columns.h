/* What the columns of a table hold, and which of them a model should predict. */
#pragma once

#include "pipeline/import/file_column.h"
#include "trainctl/init/findings.h"

enum { FEW_VALUES = 32 };

struct column {
    const char *name;
    int position; /* in the file, from 1 */
    bool is_target;
    bool aside; /* it is known to be no target */

    int64_t numbers, words; /* cells */
    int64_t gaps;           /* the words that stand for a missing value */
    int64_t rises;          /* by exactly 1 from the row above */
    float last, lowest, highest;
    bool fractions;
    uint64_t hashes[FEW_VALUES]; /* of the first different cells */
    int different;
};

/* It lives in the findings' arena. */
struct study {
    const char *path;
    const struct file_column *files; /* NULL unless it is a table of labels */
    struct column *columns;          /* those that have names */
    int count;
    int64_t rows;
    const struct column *target, *rival; /* the first target; and another that could be, or NULL */
};

enum td_status study_table(struct findings *findings, const char *path,
                           const struct file_column *files, struct study *out,
                           struct td_error *err);

/* By --label, or else by the columns' names, or else the last. */
enum td_status study_find_target(struct findings *findings, struct study *study,
                                 struct td_error *err);
/* Sets the task and the target's side, and warns if another reading stands. */
enum td_status study_adopt_target(struct findings *findings, const struct study *study,
                                  struct td_error *err);

/* Why a column cannot be an input, or NULL. */
const char *column_objection(const struct column *column, int64_t rows);
/* Adds a column of numbers to the side's `feature`, and to its shape. */
void side_add_column(struct side *side, const struct column *column, struct arena *arena);
