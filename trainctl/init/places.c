/* Finds the splits and the targets within a folder, by the names that people give them:
 *
 *     train/cat/1.jpg    noisy/train/1.tif    train_clean/1.tif    flowers_train_0.tfrecord
 */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/scoped.h"
#include "pipeline/import/file_names.h"
#include "pipeline/import/npy.h"
#include "trainctl/init/look.h"
#include "trainctl/init/pair_names.h"
#include "trainctl/init/words.h"

struct entry {
    const char *path, *name;
    struct meaning meaning;
};

/* The folders, or the files, that lie directly in a folder. */
struct entries {
    struct entry *items;
    int count;
};

static struct meaning meaning_of(const char *name)
{
    struct meaning meaning = name_meaning(name);
    if (strncmp(name, "t10k", 4) == 0) { /* MNIST's test set */
        meaning.split = SPLIT_TEST;
        meaning.split_end = 4;
    }
    return meaning;
}

/* Whatever cannot be read gives none, and is left for the listing to report. */
static struct entries list_entries(const char *folder, bool folders, struct arena *arena)
{
    struct dirent **found = NULL;
    int count = scandir(folder, &found, NULL, alphasort);
    struct entries entries = {
        arena_alloc(arena, count > 0 ? (size_t)count : 0, sizeof(struct entry)), 0};
    for (int i = 0; i < count; i++) {
        const char *name = found[i]->d_name, *path = arena_printf(arena, "%s/%s", folder, name);
        struct stat info;
        bool data = folders || name_is_table(name) || !name_is_side_file(name);
        if (!arena->failed && data && !name_is_junk(name) && stat(path, &info) == 0 &&
            S_ISDIR(info.st_mode) == folders)
            entries.items[entries.count++] = (struct entry){path, basename(path), meaning_of(name)};
        free(found[i]);
    }
    free(found);
    return entries;
}

/* Folders named `clean` and `noisy` could be classes; they are pairs if their files' names are. */
static bool hold_pairs(const char *inputs, const char *targets, struct arena *arena)
{
    SCOPED(listing_close) struct listing left = {0}, right = {0};
    struct td_error err;
    struct pair_names names = {0};
    if (listing_open(inputs, &left, &err) == TD_OK && listing_open(targets, &right, &err) == TD_OK)
        pair_names_find(&left, &right, arena, &names, &err);
    return 4 * names.pairs > left.file_count + right.file_count;
}

static bool divides_by_role(struct entries folders, struct arena *arena)
{
    const struct entry *sides[ROLE_TARGETS + 1] = {0};
    for (int i = 0; i < folders.count; i++) {
        struct meaning meaning = folders.items[i].meaning;
        if (!meaning.other_words && (meaning.split == SPLIT_COUNT || meaning.split == SPLIT_TRAIN))
            sides[meaning.role] = &folders.items[i];
    }
    return sides[ROLE_INPUTS] && sides[ROLE_TARGETS] &&
           hold_pairs(sides[ROLE_INPUTS]->path, sides[ROLE_TARGETS]->path, arena);
}

static bool holds_pictures_or_sounds(const char *path)
{
    SCOPED(listing_close) struct listing listing;
    return listing_open(path, &listing, &(struct td_error){{0}}) == TD_OK &&
           (listing.kind == SOURCE_IMAGES || listing.kind == SOURCE_SOUNDS);
}

/* `toy_train` and `test_tube` are classes, unlike `toy_train` and `toy_test`, unless they have
 * subfolders or the options say that there are none. So is a `train` beside `bus` and `truck`. */
static bool divides_by_split(struct findings *findings, struct entries folders)
{
    const struct entry *train = NULL;
    int counts[SPLIT_COUNT + 1] = {0};
    for (const struct entry *each = folders.items; each < folders.items + folders.count; each++) {
        counts[each->meaning.split]++;
        train = each->meaning.split == SPLIT_TRAIN ? each : train;
    }
    if (!train || (!counts[SPLIT_VALIDATION] && !counts[SPLIT_TEST] && counts[SPLIT_COUNT]))
        return false;
    const struct asked *asked = &findings->asked;
    if (asked->targets || asked->labels || asked->label_pattern ||
        (asked->goal && asked->goal != GOAL_CLASSIFY) || train->meaning.role ||
        list_entries(train->path, true, &findings->arena).count > 0 ||
        !holds_pictures_or_sounds(train->path))
        return true;
    for (const struct entry *each = folders.items; each < folders.items + folders.count; each++)
        if (each->meaning.split != SPLIT_COUNT && !each->meaning.role &&
            each->meaning.other_words != train->meaning.other_words) {
            findings_note(findings,
                          "The folders %s and %s are taken as classes. With --task restore they "
                          "would be splits.",
                          train->name, each->name);
            return false;
        }
    return true;
}

/* Unpacking an archive leaves a folder that holds little but one more. Below a split, that could be
 * its only class, so there it must repeat the name or say nothing. */
static const char *unwrap(struct findings *findings, const char *path, bool in_split)
{
    enum { MOST_STRAY_FILES = 3 };
    struct arena *arena = &findings->arena;
    struct entries folders = list_entries(path, true, arena);
    const struct entry *inner = folders.items;
    const struct asked *asked = &findings->asked;
    if (folders.count != 1 || asked->targets || asked->labels || asked->label_pattern ||
        asked->group || (!in_split && inner->meaning.split == SPLIT_TRAIN) ||
        (in_split && inner->meaning.other_words && strcmp(inner->name, basename(path)) != 0))
        return path;
    struct entries files = list_entries(path, false, arena);
    for (int i = 0; i < files.count; i++)
        if (i == MOST_STRAY_FILES || (!format_is_image(format_of_name(files.items[i].name)) &&
                                      !format_advice_for_name(files.items[i].name)))
            return path;
    const char *table;
    if (list_entries(inner->path, true, arena).count == 0 &&
        holds_pictures_or_sounds(inner->path) && find_tables(inner->path, &table, 1, arena) == 0)
        return path;
    for (int i = 0; i < files.count; i++)
        findings_note(findings, "Not used: %s.", files.items[i].path);
    return unwrap(findings, inner->path, in_split);
}

/* `split` and `role` are what the folders above `path` have said of it. */
static void place_folder(struct findings *findings, const char *path, enum split split,
                         enum role role)
{
    struct entries folders = list_entries(path, true, &findings->arena);
    bool by_split = split == SPLIT_COUNT && divides_by_split(findings, folders);
    bool by_role = role == ROLE_UNSAID && divides_by_role(folders, &findings->arena);
    if (!by_split && !by_role) {
        struct place *place = &findings->places[split == SPLIT_COUNT ? SPLIT_TRAIN : split];
        const char **side = role == ROLE_TARGETS ? &place->targets : &place->inputs;
        if (*side)
            findings_note(findings, "Not used: %s, since %s serves the same end.", path, *side);
        else
            *side =
                split != SPLIT_COUNT && (role == ROLE_UNSAID || asks_for_labels(&findings->asked))
                    ? unwrap(findings, path, true)
                    : path;
        return;
    }
    for (int i = 0; i < folders.count; i++) {
        struct meaning meaning = folders.items[i].meaning;
        if ((by_split && meaning.split == SPLIT_COUNT) || (by_role && meaning.role == ROLE_UNSAID))
            findings_note(findings, "Not used: %s.", folders.items[i].path);
        else
            place_folder(findings, folders.items[i].path, by_split ? meaning.split : split,
                         by_role ? meaning.role : role);
    }
}

/* Whether it holds the targets of an array beside it. */
static bool is_targets(const struct entry *file, struct entries files)
{
    if (name_has_word(file->name, "labels") && name_has_word(file->name, "idx ubyte"))
        return true;
    char targets[PATH_MAX];
    for (int i = 0; name_has_word(file->name, "npy") && i < files.count; i++)
        if (npy_find_targets(files.items[i].path, targets, &(struct td_error){{0}}) == TD_OK &&
            strcmp(targets, file->path) == 0)
            return true;
    return false;
}

/* The one file of a split, or a glob for its shards; NULL if it has none. */
static const char *files_of_split(const char *folder, struct entries files, enum split split,
                                  struct arena *arena)
{
    const struct entry *first = NULL;
    bool several = false, same_start = true;
    for (const struct entry *file = files.items; file < files.items + files.count; file++) {
        if (file->meaning.split != split || is_targets(file, files))
            continue;
        several = first != NULL;
        first = first ? first : file;
        same_start &= strncmp(file->name, first->name, first->meaning.split_end) == 0;
    }
    if (!several)
        return first ? first->path : NULL;
    same_start &= strcspn(first->name, "*?[]{}\\") >= first->meaning.split_end;
    size_t start = same_start ? 0 : first->meaning.split_start;
    return arena_printf(arena, "%s/%s%.*s*", folder, same_start ? "" : "*",
                        (int)(first->meaning.split_end - start), first->name + start);
}

/* Records, arrays and CSV have their splits in files. */
static void place_files(struct findings *findings, const char *folder)
{
    struct entries files = list_entries(folder, false, &findings->arena);
    const char *train = files_of_split(folder, files, SPLIT_TRAIN, &findings->arena);
    if (files.count == 0 || holds_pictures_or_sounds(folder))
        return;
    if (files.count == 1 && name_is_table(files.items[0].name) && !train) {
        SCOPED(listing_close) struct listing listing;
        if (listing_open(folder, &listing, &(struct td_error){{0}}) != TD_OK)
            findings->places[SPLIT_TRAIN].inputs = files.items[0].path;
    }
    for (enum split split = 0; train && split < SPLIT_COUNT; split++)
        findings->places[split].inputs = files_of_split(folder, files, split, &findings->arena);
}

/* `train-images-idx3-ubyte` comes with `t10k-images-idx3-ubyte`. */
static void place_idx_companion(struct findings *findings, const char *path)
{
    const char *name = basename(path);
    if (strncmp(name, "train-", strlen("train-")) != 0 || !name_has_word(name, "idx ubyte"))
        return;
    const char *test = arena_printf(&findings->arena, "%.*st10k%s", (int)(name - path), path,
                                    name + strlen("train"));
    if (test && path_exists(test))
        findings->places[SPLIT_TEST].inputs = test;
}

int find_tables(const char *folder, const char **paths, int most, struct arena *arena)
{
    struct entries files = list_entries(folder, false, arena);
    int count = 0;
    for (int i = 0; i < files.count && count < most; i++)
        if (name_is_table(files.items[i].name))
            paths[count++] = files.items[i].path;
    return count;
}

enum td_status find_places(struct findings *findings, struct td_error *err)
{
    findings->data = unwrap(findings, findings->data, false);
    const char *data = findings->data, *targets = findings->asked.targets;
    struct place *places = findings->places;
    bool all_inputs = targets || asks_for_labels(&findings->asked);
    place_folder(findings, data, SPLIT_COUNT, all_inputs ? ROLE_INPUTS : ROLE_UNSAID);
    if (targets) {
        place_folder(findings, targets, SPLIT_COUNT, ROLE_TARGETS);
    } else if (places[SPLIT_TRAIN].inputs == data) {
        place_files(findings, data);
        place_idx_companion(findings, data);
    }
    if (findings->arena.failed)
        return td_no_memory(err);
    if (!places[SPLIT_TRAIN].inputs)
        places[SPLIT_TRAIN].inputs = data;
    return TD_OK;
}
