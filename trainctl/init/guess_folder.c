/* Pictures or sounds: in pairs, with labels, or on their own. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "base/scoped.h"
#include "pipeline/import/file_names.h"
#include "trainctl/init/label_tables.h"
#include "trainctl/init/look.h"
#include "trainctl/init/pair_names.h"
#include "trainctl/init/words.h"

static enum td_status guess_pairs(struct findings *findings, const struct listing *inputs,
                                  const struct listing *targets, struct td_error *err)
{
    if (targets->kind != inputs->kind)
        return td_fail(err, TD_BAD_DATA, "%s: expected %s like %s, found %s", targets->source,
                       source_kind_name(inputs->kind), inputs->source,
                       source_kind_name(targets->kind));
    struct pair_names names;
    TD_TRY(pair_names_find(inputs, targets, &findings->arena, &names, err));
    findings->pair = names.patterns;
    if (names.pairs > 0)
        return TD_OK;
    struct pairing pairing;
    TD_TRY(pairing_make(inputs, targets, NULL, &findings->arena, &pairing, err));
    return td_fail(err, TD_BAD_DATA,
                   "no input has a target of a matching name: %s; rename them, or write a job with "
                   "[data] pair",
                   pairing.problem_count > 0 ? pairing.problems[0] : "");
}

static bool has_class_folders(const struct listing *listing)
{
    int within = 0;
    for (int i = 0; i < listing->file_count; i++)
        within += strchr(listing->files[i].name, '/') != NULL;
    return listing->folder_count > 1 && 2 * within > listing->file_count;
}

/* What a pattern picks from the files' names. */
struct picked {
    int files, words;
    char examples[200]; /* the first two words */
};

static enum td_status pick(const char *option, const char *text, const struct listing *files,
                           struct picked *out, struct td_error *err)
{
    struct pattern *pattern;
    enum td_status st = pattern_create(option, text, &pattern, err);
    if (st != TD_OK)
        return st == TD_BAD_JOB ? TD_BAD_USAGE : st;
    SCOPED(labels_free) struct labels labels = {0};
    st = labels_collect_names(&labels, files, pattern, err);
    *out = (struct picked){.words = labels.count};
    for (int i = 0; st == TD_OK && i < files->file_count; i++)
        out->files += pattern_pick(pattern, files->files[i].name, &(const char *){0}, err) == TD_OK;
    const struct label_name *words = (const struct label_name *)labels.distinct.data;
    if (labels.count > 1)
        snprintf(out->examples, sizeof out->examples, "\"%.80s\" and \"%.80s\"", words[0].text,
                 words[1].text);
    pattern_destroy(pattern);
    return st;
}

static enum td_status pick_asked(const char *option, const char *text, const struct listing *files,
                                 struct picked *out, struct td_error *err)
{
    TD_TRY(pick(option, text, files, out, err));
    return out->files > 0 ? TD_OK
                          : td_fail(err, TD_BAD_DATA, "%s: %s matches no file's name, such as %s",
                                    files->source, option, files->files[0].name);
}

static enum td_status check_groups(struct findings *findings, const struct listing *files,
                                   struct td_error *err)
{
    struct picked groups;
    TD_TRY(pick_asked("--group", findings->asked.group, files, &groups, err));
    if (groups.files < files->file_count)
        findings_warn(findings, "--group matches the names of only %d of %d files", groups.files,
                      files->file_count);
    return TD_OK;
}

static enum td_status classify_by_name(struct findings *findings, const char *pattern,
                                       const struct listing *files, struct td_error *err)
{
    struct picked labels;
    TD_TRY(pick_asked("--label-pattern", pattern, files, &labels, err));
    if (labels.words >= MOST_SPARE_LABELS || (labels.words > 2 && labels.words == labels.files))
        return td_fail(
            err, TD_BAD_DATA,
            "%s: --label-pattern picks too many different words to be classes, such as %s",
            files->source, labels.examples);
    findings->task = TASK_CLASSIFY;
    findings->label_pattern = pattern;
    return findings_need_classes(findings, labels.words, err);
}

/* A few words before or after the files' numbers may be classes. Sets `*out` to their pattern. */
static enum td_status find_words(const struct listing *files, const char **out,
                                 struct picked *picked, struct td_error *err)
{
    static const char *const patterns[] = {"^([^\\d/]+?)[-_. (]*\\d[^/]*$",
                                           "\\d[-_. )]*+([^\\d/]+)\\.\\w+$"};
    *out = NULL;
    for (size_t i = 0; !*out && i < COUNT_OF(patterns); i++) {
        TD_TRY(pick("", patterns[i], files, picked, err));
        if (picked->words > 1 && 4 * picked->words <= picked->files &&
            picked->words < MOST_SPARE_LABELS && 10 * picked->files >= 9 * files->file_count)
            *out = patterns[i];
    }
    return TD_OK;
}

static int is_named_as_labels(const struct dirent *entry)
{
    return !name_is_junk(entry->d_name) && format_of_name(entry->d_name) == FORMAT_UNKNOWN &&
           name_has_word(entry->d_name, "label labels annotation annotations classes");
}

/* What may hold labels in a form that is not read, as labels.json or 1.xml beside 1.jpg; or NULL.
 */
static const char *find_unread_labels(struct findings *findings, const struct listing *files)
{
    struct dirent **found = NULL;
    int count = scandir(findings->data, &found, is_named_as_labels, alphasort);
    const char *path =
        count > 0 ? arena_printf(&findings->arena, "%s/%s", findings->data, found[0]->d_name)
                  : NULL;
    for (int i = 0; i < count; i++)
        free(found[i]);
    free((void *)found);

    static const char *const endings[] = {".xml", ".json", ".txt"};
    const struct listed_file *file = &files->files[files->file_count / 2];
    for (size_t i = 0; !path && i < COUNT_OF(endings); i++) {
        const char *beside = arena_printf(&findings->arena, "%.*s%s", (int)stem_length(file->path),
                                          file->path, endings[i]);
        path = beside && path_exists(beside) ? beside : NULL;
    }
    return path;
}

/* Nothing within the data gives labels for certain. */
static enum td_status guess_plain_folder(struct findings *findings, const struct listing *files,
                                         struct td_error *err)
{
    const char *pattern,
        *above = arena_printf(&findings->arena, "%.*s",
                              (int)(basename(findings->data) - findings->data) - 1, findings->data);
    const char *table = above ? label_table_find(findings, above, files, SPLIT_TRAIN) : NULL;
    struct picked words;
    TD_TRY(find_words(files, &pattern, &words, err));
    enum goal goal = findings->asked.goal;
    if (table && asks_for_labels(&findings->asked))
        return td_fail(err, TD_BAD_DATA,
                       "%s: holds no labels; if they are in %s, give that as --labels",
                       files->source, table);
    if (goal == GOAL_REGRESS || goal == GOAL_MULTILABEL || findings->asked.label)
        return td_fail(err, TD_BAD_DATA,
                       "%s: holds no table that names its files; give one as --labels",
                       files->source);
    if (goal == GOAL_CLASSIFY && pattern)
        return classify_by_name(findings, pattern, files, err);
    if (goal == GOAL_CLASSIFY)
        return td_fail(err, TD_BAD_DATA,
                       "%s: has no subfolder for each class; give --labels or --label-pattern",
                       files->source);
    if (table)
        findings_warn(findings,
                      "%s names the files; if it holds their labels, give it as --labels, and "
                      "otherwise give --task restore",
                      table);
    const char *unread = table ? NULL : find_unread_labels(findings, files);
    if (unread)
        findings_warn(findings,
                      "%s is not used; if it holds labels, give a CSV file of the files' names and "
                      "their labels as --labels, and otherwise give --task restore",
                      unread);
    if (pattern)
        findings_warn(findings,
                      "the files' names have %d words, such as %s; if those are classes, give "
                      "--label-pattern '%s', and otherwise --task restore",
                      words.words, words.examples, pattern);
    return TD_OK;
}

/* A table that nobody has named is used only if it has one reading. */
static enum td_status guess_from_table(struct findings *findings, const char *table,
                                       const struct listing *files, struct td_error *err)
{
    SCOPED(file_column_free) struct file_column names = {0};
    struct study study;
    bool asked = asks_for_labels(&findings->asked);
    enum td_status st = label_table_study(findings, table, files, &names, &study, err);
    bool used = st == TD_OK && (asked || !study.rival);
    if (used)
        st = label_table_adopt(findings, &study, files, err);
    if (used || asked || (st != TD_OK && st != TD_BAD_DATA))
        return st;
    if (st == TD_OK)
        findings_warn(findings,
                      "%s names the files, and has several columns, such as %s and %s; to predict "
                      "one, give it as --label; for a column of 0 and 1 for each class, give "
                      "--task multilabel; and otherwise give --task restore",
                      table, study.rival->name, study.target->name);
    else
        findings_warn(findings, "this table is not used as --labels: %s", err->message);
    return TD_OK;
}

static enum td_status guess_labels(struct findings *findings, const struct listing *files,
                                   struct td_error *err)
{
    const struct asked *asked = &findings->asked;
    if (asked->label_pattern)
        return classify_by_name(findings, asked->label_pattern, files, err);
    if (asked->labels)
        return guess_from_table(findings, asked->labels, files, err);
    const char *table = label_table_find(findings, findings->data, files, SPLIT_TRAIN);
    if (!table && strcmp(files->source, findings->data) != 0)
        table = label_table_find(findings, files->source, files, SPLIT_TRAIN);
    if (!has_class_folders(files) || asked->goal == GOAL_REGRESS ||
        asked->goal == GOAL_MULTILABEL || asked->label)
        return table ? guess_from_table(findings, table, files, err)
                     : guess_plain_folder(findings, files, err);
    if (table)
        findings_warn(findings,
                      "the subfolders are taken as the classes, though %s names the files; if that "
                      "holds their labels, give it as --labels",
                      table);
    findings->task = TASK_CLASSIFY;
    return findings_need_classes(findings, files->folder_count, err);
}

/* Narrows each split to the files that lie as deep as `picture`, and whose names have its extension
 * behind what the glob `ending` matches. */
static enum td_status keep_only(struct findings *findings, struct source_files *files,
                                const char *picture, const char *ending, struct td_error *err)
{
    SCOPED(buffer_free) struct buffer glob = {0};
    for (const char *at = picture; at; at = strchr(at + 1, '/'))
        buffer_printf(&glob, "/*");
    buffer_printf(&glob, "%s%s", ending, picture + stem_length(picture));
    for (struct place *place = findings->places; place < findings->places + SPLIT_COUNT; place++)
        if (place->inputs)
            place->inputs =
                arena_printf(&findings->arena, "%s%s", place->inputs, buffer_text(&glob));
    if (glob.failed || findings->arena.failed)
        return td_no_memory(err);
    listing_close(&files->inputs);
    return listing_open(findings->places[SPLIT_TRAIN].inputs, &files->inputs, err);
}

/* In class folders, each JPEG has a lossless twin, so only the JPEGs are examples. */
static enum td_status leave_out_twins(struct findings *findings, struct source_files *files,
                                      const struct listed_file *jpeg, struct td_error *err)
{
    if (!findings->asked.goal)
        findings_warn(findings,
                      "each JPEG, such as %s, has a picture of the same name that may be its mask; "
                      "only the JPEGs are used, so give --task segment or --task classify",
                      jpeg->name);
    return keep_only(findings, files, jpeg->name, "", err);
}

/* The files that are named as targets, as 1_mask.png is, and the others. */
struct roles {
    int targets, others;
    const char *target, *other; /* the first of each */
};

static struct roles count_roles(const struct listing *files)
{
    struct roles roles = {0};
    for (int i = files->file_count - 1; i >= 0; i--) {
        const char *name = files->files[i].name;
        bool target = name_meaning(basename(name)).role == ROLE_TARGETS;
        ++*(target ? &roles.targets : &roles.others);
        *(target ? &roles.target : &roles.other) = name;
    }
    return roles;
}

/* Whether targets lie among their inputs, and not in a folder of their own. */
static bool share_a_folder(struct roles roles)
{
    return roles.target && roles.other &&
           strncmp(roles.target, roles.other, strcspn(roles.target, "/") + 1) == 0;
}

/* A glob can tell them from the examples only by their last letter. */
static enum td_status leave_out_targets(struct findings *findings, struct source_files *files,
                                        struct roles roles, struct td_error *err)
{
    const char ending[] = {'[', '!', roles.target[stem_length(roles.target) - 1], ']', '\0'};
    const char *target =
        arena_printf(&findings->arena, "%s/%s", files->inputs.source, roles.target);
    TD_TRY(target ? keep_only(findings, files, roles.other, ending, err) : td_no_memory(err));
    struct roles kept = count_roles(&files->inputs);
    if (kept.targets > 0 || kept.others != roles.others)
        return td_fail(err, TD_BAD_DATA,
                       "%s: is named as the mask or target of another file; for --task classify, "
                       "move such files out of the classes' folders",
                       target);
    findings_note(findings, "Not used: %d masks or targets, such as %s.", roles.targets, target);
    return TD_OK;
}

enum td_status guess_folder(struct findings *findings, struct source_files *files,
                            struct td_error *err)
{
    const struct listing *inputs = &files->inputs;
    findings->input.medium = inputs->kind == SOURCE_SOUNDS ? MEDIUM_SOUND : MEDIUM_PICTURE;
    findings->input.encoded = true;
    findings->target = findings->input;
    findings->task = TASK_MAP;
    if (findings->asked.group)
        TD_TRY(check_groups(findings, inputs, err));
    if (findings->places[SPLIT_TRAIN].targets) {
        SCOPED(listing_close) struct listing targets;
        TD_TRY(listing_open(findings->places[SPLIT_TRAIN].targets, &targets, err));
        return guess_pairs(findings, inputs, &targets, err);
    }

    enum goal goal = findings->asked.goal;
    struct pair_names names = {0};
    bool classes = (!goal || goal == GOAL_CLASSIFY) && has_class_folders(inputs);
    struct roles roles = count_roles(inputs);
    bool mixed = classes && share_a_folder(roles), labelled = asks_for_labels(&findings->asked);
    if (!labelled || mixed)
        TD_TRY(pair_names_find(inputs, inputs, &findings->arena, &names, err));
    bool paired = 3 * names.pairs > inputs->file_count;
    const struct listed_file *twin = pair_names_twin(inputs);
    if (twin && classes) {
        TD_TRY(leave_out_twins(findings, files, twin, err));
    } else if (paired && labelled) {
        if (!findings->asked.labels && !findings->asked.label && !findings->asked.label_pattern)
            TD_TRY(leave_out_targets(findings, files, roles, err));
    } else if (paired) {
        if (mixed && 4 * inputs->folder_count <= names.pairs)
            findings_warn(findings,
                          "files such as %s are taken as the targets of the others, though the "
                          "subfolders may be classes; give --task segment, restore or classify",
                          roles.target);
        findings->pair = names.patterns;
        return TD_OK;
    }
    findings->task = TASK_DENOISE;
    return goal == GOAL_RESTORE || goal == GOAL_SEGMENT ? TD_OK
                                                        : guess_labels(findings, inputs, err);
}
