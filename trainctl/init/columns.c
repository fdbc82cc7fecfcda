#include "trainctl/init/columns.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/scoped.h"
#include "pipeline/import/header.h"
#include "pipeline/import/label_sets.h"
#include "trainctl/init/words.h"

/* Whole numbers are classes if they stay below these, in a column named as a label or in any. */
enum { NAMED_CLASS_LIMIT = 1000, UNNAMED_CLASS_LIMIT = 12 };

/* As in PartId and IDNumber. */
static bool has_joined_id(const char *name)
{
    size_t length = strlen(name);
    return length > 2 && ((islower((unsigned char)name[length - 3]) && name[length - 2] == 'I' &&
                           tolower((unsigned char)name[length - 1]) == 'd') ||
                          (strncasecmp(name, "id", 2) == 0 && isupper((unsigned char)name[2]) &&
                           islower((unsigned char)name[3])));
}

bool numbers_the_rows(const struct column *column)
{
    bool counts = column->rises + 1 == column->numbers;
    return ((name_has_word(column->name, "id") || has_joined_id(column->name)) &&
            !column->fractions) ||
           (counts && name_has_word(column->name, "index row no nr number unnamed"));
}

bool holds_few_values(const struct column *column)
{
    return column->different < FEW_VALUES &&
           2 * (int64_t)column->different <= column->words + column->numbers;
}

void side_add_column(struct side *side, const char *name, int values, struct arena *arena)
{
    columns_write(&side->columns, name);
    arena->failed |= side->columns.failed;
    side->feature = buffer_text(&side->columns);
    side->medium = MEDIUM_NUMBERS;
    side->encoded = false;
    side->guess.shape = shape_of_vector(side->guess.shape.channels + values);
}

static int class_limit(const char *name)
{
    return name_has_word(name, "label labels class category") ? NAMED_CLASS_LIMIT
                                                              : UNNAMED_CLASS_LIMIT;
}

static bool holds_classes(const struct column *column)
{
    float limit = (float)class_limit(column->name);
    bool signs = column->lowest == -1 && column->highest == 1;
    return holds_words(column) ||
           (!column->fractions && (column->lowest >= 0 || signs) && column->highest < limit &&
            2 * column->highest < (float)column->numbers);
}

/* Among numbered classes, a word in one row of fifty is no slip but a class, such as "3+". */
static bool holds_class_names(const struct column *column)
{
    int64_t names = column->words - column->gaps;
    return holds_words(column) ||
           (holds_classes(column) && names >= 3 && 50 * names >= column->numbers);
}

static bool holds_few_words(const struct column *column)
{
    return holds_words(column) && holds_few_values(column);
}

/* In a table of labels, a column of unique words, or of one value, holds remarks. */
static bool may_be_target(const struct study *study, const struct column *column)
{
    bool remarks = study->files && (column->different == 1 ||
                                    (holds_words(column) && column->different == column->words));
    return !column->aside && !remarks && !numbers_the_rows(column) &&
           2 * (column->numbers + column->words) >= study->rows;
}

/* Whether a user might as well mean `other`. */
static bool is_rival(const struct study *study, const struct column *other)
{
    const struct column *target = study->target;
    int rank = name_label_rank(target->name);
    if (other == target || !may_be_target(study, other) || other->different < 2)
        return false;
    if (rank > 0)
        return name_label_rank(other->name) == rank;
    if (study->files && !holds_words(target))
        return true;
    return holds_few_words(other) || (!holds_classes(target) && !holds_words(other));
}

static void guess_target(struct study *study)
{
    struct column *target = NULL;
    int best = 0;
    for (struct column *each = study->columns; each < study->columns + study->count; each++) {
        int rank = name_label_rank(each->name);
        int score = each->aside ? 0 : rank > 0 ? 2 + rank : may_be_target(study, each) ? 2 : 1;
        if (score > 0 && score >= best) {
            best = score;
            target = each;
        }
    }
    if (!target)
        return;
    target->is_target = true;
    study->target = target;
    for (const struct column *each = study->columns; each < study->columns + study->count; each++)
        if (is_rival(study, each) && (!study->rival || !holds_few_words(study->rival)))
            study->rival = each;
}

static bool holds_flags(const struct column *column)
{
    return !column->aside && column->different <= 2 && column->different > 0 &&
           (holds_words(column) ||
            (!column->fractions && column->lowest >= 0 && column->highest <= 1));
}

/* In a table of labels, two or more columns of 0 and 1, or of two words. */
static bool has_flags(const struct study *study)
{
    int count = 0;
    for (int i = 0; study->files && i < study->count; i++)
        count += holds_flags(&study->columns[i]);
    return count > 1;
}

static void take_flags(struct study *study)
{
    for (int i = study->count - 1; i >= 0; i--)
        if (holds_flags(&study->columns[i])) {
            study->columns[i].is_target = true;
            study->target = &study->columns[i];
        }
}

/* By its name, as a job would find it, or else by its position; NULL if there is none. */
static struct column *column_named(const struct study *study, const char *name)
{
    char *end;
    long position = strtol(name, &end, 10);
    struct column *alike = NULL, *placed = NULL;
    for (struct column *each = study->columns; each < study->columns + study->count; each++) {
        if (strcmp(each->name, name) == 0)
            return each;
        if (header_match(&(struct csv_row){&each->name, .count = 1}, name, &(int){0}))
            alike = each;
        if (!*end && each->position == position)
            placed = each;
    }
    return alike ? alike : placed;
}

static enum td_status fail_on_column(const struct study *study, const char *name,
                                     struct td_error *err)
{
    SCOPED(buffer_free) struct buffer list = {0};
    for (int i = 0; i < study->count; i++)
        buffer_printf(&list, "%s%s", i ? ", " : "", study->columns[i].name);
    return td_fail(err, TD_BAD_DATA, "%s: has no column \"%.80s\" for --label, but %.600s",
                   study->path, name, buffer_text(&list));
}

enum td_status study_find_target(struct findings *findings, struct study *study,
                                 struct td_error *err)
{
    const char *label = findings->asked.label;
    struct columns asked = {&label, label != NULL};
    if (!label && findings->asked.goal == GOAL_MULTILABEL && has_flags(study))
        take_flags(study);
    else if (!label)
        guess_target(study);
    if (label && !column_named(study, label)) {
        asked.count = 0;
        TD_TRY(columns_append(&asked, label, ANY_COLUMN_COUNT, &findings->arena, err));
    }
    for (int i = 0; i < asked.count; i++) {
        struct column *column = column_named(study, asked.names[i]);
        if (!column)
            return fail_on_column(study, asked.names[i], err);
        if (column->aside)
            return td_fail(err, TD_BAD_DATA, "%s: the column %s names the files, and is no target",
                           study->path, column->name);
        column->is_target = true;
        study->target = study->target ? study->target : column;
    }
    return study->target ? TD_OK
                         : td_fail(err, TD_BAD_DATA, "%s: has no column to predict", study->path);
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
    int classes = labels->groups, quantities = 0;
    bool too_many = classes >= NAMED_CLASS_LIMIT || 2 * (int64_t)classes > rows + 2;
    for (int i = 0; i < labels->count; i++) {
        const char *name = ((const struct label_name *)labels->distinct.data)[i].text;
        quantities += is_quantity(name);
        if (is_quantity(name) && name[strspn(name, "0123456789.-")])
            example = name;
    }
    if (example && 2 * quantities > classes && (too_many || classes > class_limit(column)))
        return td_fail(err, TD_BAD_DATA,
                       "the column %s has numbers with a unit or a thousands separator, such as "
                       "\"%.80s\"; save them plainly, or give --task classify if they are classes",
                       column, example);
    if (too_many)
        return td_fail(err, TD_BAD_DATA,
                       "the column %s has too many different words to be classes; name the column "
                       "to predict with --label",
                       column);
    return TD_OK;
}

static enum td_status count_labels(const struct findings *findings, const struct study *study,
                                   int *count, struct td_error *err)
{
    const struct column *target = study->target;
    struct table *table;
    SCOPED(labels_free) struct labels labels = {.fold = true};
    TD_TRY(table_open(study->path, findings->tables, NULL, &table, err));
    enum td_status st = study->files ? file_column_filter(study->files, table, err) : TD_OK;
    if (st == TD_OK)
        st =
            labels_collect(&labels, table, (int)(target - study->columns), findings->progress, err);
    labels_group(&labels);
    bool trusted = labels.count < NAMED_CLASS_LIMIT &&
                   (findings->asked.goal == GOAL_CLASSIFY || !holds_words(target));
    if (st == TD_OK && !trusted &&
        (st = require_plausible_classes(&labels, target->name, target->numbers + target->words,
                                        err)) != TD_OK)
        td_error_prefix(err, "%s", study->path);
    bool gaps_only = labels.negative && !holds_class_names(target);
    *count = gaps_only ? labels.groups - labels.words : labels.groups;
    table_close(table);
    return st;
}

/* Numbers are the names of classes if some are negative, and in a table of labels. */
static enum td_status count_classes(struct findings *findings, const struct study *study,
                                    struct td_error *err)
{
    const struct column *target = study->target;
    bool numbered = !holds_class_names(target) && !target->fractions && target->lowest >= 0 &&
                    target->highest < NAMED_CLASS_LIMIT;
    int count = INT_MAX;
    if (holds_class_names(target) || study->files || (!target->fractions && target->lowest < 0))
        TD_TRY(count_labels(findings, study, &count, err));
    else if (!numbered)
        return td_fail(err, TD_BAD_DATA,
                       "%s: the column %s has numbers from %g to %g, but classes are words, or "
                       "whole numbers below 1000",
                       study->path, target->name, target->lowest, target->highest);
    if (numbered && (target->words > 0 || (int)target->highest < count))
        count = (int)target->highest + 1;
    return findings_need_classes(findings, count, err);
}

/* A column for each class, or one of lists. */
static enum td_status adopt_labels(struct findings *findings, const struct study *study,
                                   struct td_error *err)
{
    int *classes = &findings->output_classes;
    findings->task = TASK_LABEL;
    *classes = findings->target.guess.shape.channels;
    if (*classes > 1)
        return TD_OK;
    struct table *table;
    TD_TRY(table_open(study->path, findings->tables, NULL, &table, err));
    enum td_status st = study->files ? file_column_filter(study->files, table, err) : TD_OK;
    if (st == TD_OK)
        st = label_sets_count(table, (int)(study->target - study->columns), NAMED_CLASS_LIMIT,
                              findings->progress, classes, err);
    table_close(table);
    if (st == TD_OK && (*classes < 2 || *classes > NAMED_CLASS_LIMIT))
        return td_fail(err, TD_BAD_DATA,
                       "%s: the column %s does not list from 2 to %d labels; name the columns to "
                       "predict with --label",
                       study->path, study->target->name, NAMED_CLASS_LIMIT);
    return st;
}

enum td_status study_adopt_target(struct findings *findings, const struct study *study,
                                  struct td_error *err)
{
    const struct column *target = study->target, *worded = NULL;
    for (const struct column *each = study->columns; each < study->columns + study->count; each++)
        if (each->is_target) {
            if (findings->asked.goal != GOAL_CLASSIFY)
                TD_TRY(study_refuse_doubts(study, each, err));
            side_add_column(&findings->target, each->name, 1, &findings->arena);
            worded = holds_words(each) ? each : worded;
        }
    enum goal asked = findings->asked.goal;
    if (asked == GOAL_MULTILABEL)
        return adopt_labels(findings, study, err);
    bool several = findings->target.guess.shape.channels > 1;
    if (several && asked == GOAL_CLASSIFY)
        return td_fail(err, TD_BAD_USAGE, "--task classify takes one column as --label");
    bool classes =
        holds_classes(target) || (study->files && !target->fractions && target->different == 2);
    bool classify = asked == GOAL_CLASSIFY || (asked != GOAL_REGRESS && !several && classes);
    findings->task = classify ? TASK_CLASSIFY : TASK_MAP;
    if (!classify && worded)
        return td_fail(err, TD_BAD_DATA, "%s: the column %s holds words, not numbers to predict",
                       study->path, worded->name);

    if (study->rival)
        findings_warn(findings,
                      "the column %s of %s is taken as the target, though it could be %s; say "
                      "which with --label%s",
                      target->name, basename(study->path), study->rival->name,
                      has_flags(study) ? ", or give --task multilabel to predict them all" : "");
    if (classify && !asked && !holds_class_names(target) && target->different > 2 &&
        class_limit(target->name) == UNNAMED_CLASS_LIMIT)
        findings_warn(findings,
                      "the whole numbers in the column %s are taken as classes; if they are "
                      "amounts, give --task regress",
                      target->name);
    return classify ? count_classes(findings, study, err) : TD_OK;
}
