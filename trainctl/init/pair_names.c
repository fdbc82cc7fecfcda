/* Makes patterns from a typical name on each side, and keeps the two that pair the most files. */
#include "trainctl/init/pair_names.h"

#include <ctype.h>
#include <string.h>

#include "trainctl/init/words.h"

#define SEPARATORS "_-. "

enum { MAX_PATTERNS = 10 };

struct patterns {
    const char *texts[MAX_PATTERNS];
    int count;
};

/* The `*` stands for the part of `stem` from `start` to `end`. A pattern cannot hold spaces. */
static void add_pattern(struct patterns *patterns, const char *stem, size_t start, size_t end,
                        struct arena *arena)
{
    while (start > 0 && stem[start - 1] == ' ')
        start--;
    end += strspn(stem + end, " ");
    const char *text = arena_printf(arena, "%.*s*%s", (int)start, stem, stem + end);
    if (!text || start >= end || strpbrk(text, " \t") || strchr(text, '*') != strrchr(text, '*'))
        return;
    for (int i = 0; i < patterns->count; i++)
        if (strcmp(patterns->texts[i], text) == 0)
            return;
    patterns->texts[patterns->count++] = text;
}

/* Where the ending begins that the middle half of the names share with `stem`, as `x2` in `0001x2`.
 */
static size_t shared_ending(const struct listing *listing, const char *stem)
{
    size_t length = strlen(stem), shared = length;
    for (int i = listing->file_count / 4; i < listing->file_count - listing->file_count / 4; i++) {
        const char *name = basename(listing->files[i].name);
        size_t end = stem_length(name), same = 0;
        while (same < shared && same < end && name[end - 1 - same] == stem[length - 1 - same])
            same++;
        shared = same;
    }
    return length - shared + strspn(stem + length - shared, "0123456789");
}

/* Nothing; the last and the first word or two; all that stands around the numbers; and the ending
 * that the names share. */
static struct patterns patterns_of(const struct listing *listing, const struct listed_file *file,
                                   struct arena *arena)
{
    struct patterns patterns = {0};
    const char *name = file ? basename(file->name) : "";
    const char *stem = arena_printf(arena, "%.*s", (int)stem_length(name), name);
    size_t length = stem ? strlen(stem) : 0;
    if (length == 0)
        return patterns;
    add_pattern(&patterns, stem, 0, length, arena);
    for (size_t end = length - 1, words = 0; end > 0 && words < 2; end--)
        if (strchr(SEPARATORS, stem[end]) && ++words)
            add_pattern(&patterns, stem, 0, end, arena);
    for (size_t start = 1, words = 0; start < length && words < 2; start++)
        if (strchr(SEPARATORS, stem[start - 1]) && ++words)
            add_pattern(&patterns, stem, start, length, arena);
    size_t start = strcspn(stem, "0123456789"), end = length;
    while (end > start && !isdigit((unsigned char)stem[end - 1]))
        end--;
    add_pattern(&patterns, stem, start, end, arena);
    add_pattern(&patterns, stem, 0, end, arena);
    end = shared_ending(listing, stem);
    add_pattern(&patterns, stem, 0, end, arena);
    add_pattern(&patterns, stem, start, end, arena);
    return patterns;
}

/* The first from the middle on that has the role, or that lacks it; or NULL. */
static const struct listed_file *typical_file(const struct listing *listing, enum role role,
                                              bool wanted)
{
    for (int i = 0; i < listing->file_count; i++) {
        const struct listed_file *file =
            &listing->files[(listing->file_count / 2 + i) % listing->file_count];
        if ((name_meaning(basename(file->name)).role == role) == wanted)
            return file;
    }
    return NULL;
}

/* In one folder, a word marks the targets, or else the inputs. */
static void choose_files(const struct listing *inputs, const struct listing *targets,
                         const struct listed_file *files[static 2])
{
    files[0] = &inputs->files[inputs->file_count / 2];
    files[1] = &targets->files[targets->file_count / 2];
    if (strcmp(inputs->source, targets->source) != 0)
        return;
    files[0] = typical_file(inputs, ROLE_TARGETS, false);
    files[1] = typical_file(inputs, ROLE_TARGETS, true);
    if (files[1])
        return;
    files[0] = typical_file(inputs, ROLE_INPUTS, true);
    files[1] = typical_file(inputs, ROLE_INPUTS, false);
}

static enum td_status try_patterns(const struct listing *inputs, const struct listing *targets,
                                   const char *patterns, struct pair_names *best,
                                   struct td_error *err)
{
    struct pairing pairing;
    struct arena arena = {0};
    enum td_status st = pairing_make(inputs, targets, patterns, &arena, &pairing, err);
    if (st == TD_OK && pairing.count > best->pairs)
        *best = (struct pair_names){patterns, pairing.count};
    arena_free(&arena);
    return st;
}

/* Twins are neighbours in a listing. Sets `out` to a JPEG and its twin, if most files are such. */
static bool find_twins(const struct listing *listing, const struct listed_file *out[static 2])
{
    int twins = 0;
    for (int i = 1; i < listing->file_count; i++) {
        const struct listed_file *a = &listing->files[i - 1], *b = &listing->files[i];
        bool first = format_of_name(a->name) == FORMAT_JPEG;
        if (first == (format_of_name(b->name) == FORMAT_JPEG) ||
            stem_length(a->name) != stem_length(b->name) ||
            strncmp(a->name, b->name, stem_length(a->name)) != 0)
            continue;
        twins++;
        out[0] = first ? a : b;
        out[1] = first ? b : a;
    }
    return twins > 0 && 3 * twins > listing->file_count;
}

const struct listed_file *pair_names_twin(const struct listing *listing)
{
    const struct listed_file *twins[2] = {0};
    return find_twins(listing, twins) ? twins[0] : NULL;
}

enum td_status pair_names_find(const struct listing *inputs, const struct listing *targets,
                               struct arena *arena, struct pair_names *out, struct td_error *err)
{
    *out = (struct pair_names){0};
    bool one_folder = strcmp(inputs->source, targets->source) == 0;
    if (!one_folder)
        TD_TRY(try_patterns(inputs, targets, NULL, out, err));

    const struct listed_file *files[2] = {0};
    if (one_folder && find_twins(inputs, files)) {
        const char *both =
            arena_printf(arena, "*%s *%s", files[0]->name + stem_length(files[0]->name),
                         files[1]->name + stem_length(files[1]->name));
        return both ? try_patterns(inputs, targets, both, out, err) : td_no_memory(err);
    }
    choose_files(inputs, targets, files);
    struct patterns left = patterns_of(inputs, files[0], arena),
                    right = patterns_of(targets, files[1], arena);
    int most = one_folder ? inputs->file_count / 2 : inputs->file_count;
    for (int i = 0; i < left.count * right.count && out->pairs < most; i++) {
        const char *input = left.texts[i / right.count], *target = right.texts[i % right.count];
        const char *both = arena_printf(arena, "%s %s", input, target);
        if (both && strcmp(input, target) != 0)
            TD_TRY(try_patterns(inputs, targets, both, out, err));
    }
    return arena->failed ? td_no_memory(err) : TD_OK;
}
