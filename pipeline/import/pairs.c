#include "pipeline/import/pairs.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "pipeline/codec/format.h"
#include "pipeline/import/names.h"

enum side { INPUT, TARGET };

/* The text around the `*`, without any extension. */
struct affixes {
    const char *prefix, *suffix;
    enum file_format format; /* by the extension, where nothing else tells the two sides apart */
};

struct entry {
    const char *key; /* the name without what the pattern adds */
    enum side side;
    struct listed_file *file;
};

struct matcher {
    const struct listing *listings[2];
    struct affixes patterns[2];
    struct entry *entries;
    size_t entry_count;
    struct pairing *out;
    struct arena *arena;
};

static bool share_a_folder(const struct matcher *m)
{
    return strcmp(m->listings[INPUT]->source, m->listings[TARGET]->source) == 0;
}

static enum td_status parse_patterns(struct matcher *m, const char *text, struct td_error *err)
{
    char *copy = arena_strdup(m->arena, text), *rest;
    if (!copy)
        return td_no_memory(err);
    for (int side = INPUT; side <= TARGET; side++) {
        char *word = strtok_r(side == INPUT ? copy : NULL, " \t", &rest);
        char *star = word ? strchr(word, '*') : NULL;
        if (!star || strchr(star + 1, '*'))
            return td_fail(err, TD_BAD_JOB, "pair = %s: expected two names with one * in each",
                           text);
        enum file_format format = format_of_name(star);
        if (format != FORMAT_UNKNOWN)
            star[stem_length(star)] = '\0';
        *star = '\0';
        m->patterns[side] = (struct affixes){word, star + 1, format};
    }
    struct affixes *input = &m->patterns[INPUT], *target = &m->patterns[TARGET];
    if (!share_a_folder(m) || strcasecmp(input->prefix, target->prefix) != 0 ||
        strcasecmp(input->suffix, target->suffix) != 0)
        input->format = target->format = FORMAT_UNKNOWN;
    return TD_OK;
}

static size_t pattern_length(struct affixes pattern)
{
    return strlen(pattern.prefix) + strlen(pattern.suffix);
}

static bool matches(struct affixes pattern, const char *name)
{
    const char *base = basename(name);
    size_t length = stem_length(base), suffix = strlen(pattern.suffix);
    return length >= pattern_length(pattern) &&
           (pattern.format == FORMAT_UNKNOWN || pattern.format == format_of_name(name)) &&
           strncasecmp(base, pattern.prefix, strlen(pattern.prefix)) == 0 &&
           strncasecmp(base + length - suffix, pattern.suffix, suffix) == 0;
}

static void add_problem(struct pairing *out, const char *message)
{
    out->problems[out->problem_count++] = message;
}

static void add_entry(struct matcher *m, enum side side, struct listed_file *file)
{
    struct affixes own = m->patterns[side], other = m->patterns[!side];
    struct arena *arena = m->arena;
    bool shared = share_a_folder(m);
    /* In one folder, a name that fits both patterns belongs to the longer. */
    if (shared && matches(other, file->name) &&
        (!matches(own, file->name) || pattern_length(other) > pattern_length(own)))
        return;
    if (!matches(own, file->name)) {
        if (!shared || side == INPUT)
            add_problem(m->out, arena_printf(arena, "%s: the name does not fit the pattern %s*%s",
                                             file->path, own.prefix, own.suffix));
        return;
    }
    const char *base = basename(file->name);
    const char *key =
        arena_printf(arena, "%.*s%.*s", (int)(base - file->name), file->name,
                     (int)(stem_length(base) - pattern_length(own)), base + strlen(own.prefix));
    m->entries[m->entry_count++] = (struct entry){name_composed(arena, key), side, file};
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    int order = strcmp(a->key, b->key);
    if (order == 0)
        order = (int)a->side - (int)b->side;
    return order ? order : strcmp(a->file->name, b->file->name);
}

static void report_single(struct matcher *m, const struct entry *entry)
{
    struct affixes wanted = m->patterns[!entry->side];
    const char *base = basename(entry->key);
    add_problem(m->out, arena_printf(m->arena, "%s: has no partner: no %s named %.*s%s%s%s in %s",
                                     entry->file->path, entry->side == INPUT ? "target" : "input",
                                     (int)(base - entry->key), entry->key, wanted.prefix, base,
                                     wanted.suffix, m->listings[!entry->side]->source));
}

/* `group` holds all the entries with one key. */
static void match_group(struct matcher *m, const struct entry *group, size_t count)
{
    struct pairing *out = m->out;
    if (count == 1) {
        report_single(m, group);
    } else if (count == 2 && group[0].side != group[1].side) {
        out->pairs[out->count++] = (struct pair){group[0].file, group[1].file};
    } else {
        const struct entry *twins = group[0].side == group[1].side ? group : group + 1;
        add_problem(out, arena_printf(m->arena, "%s: cannot be paired, as %s has the same name",
                                      twins[0].file->path, twins[1].file->name));
    }
}

enum td_status pairing_make(const struct listing *inputs, const struct listing *targets,
                            const char *patterns, struct arena *arena, struct pairing *out,
                            struct td_error *err)
{
    *out = (struct pairing){0};
    struct matcher m = {.listings = {inputs, targets}, .out = out, .arena = arena};
    TD_TRY(parse_patterns(&m, patterns ? patterns : "* *", err));
    size_t files = (size_t)inputs->file_count + (size_t)targets->file_count;
    m.entries = arena_alloc(arena, files, sizeof *m.entries);
    out->pairs = arena_alloc(arena, files / 2, sizeof *out->pairs);
    out->problems = (const char **)arena_alloc(arena, files, sizeof *out->problems);
    for (int side = INPUT; side <= TARGET; side++)
        for (int i = 0; i < m.listings[side]->file_count && !arena->failed; i++)
            add_entry(&m, (enum side)side, &m.listings[side]->files[i]);
    if (arena->failed)
        return td_no_memory(err);

    qsort(m.entries, m.entry_count, sizeof *m.entries, compare_entries);
    for (size_t first = 0, end = 0; first < m.entry_count; first = end) {
        while (end < m.entry_count && strcmp(m.entries[end].key, m.entries[first].key) == 0)
            end++;
        match_group(&m, &m.entries[first], end - first);
    }
    return arena->failed ? td_no_memory(err) : TD_OK;
}
