#include "pipeline/import/label_sets.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define MARKS_AND_SPACES LABEL_SET_MARKS " \t"
#define WRAPPING " \t[]'\"" /* Python prints a list as ['a', 'b'] */

enum { MAX_NAME_BYTES = 1024, SPARE_NAMES = 1000 };

/* Takes the next name from a list; false at its end. A longer one is cut. */
static bool next_name(const char **list, const char *separators, char name[static MAX_NAME_BYTES])
{
    for (size_t length; **list; *list += length + ((*list)[length] != '\0')) {
        *list += strspn(*list, WRAPPING);
        size_t end = length = strcspn(*list, separators);
        while (end > 0 && strchr(WRAPPING, (*list)[end - 1]))
            end--;
        if (end > 0) {
            snprintf(name, MAX_NAME_BYTES, "%.*s", (int)end, *list);
            *list += length;
            return true;
        }
    }
    return false;
}

/* -1 unless the name is the number of a class. */
static int number_of(const struct labels *labels, const char *name)
{
    char *end;
    long number = strtol(name, &end, 10);
    return !*end && number >= 0 && number < labels->classes ? (int)number : -1;
}

static enum td_status add_names(struct labels *labels, const char *list, struct td_error *err)
{
    char name[MAX_NAME_BYTES];
    while (labels->count < labels->classes + SPARE_NAMES &&
           next_name(&list, labels->separators, name)) {
        labels->words += number_of(labels, name) < 0;
        TD_TRY(labels_add(labels, name, err));
    }
    return TD_OK;
}

/* Collects the names both ways, and sets `*marked` if some cell has a mark between two. */
static enum td_status collect(struct labels *phrases, struct labels *words, struct table *table,
                              int column, bool *marked, const struct progress *progress,
                              struct td_error *err)
{
    enum td_status st;
    while ((st = table_next(table, err)) == TD_OK) {
        if (!progress_update(progress, "reading labels", 0, 0))
            return TD_CANCELLED;
        const char *list;
        if (!*table_cell(table, column) || table_text(table, column, &list, err) != TD_OK)
            continue;
        *marked |= strpbrk(list, LABEL_SET_MARKS) != NULL;
        TD_TRY(add_names(phrases, list, err));
        TD_TRY(add_names(words, list, err));
    }
    return st == TD_END ? TD_OK : st;
}

/* Spaces divide a list unless the training data has, or would have, names with spaces. */
static bool spaces_divide(const struct labels *words, bool marked)
{
    const struct class_names *known = words->known;
    for (int i = 0; known && i < known->count; i++)
        if (strchr(known->names[i], ' '))
            return false;
    return known || (!marked && words->count <= words->classes);
}

enum td_status label_sets_survey(struct labels *labels, struct table *table,
                                 const struct columns *columns, int first,
                                 const struct progress *progress, struct td_error *err)
{
    if (columns->count - first > 1) {
        struct class_names own = {columns->names + first, labels->classes};
        labels->names = labels->known ? *labels->known : class_names_copy(own, &labels->arena);
        return labels->arena.failed ? td_no_memory(err) : TD_OK;
    }
    struct labels words = *labels;
    labels->separators = LABEL_SET_MARKS;
    words.separators = MARKS_AND_SPACES;
    bool marked = false;
    enum td_status st = collect(labels, &words, table, first, &marked, progress, err);
    if (spaces_divide(&words, marked)) {
        labels_free(labels);
        *labels = words;
    } else {
        labels_free(&words);
    }
    TD_TRY(st);
    bool named = labels->known ? labels->known->count > 0 : labels->words > 0;
    return named ? labels_number(labels, table_path(table), err) : TD_OK;
}

enum td_status label_sets_count(struct table *table, int column, int most,
                                const struct progress *progress, int *out, struct td_error *err)
{
    struct labels phrases = {.classes = most, .separators = LABEL_SET_MARKS};
    struct labels words = {.classes = most, .separators = MARKS_AND_SPACES};
    bool marked = false;
    enum td_status st = collect(&phrases, &words, table, column, &marked, progress, err);
    const struct labels *found = marked ? &phrases : &words;
    const struct label_name *names = (const struct label_name *)found->distinct.data;
    *out = found->count;
    for (int i = 0; found->words == 0 && i < found->count; i++)
        if (number_of(found, names[i].text) >= *out)
            *out = number_of(found, names[i].text) + 1;
    labels_free(&phrases);
    labels_free(&words);
    return st;
}

static enum td_status read_list(const struct labels *labels, const char *list, float *out,
                                struct td_error *err)
{
    memset(out, 0, (size_t)labels->classes * sizeof *out);
    for (char name[MAX_NAME_BYTES]; next_name(&list, labels->separators, name);) {
        int class = number_of(labels, name);
        if (labels->numbered || class < 0)
            TD_TRY(labels_find(labels, name, &class, err));
        out[class] = 1;
    }
    return TD_OK;
}

static enum td_status read_flag(struct table *table, int column, float *out, struct td_error *err)
{
    const char *text;
    TD_TRY(table_text(table, column, &text, err));
    *out = strcasecmp(text, "yes") == 0 || strcasecmp(text, "true") == 0;
    if (*out == 1 || strcasecmp(text, "no") == 0 || strcasecmp(text, "false") == 0 ||
        (table_number(table, column, out, err) == TD_OK && (*out == 0 || *out == 1)))
        return TD_OK;
    td_error_set(err, "expected 1 or 0, found \"%.80s\"", text);
    table_error_prefix(table, column, err);
    return TD_BAD_DATA;
}

enum td_status label_sets_read(const struct labels *labels, struct table *table, int first,
                               float *out, struct td_error *err)
{
    if (!labels->separators) {
        for (int i = 0; i < labels->classes; i++)
            TD_TRY(read_flag(table, first + i, &out[i], err));
        return TD_OK;
    }
    const char *list = table_cell(table, first);
    if (*list)
        TD_TRY(table_text(table, first, &list, err));
    enum td_status st = read_list(labels, list, out, err);
    if (st != TD_OK)
        table_error_prefix(table, first, err);
    return st;
}
