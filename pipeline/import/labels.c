#include "pipeline/import/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/scoped.h"
#include "base/text.h"
#include "pipeline/import/names.h"
#include "pipeline/label.h"

enum { SHOWN_NAMES = 12 };

struct class_names class_names_copy(struct class_names names, struct arena *arena)
{
    const char **copy = (const char **)arena_alloc(arena, (size_t)names.count, sizeof *copy);
    for (int i = 0; copy && i < names.count; i++)
        copy[i] = arena_strdup(arena, names.names[i]);
    return (struct class_names){copy, names.count};
}

void labels_free(struct labels *labels)
{
    buffer_free(&labels->distinct);
    arena_free(&labels->arena);
}

static struct label_name *all_of(const struct labels *labels)
{
    return (struct label_name *)labels->distinct.data;
}

static int compare_names(const void *text, const void *name)
{
    return strcmp(text, ((const struct label_name *)name)->text);
}

static const struct label_name *look_up(const struct labels *labels, const char *text)
{
    return labels->count == 0 ? NULL
                              : bsearch(text, all_of(labels), (size_t)labels->count,
                                        sizeof(struct label_name), compare_names);
}

enum td_status labels_add(struct labels *labels, const char *text, struct td_error *err)
{
    if (look_up(labels, text))
        return TD_OK;
    struct label_name name = {arena_strdup(&labels->arena, text), -1};
    if (!name.text || !buffer_extend(&labels->distinct, sizeof name))
        return td_no_memory(err);
    struct label_name *all = all_of(labels);
    int at = labels->count++;
    for (; at > 0 && strcmp(all[at - 1].text, text) > 0; at--)
        all[at] = all[at - 1];
    all[at] = name;
    return TD_OK;
}

enum td_status labels_collect(struct labels *labels, struct table *table, int column,
                              const struct progress *progress, struct td_error *err)
{
    while (labels->count < labels->classes + MOST_SPARE_LABELS) {
        if (!progress_update(progress, "reading labels", 0, 0))
            return TD_CANCELLED;
        enum td_status st = table_next(table, err);
        if (st != TD_OK)
            return st == TD_END ? TD_OK : st;
        const char *text;
        float number;
        if (table_text(table, column, &text, err) != TD_OK || look_up(labels, text))
            continue;
        if (table_number(table, column, &number, err) != TD_OK)
            labels->words++;
        else if (label_check(number, labels->classes, &(int32_t){0}, err) != TD_OK)
            labels->out_of_range = true;
        TD_TRY(labels_add(labels, text, err));
    }
    return TD_OK;
}

enum td_status labels_collect_names(struct labels *labels, const struct listing *files,
                                    struct pattern *pattern, struct td_error *err)
{
    for (int i = 0; i < files->file_count && labels->count < labels->classes + MOST_SPARE_LABELS;
         i++) {
        const char *text;
        enum td_status st = pattern_pick(pattern, files->files[i].name, &text, err);
        if (st != TD_BAD_DATA)
            TD_TRY(st == TD_OK ? labels_add(labels, text, err) : st);
    }
    return TD_OK;
}

static enum td_status fail_on_count(const struct labels *labels, const char *source,
                                    struct td_error *err)
{
    SCOPED(buffer_free) struct buffer list = {0};
    for (int i = 0; i < labels->count && i <= SHOWN_NAMES; i++)
        buffer_printf(&list, "%s%.40s", i ? ", " : "",
                      i < SHOWN_NAMES ? all_of(labels)[i].text : "...");
    td_error_set(err, "%s: has %d classes (%s), but [target] classes = %d", source, labels->count,
                 buffer_text(&list), labels->classes);
    return list.failed ? td_no_memory(err) : TD_BAD_DATA;
}

static enum td_status name_classes(struct labels *labels, struct td_error *err)
{
    struct arena *arena = &labels->arena;
    const char **names = (const char **)arena_alloc(arena, (size_t)labels->classes, sizeof *names);
    char text[1024];
    for (int i = 0; names && i < labels->classes; i++)
        names[i] =
            i < labels->count
                ? arena_strdup(arena, text_printable(text, sizeof text, all_of(labels)[i].text))
                : arena_printf(arena, "unused_%d", i);
    labels->names = (struct class_names){names, labels->classes};
    return arena->failed ? td_no_memory(err) : TD_OK;
}

static int find_known(const struct class_names *classes, const char *name)
{
    char text[1024];
    text_printable(text, sizeof text, name);
    for (int i = 0; i < classes->count; i++)
        if (strcmp(classes->names[i], text) == 0)
            return i;
    for (int i = 0; i < classes->count; i++)
        if (names_are_same(classes->names[i], text))
            return i;
    return -1;
}

/* -1 unless the name is the number of a class. */
static int parse_class(const char *name, int classes)
{
    char *end;
    long number = strtol(name, &end, 10);
    return end > name && !*end && number >= 0 && number < classes ? (int)number : -1;
}

enum td_status labels_number(struct labels *labels, const char *source, struct td_error *err)
{
    const struct class_names *known = labels->known;
    struct label_name *all = all_of(labels);
    labels->numbered = true;
    bool all_found = true;
    for (int i = 0; known && i < labels->count; i++) {
        all[i].number = known->count > 0 ? find_known(known, all[i].text)
                                         : parse_class(all[i].text, labels->classes);
        all_found &= all[i].number >= 0;
    }
    if (known && (known->count > 0 || all_found)) {
        labels->names = *known;
        return TD_OK;
    }
    /* Where the training data has numbers only, names can be numbered only if none is missing. */
    if (known ? labels->count != labels->classes : labels->count > labels->classes)
        return fail_on_count(labels, source, err);
    for (int i = 0; i < labels->count; i++)
        all[i].number = i;
    return known ? TD_OK : name_classes(labels, err);
}

/* Labels are names if most are no numbers. A few words among numbers are bad cells, unless the
 * job's count of classes is exactly theirs. */
enum td_status labels_number_column(struct labels *labels, const char *source, struct td_error *err)
{
    const struct class_names *known = labels->known;
    bool misfits = labels->words > 0 || (labels->numbers_may_be_names && labels->out_of_range);
    bool names = (known && known->count > 0) || 2 * labels->words > labels->count ||
                 (misfits && !known && labels->count == labels->classes);
    return names ? labels_number(labels, source, err) : TD_OK;
}

enum td_status labels_find(const struct labels *labels, const char *text, int *out,
                           struct td_error *err)
{
    const struct label_name *found = look_up(labels, text);
    *out = found ? found->number : -1;
    if (*out >= 0)
        return TD_OK;
    if (!labels->training)
        return td_fail(err, TD_BAD_DATA, "the training data has no class \"%.80s\"", text);
    return td_fail(err, TD_BAD_DATA,
                   "the class \"%.80s\" is new, but a run keeps the classes that it began with; "
                   "start anew with --fresh",
                   text);
}

enum td_status labels_read(const struct labels *labels, struct table *table, int column, int *out,
                           struct td_error *err)
{
    const char *text = NULL;
    float number = 0;
    TD_TRY(labels->numbered ? table_text(table, column, &text, err)
                            : table_number(table, column, &number, err));
    enum td_status st =
        text ? labels_find(labels, text, out, err) : label_check(number, labels->classes, out, err);
    if (st != TD_OK)
        table_error_prefix(table, column, err);
    return st;
}
