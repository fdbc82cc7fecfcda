#include "pipeline/import/import.h"

#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/checksum.h"
#include "base/log.h"
#include "base/text.h"
#include "pipeline/import/names.h"

enum { SHOWN_NAMES = 12 };

bool import_takes(const struct import *import, const void *identity, size_t size)
{
    if (import->portion == PORTION_ALL)
        return true;
    double position = (double)(hash_extend(0, identity, size) >> 11) * 0x1p-53;
    bool held_out = position < import->options->data.test_fraction;
    return held_out == (import->portion == PORTION_HELD_OUT);
}

/* Class folders are mixed for testing too, so that the first N examples are a fair sample. */
bool import_mixes(const struct import *import)
{
    bool by_class = import->options->classes && source_kind_is_media(import->inputs.kind);
    return import->options->shuffle && (import->split == SPLIT_TRAIN || by_class);
}

bool import_has_target_values(const struct import *import)
{
    return !import->options->classes && !import->options->target_is_input;
}

bool import_skips_bad_items(const struct import *import)
{
    return import->request->problem || import->options->data.on_error == ON_ERROR_SKIP;
}

void import_warn(const struct import *import, const char *format, ...)
{
    const struct dataset_request *request = import->request;
    char message[PATH_MAX];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    if (request->warn)
        request->warn(request->context, message);
    else
        log_warning("%s", message);
}

enum td_status import_tolerate(struct import *import, enum td_status st, struct td_error *err)
{
    if (st != TD_BAD_DATA || !import_skips_bad_items(import))
        return st;
    const struct dataset_request *request = import->request;
    if (request->problem)
        request->problem(request->context, err->message);
    else
        log_warning("Skipping %s", err->message);

    struct manifest *manifest = &import->manifest;
    if (manifest->skipped++ == 0)
        manifest->problems =
            (const char **)arena_alloc(&import->arena, MAX_KEPT_PROBLEMS, sizeof(char *));
    char text[sizeof err->message];
    if (manifest->problems && manifest->problem_count < MAX_KEPT_PROBLEMS)
        manifest->problems[manifest->problem_count++] =
            arena_strdup(&import->arena, text_printable(text, sizeof text, err->message));
    return import->arena.failed ? td_no_memory(err) : TD_OK;
}

enum td_status import_tolerate_once(struct import *import, enum td_status st, struct td_error *err)
{
    if (st == TD_BAD_DATA && import->portion == PORTION_HELD_OUT)
        return TD_OK;
    return import_tolerate(import, st, err);
}

enum td_status import_check_label(const struct import *import, double value, struct td_error *err)
{
    int classes = import->options->classes;
    if (value != floor(value))
        return td_fail(err, TD_BAD_DATA, "label %g is not a whole number", value);
    if (value < 0 || value >= classes)
        return td_fail(err, TD_BAD_DATA, "label %g is out of range: classes = %d allows 0 to %d%s",
                       value, classes, classes - 1,
                       value == classes ? "; if the labels start at 1, raise classes by one" : "");
    return TD_OK;
}

static enum td_status fail_on_class_count(const struct import *import, const char *const *names,
                                          int count, struct td_error *err)
{
    struct buffer list = {0};
    for (int i = 0; i < count && i <= SHOWN_NAMES; i++)
        buffer_printf(&list, "%s%.40s", i ? ", " : "", i < SHOWN_NAMES ? names[i] : "...");
    td_error_set(err, "%s: has %d classes (%s), but [target] classes = %d", import->inputs.source,
                 count, buffer_text(&list), import->options->classes);
    bool failed = list.failed;
    buffer_free(&list);
    return failed ? td_no_memory(err) : TD_BAD_DATA;
}

static const char *printable(struct arena *arena, const char *name)
{
    char text[1024];
    return arena_strdup(arena, text_printable(text, sizeof text, name));
}

static enum td_status name_classes(struct import *import, const char *const *names, int count,
                                   struct td_error *err)
{
    int classes = import->options->classes;
    if (count > classes)
        return fail_on_class_count(import, names, count, err);
    const char **all = (const char **)arena_alloc(&import->arena, (size_t)classes, sizeof *all);
    for (int i = 0; all && i < classes; i++)
        all[i] = i < count ? printable(&import->arena, names[i])
                           : arena_printf(&import->arena, "unused_%d", i);
    import->manifest.classes = (struct class_names){all, classes};
    return import->arena.failed ? td_no_memory(err) : TD_OK;
}

static int find_name(const struct class_names *classes, const char *name)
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

/* The training data has numbers only. Names that are numbers keep them; others can be numbered
 * only if none is missing. */
static enum td_status number_unnamed(struct import *import, const char *const *names, int count,
                                     int *numbers, struct td_error *err)
{
    bool numeric = true;
    for (int i = 0; i < count; i++) {
        numbers[i] = parse_class(names[i], import->options->classes);
        numeric &= numbers[i] >= 0;
    }
    if (numeric)
        return TD_OK;
    if (count != import->options->classes)
        return fail_on_class_count(import, names, count, err);
    for (int i = 0; i < count; i++)
        numbers[i] = i;
    return TD_OK;
}

enum td_status import_number_classes(struct import *import, const char *const *names, int count,
                                     int *numbers, struct td_error *err)
{
    const struct class_names *known = import->known_classes;
    if (known && known->count == 0)
        return number_unnamed(import, names, count, numbers, err);
    for (int i = 0; i < count; i++)
        numbers[i] = known ? find_name(known, names[i]) : i;
    if (!known)
        return name_classes(import, names, count, err);
    import->manifest.classes = *known;
    return TD_OK;
}

enum td_status import_fail_on_class(const struct import *import, const char *name,
                                    struct td_error *err)
{
    if (import->split != SPLIT_TRAIN)
        return td_fail(err, TD_BAD_DATA, "the training data has no class \"%.80s\"", name);
    return td_fail(err, TD_BAD_DATA,
                   "the class \"%.80s\" is new, but a run keeps the classes that it began with; "
                   "start anew with --fresh",
                   name);
}
