#include "trainctl/init/look.h"

#include "config/path.h"

static enum td_status look_at_split(struct findings *findings, enum split split,
                                    struct td_error *err)
{
    static enum td_status (*const lookers[])(struct findings *, enum split, const struct listing *,
                                             struct td_error *) = {
        [SOURCE_RECORDS] = look_at_records, [SOURCE_IMAGES] = look_at_folder,
        [SOURCE_SOUNDS] = look_at_folder,   [SOURCE_IDX] = look_at_idx,
        [SOURCE_CSV] = look_at_table,
    };
    const struct place *place = &findings->places[split];
    struct listing listing;
    TD_TRY(listing_open(place->inputs, &listing, err));
    if (split == SPLIT_TRAIN)
        findings->kind = listing.kind;

    enum td_status st;
    if (listing.kind != findings->kind)
        st = td_fail(err, TD_BAD_DATA, "%s: expected %s, found %s", place->inputs,
                     source_kind_name(findings->kind), source_kind_name(listing.kind));
    else if (place->targets && (listing.kind == SOURCE_RECORDS || listing.kind == SOURCE_CSV))
        st = td_fail(err, TD_BAD_USAGE, "--targets has no use, as %s (%s) gives the targets itself",
                     place->inputs, source_kind_name(listing.kind));
    else
        st = lookers[listing.kind](findings, split, &listing, err);
    listing_close(&listing);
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
        if (st != TD_BAD_DATA) {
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

enum td_status look_at(const char *data, const char *targets, struct findings *findings,
                       struct td_error *err)
{
    TD_TRY(make_absolute(&data, &findings->arena, err));
    if (targets)
        TD_TRY(make_absolute(&targets, &findings->arena, err));
    TD_TRY(find_places(data, targets, findings, err));
    TD_TRY(look_at_split(findings, SPLIT_TRAIN, err));
    TD_TRY(require_examples(findings, err));
    TD_TRY(look_at_other_splits(findings, err));
    return findings->arena.failed ? td_no_memory(err) : buffer_status(&findings->notes, err);
}
