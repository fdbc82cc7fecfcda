/* Pictures or sounds: by class, in pairs, or on their own. */
#include <string.h>

#include "trainctl/init/look.h"
#include "trainctl/init/pair_names.h"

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
    return td_fail(err, TD_BAD_DATA, "no input has a target of a matching name: %s",
                   pairing.problem_count > 0 ? pairing.problems[0] : "");
}

static bool has_class_folders(const struct listing *listing)
{
    int within = 0;
    for (int i = 0; i < listing->file_count; i++)
        within += strchr(listing->files[i].name, '/') != NULL;
    return listing->folder_count > 1 && 2 * within > listing->file_count;
}

enum td_status guess_folder(struct findings *findings, const struct source_files *files,
                            struct td_error *err)
{
    const struct listing *inputs = &files->inputs;
    findings->input.medium = inputs->kind == SOURCE_SOUNDS ? MEDIUM_SOUND : MEDIUM_PICTURE;
    findings->input.encoded = true;
    findings->target = findings->input;
    findings->task = TASK_MAP;
    if (findings->places[SPLIT_TRAIN].targets) {
        struct listing targets;
        TD_TRY(listing_open(findings->places[SPLIT_TRAIN].targets, &targets, err));
        enum td_status st = guess_pairs(findings, inputs, &targets, err);
        listing_close(&targets);
        return st;
    }

    struct pair_names names;
    TD_TRY(pair_names_find(inputs, inputs, &findings->arena, &names, err));
    if (3 * names.pairs > inputs->file_count) {
        findings->pair = names.patterns;
        return TD_OK;
    }
    findings->task = has_class_folders(inputs) ? TASK_CLASSIFY : TASK_DENOISE;
    return findings->task == TASK_CLASSIFY
               ? findings_need_classes(findings, inputs->folder_count, err)
               : TD_OK;
}
