#include "pipeline/import/labels.h"

#include <stdlib.h>
#include <string.h>

#include "base/scoped.h"
#include "base/text.h"
#include "pipeline/import/names.h"
#include "pipeline/import/numeral.h"
#include "pipeline/label.h"

enum { SHOWN_NAMES = 12, LETTERS_OF_ALPHABET = 3 };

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

static struct label_name *look_up(const struct labels *labels, const char *text)
{
    return labels->count == 0 ? NULL
                              : bsearch(text, all_of(labels), (size_t)labels->count,
                                        sizeof(struct label_name), compare_names);
}

/* A whole number also loses its plus sign, and a ".0". */
static const char *fold(struct arena *arena, const char *text)
{
    char *folded = name_folded(arena, text);
    if (!folded)
        return NULL;
    char *digits = folded + (*folded == '+' || *folded == '-');
    char *end = digits + strspn(digits, "0123456789");
    if (end == digits || (*end && strcmp(end, ".0") != 0 && strcmp(end, ".00") != 0))
        return folded;
    *end = '\0';
    return folded + (*folded == '+');
}

/* False if the name is new. */
static bool count_use(struct labels *labels, const char *text)
{
    struct label_name *found = look_up(labels, text);
    if (found)
        found->uses++;
    return found != NULL;
}

enum td_status labels_add(struct labels *labels, const char *text, struct td_error *err)
{
    if (count_use(labels, text))
        return TD_OK;
    struct label_name name = {arena_strdup(&labels->arena, text), fold(&labels->arena, text),
                              .uses = 1, .number = -1};
    if (!name.text || !name.folded || !buffer_extend(&labels->distinct, sizeof name))
        return td_no_memory(err);
    struct label_name *all = all_of(labels);
    int at = labels->count++;
    for (; at > 0 && strcmp(all[at - 1].text, text) > 0; at--)
        all[at] = all[at - 1];
    all[at] = name;
    return TD_OK;
}

/* As an amount, the likes of (1), 2- and 1 000 would be numbers. As a label they are names. */
static bool is_plain_number(const char *text)
{
    text += strncmp(text, "\u2212", 3) == 0 ? 3 : 0;
    return cell_looks_like_number(text) && text[strlen(text) - 1] != '-';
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
        if (table_text(table, column, &text, err) != TD_OK || count_use(labels, text))
            continue;
        bool is_word = !is_plain_number(text) || table_number(table, column, &number, err) != TD_OK;
        labels->words += is_word;
        labels->negative |= !is_word && number < 0 && !labels->skips_negatives;
        labels->out_of_range |=
            !is_word && label_check(number, labels->classes, &(int32_t){0}, err) != TD_OK;
        TD_TRY(labels_add(labels, text, err));
        look_up(labels, text)->is_word = is_word;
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

/* The commonest spelling of each name comes first, and among equals one with joined accents. */
static int compare_spellings(const void *a, const void *b)
{
    const struct label_name *left = a, *right = b;
    int order = strcmp(left->folded, right->folded);
    if (order == 0)
        order = (left->uses < right->uses) - (left->uses > right->uses);
    if (order == 0)
        order = (int)strlen(left->text) - (int)strlen(right->text);
    return order ? order : strcmp(left->text, right->text);
}

static int compare_texts(const void *a, const void *b)
{
    return compare_names(((const struct label_name *)a)->text, b);
}

static bool is_one_character(const char *text)
{
    int characters = 0;
    for (; *text; text++)
        characters += (*text & 0xc0) != 0x80;
    return characters == 1;
}

void labels_group(struct labels *labels)
{
    struct label_name *all = all_of(labels);
    labels->groups = labels->count;
    if (labels->count == 0)
        return;
    qsort(all, (size_t)labels->count, sizeof *all, compare_spellings);
    int letters = 0;
    for (int i = 1; i < labels->count; i++)
        letters += is_one_character(all[i].text) && is_one_character(all[i - 1].text) &&
                   strcmp(all[i].folded, all[i - 1].folded) == 0;
    for (int i = 0; i < labels->count; i++) {
        bool variant = i > 0 && strcmp(all[i].folded, all[i - 1].folded) == 0 &&
                       !(letters >= LETTERS_OF_ALPHABET && is_one_character(all[i].text));
        all[i].standard = variant ? all[i - 1].standard : all[i].text;
        labels->groups -= variant && labels->fold;
    }
    qsort(all, (size_t)labels->count, sizeof *all, compare_texts);
}

const struct label_name *labels_first_variant(const struct labels *labels)
{
    for (int i = 0; i < labels->count; i++)
        if (all_of(labels)[i].standard && all_of(labels)[i].standard != all_of(labels)[i].text)
            return &all_of(labels)[i];
    return NULL;
}

static bool is_folded_away(const struct labels *labels, const struct label_name *name)
{
    return labels->fold && name->standard != name->text;
}

static enum td_status fail_on_count(const struct labels *labels, const char *source,
                                    struct td_error *err)
{
    SCOPED(buffer_free) struct buffer list = {0};
    for (int i = 0; i < labels->count && i <= SHOWN_NAMES; i++)
        buffer_printf(&list, "%s%.40s", i ? ", " : "",
                      i < SHOWN_NAMES ? all_of(labels)[i].text : "...");
    td_error_set(err, "%s: has %d classes (%s), but [target] classes = %d", source, labels->groups,
                 buffer_text(&list), labels->classes);
    return list.failed ? td_no_memory(err) : TD_BAD_DATA;
}

static enum td_status name_classes(struct labels *labels, struct td_error *err)
{
    struct arena *arena = &labels->arena;
    const char **names = (const char **)arena_alloc(arena, (size_t)labels->classes, sizeof *names);
    char text[1024];
    for (int i = 0; names && i < labels->count; i++) {
        const struct label_name *name = &all_of(labels)[i];
        if (!is_folded_away(labels, name))
            names[name->number] =
                arena_strdup(arena, text_printable(text, sizeof text, name->text));
    }
    for (int i = labels->groups; names && i < labels->classes; i++)
        names[i] = arena_printf(arena, "unused_%d", i);
    labels->names = (struct class_names){names, labels->classes};
    return arena->failed ? td_no_memory(err) : TD_OK;
}

static int find_known(struct labels *labels, const struct label_name *name)
{
    const struct class_names *classes = labels->known;
    char text[1024];
    text_printable(text, sizeof text, name->text);
    for (int i = 0; i < classes->count; i++)
        if (strcmp(classes->names[i], text) == 0)
            return i;
    for (int i = 0; i < classes->count; i++)
        if (names_are_same(classes->names[i], text))
            return i;
    struct arena scratch = {0};
    int found = -1;
    for (int i = 0; labels->fold && found < 0 && i < classes->count; i++) {
        const char *folded = fold(&scratch, classes->names[i]);
        found = folded && strcmp(folded, name->folded) == 0 ? i : -1;
    }
    labels->arena.failed |= scratch.failed;
    arena_free(&scratch);
    return found;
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
    labels_group(labels);
    bool all_found = true;
    for (int i = 0; known && i < labels->count; i++) {
        all[i].number = known->count > 0 ? find_known(labels, &all[i])
                                         : parse_class(all[i].text, labels->classes);
        all_found &= all[i].number >= 0;
    }
    if (known && (known->count > 0 || all_found)) {
        labels->names = *known;
        return labels->arena.failed ? td_no_memory(err) : TD_OK;
    }
    /* Where the training data has numbers only, names can be numbered only if none is missing. */
    if (known ? labels->groups != labels->classes : labels->groups > labels->classes)
        return fail_on_count(labels, source, err);
    for (int i = 0, next = 0; i < labels->count; i++)
        all[i].number = is_folded_away(labels, &all[i]) ? -1 : next++;
    for (int i = 0; i < labels->count; i++)
        if (is_folded_away(labels, &all[i]))
            all[i].number = look_up(labels, all[i].standard)->number;
    return known ? TD_OK : name_classes(labels, err);
}

static void drop_words(struct labels *labels)
{
    struct label_name *all = all_of(labels);
    int kept = 0;
    for (int i = 0; i < labels->count; i++)
        if (!all[i].is_word)
            all[kept++] = all[i];
    labels->distinct.size = (size_t)kept * sizeof *all;
    labels->count = kept;
    labels->words = 0;
    labels_group(labels);
}

/* Labels are names if most are no numbers. A few words or negative numbers among the numbers are
 * bad cells, unless the job's count of classes is exactly theirs. */
enum td_status labels_number_column(struct labels *labels, const char *source, struct td_error *err)
{
    const struct class_names *known = labels->known;
    labels_group(labels);
    bool worded = 2 * labels->words > labels->count;
    if (!known && !worded && labels->negative && labels->groups > labels->classes)
        drop_words(labels);
    bool misfits = labels->words > 0 || labels->negative ||
                   (labels->numbers_may_be_names && labels->out_of_range);
    bool names = (known && known->count > 0) || worded ||
                 (misfits && !known && labels->groups == labels->classes);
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
