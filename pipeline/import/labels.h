/* The rules by which the labels of a source become the numbers of classes. */
#pragma once

#include "base/buffer.h"
#include "base/progress.h"
#include "pipeline/import/listing.h"
#include "pipeline/import/pattern.h"
#include "pipeline/import/table.h"
#include "pipeline/target/class_names.h"

/* A failure sticks to the arena. */
struct class_names class_names_copy(struct class_names names, struct arena *arena);

/* Collecting stops at so many beyond the job's classes. */
enum { MOST_SPARE_LABELS = 1000 };

struct label_name {
    const char *text;
    const char *folded;   /* the same for all spellings of one name */
    const char *standard; /* the commonest of those, once they have been grouped */
    int64_t uses;
    bool is_word;
    int number; /* -1 if there is no such class */
};

/* Set the first six, and zero the rest. */
struct labels {
    int classes;                     /* the job's */
    const struct class_names *known; /* those of the training data, or NULL if this is it */
    bool training;
    bool fold;                 /* the spellings of a name are one class */
    bool skips_negatives;      /* they mark rows without a label, and never name a class */
    bool numbers_may_be_names; /* as 1, 2 and 3 are where `classes` is 3 */

    struct buffer distinct;   /* a struct label_name for each, in byte order */
    int count, words;         /* of those; and of those that are no numbers */
    bool out_of_range;        /* some number among them is that of no class */
    bool negative;            /* some number among them is below 0 */
    int groups;               /* how many classes they make, once they have been grouped */
    bool numbered;            /* labels are names, and have been given numbers */
    const char *separators;   /* of the names in a cell, if it lists several */
    struct class_names names; /* once numbered */
    struct arena arena;
};

void labels_free(struct labels *labels);

/* Adds a name, or counts another use of it. */
enum td_status labels_add(struct labels *labels, const char *text, struct td_error *err);
/* Adds those of a column, from the rest of the table. */
enum td_status labels_collect(struct labels *labels, struct table *table, int column,
                              const struct progress *progress, struct td_error *err);
/* The same for what the pattern picks from the files' names. */
enum td_status labels_collect_names(struct labels *labels, const struct listing *files,
                                    struct pattern *pattern, struct td_error *err);

/* Finds the names that differ only in letter case or Unicode form, or as 1, +1 and 1.0 do. Single
 * letters keep their case if three or more come in both, as in an alphabet. */
void labels_group(struct labels *labels);
/* The first name that is another spelling of its `standard`, or NULL. */
const struct label_name *labels_first_variant(const struct labels *labels);

/* Groups the names, and numbers them as the training data does, or else in byte order. */
enum td_status labels_number(struct labels *labels, const char *source, struct td_error *err);
/* The same for those collected, but only if they are names and not numbers. */
enum td_status labels_number_column(struct labels *labels, const char *source,
                                    struct td_error *err);

/* The class of a name, or TD_BAD_DATA. The caller adds where it stands. */
enum td_status labels_find(const struct labels *labels, const char *text, int *out,
                           struct td_error *err);
/* The class of a cell in the current row, or TD_BAD_DATA, which names the cell. */
enum td_status labels_read(const struct labels *labels, struct table *table, int column, int *out,
                           struct td_error *err);
