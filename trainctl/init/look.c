#include "trainctl/init/look.h"

#include <stdlib.h>
#include <string.h>

#include "base/system.h"
#include "config/path.h"
#include "pipeline/import/file_names.h"
#include "pipeline/import/label_sets.h"
#include "pipeline/import/record_files.h"
#include "trainctl/init/words.h"

/* What the job will say about its data, as far as that is known. */
static struct pipeline_options draft_job(const struct findings *findings, enum split split)
{
    const struct side *input = &findings->input, *target = &findings->target;
    struct pipeline_options job = {
        .data = {.pair = findings->pair,
                 .label_pattern = findings->label_pattern,
                 .group = findings->asked.group,
                 .pages_are_channels = true,
                 .split_by = findings->split_by,
                 .tables = findings->tables},
        .categories = findings->categories.data,
        .fold_class_names = findings->task == TASK_CLASSIFY,
        .input = {input->feature, input->guess.shape, .raw_type = input->guess.type},
        .target = {target->feature, target->guess.shape, .raw_type = target->guess.type},
        .fit = input->guess.shape.rank > 1 ? FIT_RESIZE : FIT_EXACT,
        .target_is_input = findings->task == TASK_DENOISE,
    };
    for (enum split each = 0; each < SPLIT_COUNT; each++)
        job.data.targets[each] = findings->places[each].targets;
    /* Other splits may have numbers of classes that the training data lacks. */
    bool settled = split == SPLIT_TRAIN || findings->class_names || findings->one_hot;
    int classes = settled ? findings_classes(findings) : 0;
    if (findings->task == TASK_CLASSIFY)
        job.classes = classes > 0 ? classes : MAX_CLASSES;
    if (findings->task == TASK_LABEL) {
        job.target_kind = TARGET_LABELS;
        job.classes = findings->output_classes;
        job.target.shape = shape_of_vector(job.classes);
    }
    return job;
}

/* A copy that was cut short is the usual damage, and only decoding is sure to show it. */
static bool may_be_cut(struct byte_span file)
{
    enum file_format format = format_of_content(file.data, file.size);
    return (format == FORMAT_JPEG && memcmp(file.data + file.size - 2, "\xff\xd9", 2) != 0) ||
           (format == FORMAT_PNG && memcmp(file.data + file.size - 8, "IEND", 4) != 0);
}

static enum td_status look_at_part(const struct source_item *item, const struct part *part,
                                   bool decode, struct appearance *seen, struct samples *values,
                                   struct td_error *err)
{
    struct content content;
    if (!part->form)
        return TD_OK;
    TD_TRY(content_open(item, part, &content, err));
    enum td_status st = content_probe(&content, seen, err);
    if (st == TD_OK && (decode || may_be_cut(content.file.span)))
        st = content_decode(&content, values, &seen->sample_rate, err);
    return content_close(&content, st, err);
}

static enum td_status look_at_mask(struct findings *findings, enum split split,
                                   const struct source_item *item, struct td_error *err)
{
    struct content content;
    TD_TRY(content_open(item, &item->target, &content, err));
    return content_close(&content, masks_add(findings, split, &content, err), err);
}

static struct nodata note_declarations(struct side *side, const struct part *part)
{
    side->channel_pages |= part->channels.count > 1;
    if (part->nodata.declared)
        side->nodata = part->nodata;
    return part->nodata;
}

/* The first page of a file stands for all of them, but a class may be in any mask. */
static enum td_status look_at_item(struct findings *findings, enum split split,
                                   const struct source_item *item, struct td_error *err)
{
    if (masks_wanted(findings))
        TD_TRY(look_at_mask(findings, split, item, err));
    if (item->pages > 1 && item->index > 1)
        return TD_OK;
    struct sighting sighting = {split, item->label, item->pages, .lot = item->lot};
    sighting.input_nodata = note_declarations(&findings->input, &item->input);
    sighting.target_nodata = note_declarations(&findings->target, &item->target);
    if (source_kind_is_media(findings->kind))
        sighting.lot_by_name = lot_of_name(item->input.file);
    TD_TRY(findings_need_classes(findings, item->label + 1, err));
    bool wanted = findings_want_values(findings, &sighting);
    struct samples input = {0}, target = {0};
    double start = monotonic_seconds();
    enum td_status st = look_at_part(item, &item->input, wanted, &sighting.input, &input, err);
    if (st == TD_OK)
        st = look_at_part(item, &item->target, wanted, &sighting.target, &target, err);
    findings->decode_seconds += wanted ? monotonic_seconds() - start : 0;
    if (st == TD_OK)
        findings_count(findings, &sighting);
    if (st == TD_OK && wanted)
        findings_add_values(findings, &sighting, &input, &target);
    free(input.data);
    free(target.data);
    return st;
}

/* Names that were counted apart may have turned out to be spellings of one. */
static void adopt_classes(struct findings *findings, const struct labels *labels)
{
    findings->class_names = class_names_copy(labels->names, &findings->arena).names;
    const struct label_name *variant = labels_first_variant(labels);
    if (!variant || !labels->fold)
        return;
    if (labels->groups < findings_classes(findings))
        findings->tallies.size = (size_t)labels->groups * sizeof(struct tally);
    findings_note(findings, "The class \"%s\" is taken for \"%s\"%s.", variant->text,
                  variant->standard,
                  labels->count - labels->groups > 1 ? ", and likewise for others" : "");
}

static enum td_status look_at_items(struct findings *findings, struct source_reader *reader,
                                    struct td_error *err)
{
    if (!findings->class_names && reader->labels.names.count > 0)
        adopt_classes(findings, &reader->labels);
    struct source_item item;
    enum td_status st;
    while ((st = source_next(reader, &item, err)) == TD_OK) {
        st = item.bad ? TD_BAD_DATA : look_at_item(findings, reader->request.split, &item, err);
        if (st != TD_OK && st != TD_BAD_DATA)
            return st;
        if (st != TD_OK && findings->bad_items++ == 0)
            findings->first_problem = *err;
    }
    return st == TD_END ? TD_OK : st;
}

/* The option that has no use with this kind of source, or NULL. */
static const char *useless_option(const struct asked *asked, enum source_kind kind)
{
    if (source_kind_is_media(kind))
        return NULL;
    if (asked->labels || asked->label_pattern || asked->group)
        return asked->labels ? "--labels" : asked->group ? "--group" : "--label-pattern";
    if (source_kinds[kind]->find_targets)
        return asked->label ? "--label" : NULL;
    return asked->targets ? "--targets" : NULL;
}

/* Restoration passes over the labels of pictures. */
static enum td_status meet_goal(struct findings *findings, struct td_error *err)
{
    enum goal goal = findings->asked.goal;
    bool to_numbers = findings->task == TASK_MAP && findings->target.medium == MEDIUM_NUMBERS;
    const char *source = findings->places[SPLIT_TRAIN].inputs;
    if (goal == GOAL_CLASSIFY && findings->task != TASK_CLASSIFY)
        return td_fail(err, TD_BAD_DATA, "%s: has no classes for --task classify", source);
    if (goal == GOAL_REGRESS && !to_numbers)
        return td_fail(err, TD_BAD_DATA, "%s: has no numbers to predict for --task regress",
                       source);
    if (goal == GOAL_SEGMENT &&
        (findings->task != TASK_MAP || findings->target.medium != MEDIUM_PICTURE))
        return td_fail(err, TD_BAD_DATA,
                       "%s: has no masks for --task segment; name their folder with --targets",
                       source);
    if (goal == GOAL_MULTILABEL && to_numbers && findings->target.guess.shape.channels > 1) {
        findings->task = TASK_LABEL;
        findings->output_classes = findings->target.guess.shape.channels;
    }
    if (goal == GOAL_MULTILABEL && findings->task != TASK_LABEL)
        return td_fail(err, TD_BAD_DATA, "%s: has no table of labels for --task multilabel",
                       source);
    if ((findings->asked.scale || findings->asked.noisy) && findings->task == TASK_MAP &&
        !to_numbers)
        return td_fail(err, TD_BAD_DATA,
                       "%s: has targets, but --%s learns without; leave it out, or name a folder "
                       "that has no pairs",
                       source, findings->asked.noisy ? "noisy" : "scale");
    if (goal == GOAL_RESTORE && findings->input.medium == MEDIUM_NUMBERS)
        return td_fail(err, TD_BAD_DATA, "%s: has no pictures or sounds for --task restore",
                       source);
    if (goal == GOAL_RESTORE && (findings->task == TASK_CLASSIFY || to_numbers)) {
        findings->task = TASK_DENOISE;
        findings->target = (struct side){0};
        buffer_clear(&findings->tallies);
    }
    return TD_OK;
}

static enum td_status guess(struct findings *findings, struct source_files *files,
                            struct td_error *err)
{
    enum source_kind kind = findings->kind = files->inputs.kind;
    const char *useless = useless_option(&findings->asked, kind);
    if (useless)
        return td_fail(err, TD_BAD_USAGE, "%s has no use, as %s (%s) %s", useless,
                       files->inputs.source, source_kind_name(kind),
                       findings->asked.group ? "has no file for each example"
                                             : "gives the targets itself");
    /* The other kinds are divided by their contents in any case. */
    if (source_kind_is_media(kind) || kind == SOURCE_RECORDS)
        findings->split_by = SPLIT_BY_CONTENT;
    if (source_kind_is_media(kind))
        TD_TRY(guess_folder(findings, files, err));
    else if (source_kinds[kind]->find_targets)
        TD_TRY(guess_arrays(findings, files, err));
    else
        TD_TRY((kind == SOURCE_CSV ? guess_table : guess_records)(findings, files, err));
    return meet_goal(findings, err);
}

static enum td_status look_at_files(struct findings *findings, enum split split,
                                    struct source_files *files, struct td_error *err)
{
    const struct place *place = &findings->places[split];
    TD_TRY(listing_open(place->inputs, &files->inputs, err));
    if (split == SPLIT_TRAIN)
        TD_TRY(guess(findings, files, err));
    if (files->inputs.kind != findings->kind)
        return td_fail(err, TD_BAD_DATA, "%s: expected %s, found %s", place->inputs,
                       source_kind_name(findings->kind), source_kind_name(files->inputs.kind));
    if (source_kind_is_media(findings->kind) && !place->targets &&
        findings->places[SPLIT_TRAIN].targets)
        return td_fail(err, TD_BAD_DATA, "%s: has no targets", place->inputs);

    struct pipeline_options job = draft_job(findings, split);
    struct class_names known = {findings->class_names, findings->class_names ? job.classes : 0};
    struct source_request request = {
        .options = &job,
        .files = files,
        .split = split,
        .lots = ALL_LOTS,
        .known_classes = split == SPLIT_TRAIN ? NULL : &known,
        .progress = findings->progress,
        .activity = LOOKING,
    };
    TD_TRY(source_files_complete(files, &job, split, err));
    if (record_files_miss_shards(&files->inputs, err))
        findings_warn(findings, "%s", err->message);
    struct source_reader reader;
    enum td_status st = source_open(&request, &reader, err);
    if (st == TD_OK)
        st = look_at_items(findings, &reader, err);
    source_close(&reader);
    return st;
}

static enum td_status look_at_split(struct findings *findings, enum split split,
                                    struct td_error *err)
{
    struct source_files files = {0};
    enum td_status st = look_at_files(findings, split, &files, err);
    source_files_close(&files);
    return st;
}

/* The job does without a split that does not suit its training data, such as unlabelled tests. */
static enum td_status look_at_other_splits(struct findings *findings, struct td_error *err)
{
    struct place *places = findings->places;
    for (enum split split = SPLIT_VALIDATION; split < SPLIT_COUNT; split++) {
        if (!places[split].inputs)
            continue;
        int64_t before = findings->input.count;
        enum td_status st = look_at_split(findings, split, err);
        if (st == TD_OK && findings->input.count == before)
            st = td_fail(err, TD_BAD_DATA, "%s: holds no example like those for training",
                         places[split].inputs);
        if (st != TD_BAD_DATA && st != TD_BAD_JOB) {
            TD_TRY(st);
            continue;
        }
        findings_note(findings, "Not used for testing: %s.", err->message);
        places[split] = (struct place){0};
    }
    return TD_OK;
}

static enum td_status require_examples(const struct findings *findings, struct td_error *err)
{
    const char *source = findings->places[SPLIT_TRAIN].inputs;
    if (findings->all.count == 0 && findings->bad_items > 0)
        return td_fail(err, TD_BAD_DATA, "%s: nothing in it can be used: %s", source,
                       findings->first_problem.message);
    if (findings->all.count == 0)
        return td_fail(err, TD_BAD_DATA, "%s: holds no examples", source);
    bool one_class = false;
    for (int i = 0; findings->task == TASK_CLASSIFY && i < findings_classes(findings); i++)
        one_class |= findings_class(findings, i)->count == findings->all.count;
    if (one_class && findings->bad_items > 0)
        return td_fail(err, TD_BAD_DATA, "%s: only one of its classes can be used: %s", source,
                       findings->first_problem.message);
    if (one_class)
        return td_fail(err, TD_BAD_DATA,
                       "%s: all its examples are of one class; a classifier needs two or more",
                       source);
    return TD_OK;
}

void warn_of_signs(struct findings *findings)
{
    findings_warn(findings, "the targets are -1 and 1, and are taken as amounts; if they are "
                            "classes, save them as 0 and 1, and otherwise give --task regress");
}

/* Where labels are typed, a few classes of one example among larger ones are likely slips. */
static void warn_of_slips(struct findings *findings)
{
    bool typed = findings->kind == SOURCE_CSV || findings->places[SPLIT_TRAIN].targets ||
                 findings->label_pattern;
    int classes = findings_classes(findings), singles = 0, last = 0;
    for (int i = 0; typed && findings->class_names && i < classes; i++)
        if (findings_class(findings, i)->count == 1) {
            singles++;
            last = i;
        }
    if (singles > 0 && 3 * singles <= classes)
        findings_warn(findings, "the class \"%s\" has only one example, and may be misspelled",
                      findings->class_names[last]);
}

/* Where a class is named like "rust; dent", and another "rust". */
static void warn_of_lists(struct findings *findings)
{
    const char *const *names = findings->class_names;
    bool listed = findings->kind == SOURCE_CSV || findings->places[SPLIT_TRAIN].targets;
    int classes = names && listed && !findings->asked.goal ? findings_classes(findings) : 0;
    for (int i = 0; i < classes; i++) {
        size_t length = strcspn(names[i], LABEL_SET_MARKS);
        for (int k = 0; names[i][length] && k < classes; k++)
            if (strlen(names[k]) == length && strncmp(names[k], names[i], length) == 0) {
                findings_warn(findings,
                              "\"%s\" is taken for one class; if it lists several, give --task "
                              "multilabel, and otherwise --task classify",
                              names[i]);
                return;
            }
    }
}

static enum td_status make_absolute(const char **path, struct arena *arena, struct td_error *err)
{
    char absolute[PATH_MAX];
    if (!**path)
        return td_fail(err, TD_BAD_USAGE, "the name of the data is empty");
    if (path_resolve(".", *path, false, absolute, err) != TD_OK)
        return TD_BAD_USAGE;
    *path = arena_strdup(arena, absolute);
    return *path ? TD_OK : td_no_memory(err);
}

enum td_status look_at(const char *data, struct findings *findings, struct td_error *err)
{
    const char **paths[] = {&findings->data, &findings->asked.targets, &findings->asked.labels};
    findings->data = data;
    for (size_t i = 0; i < COUNT_OF(paths); i++)
        if (*paths[i])
            TD_TRY(make_absolute(paths[i], &findings->arena, err));
    TD_TRY(find_places(findings, err));
    TD_TRY(look_at_split(findings, SPLIT_TRAIN, err));
    TD_TRY(require_examples(findings, err));
    const char *targets = findings->places[SPLIT_TRAIN].targets;
    if (findings->bad_items > 0 && (findings->kind == SOURCE_CSV || findings->asked.labels ||
                                    (targets && name_is_table(basename(targets)))))
        findings_warn(findings, "the job leaves out what it cannot use, such as %s",
                      findings->first_problem.message);
    TD_TRY(review_split_by(findings, err));
    warn_of_slips(findings);
    warn_of_lists(findings);
    TD_TRY(look_at_other_splits(findings, err));
    TD_TRY(findings_settle_rate(findings, err));
    TD_TRY(masks_conclude(findings, err));
    return findings->arena.failed || findings->warnings.failed
               ? td_no_memory(err)
               : buffer_status(&findings->notes, err);
}
