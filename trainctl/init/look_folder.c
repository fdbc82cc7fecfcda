/* Pictures or sounds: by class, in pairs, or on their own. */
#include <stdlib.h>
#include <string.h>

#include "base/files.h"
#include "pipeline/codec/image.h"
#include "pipeline/codec/sound.h"
#include "pipeline/import/pairs.h"
#include "trainctl/init/look.h"
#include "trainctl/init/pair_names.h"

#define MAX_FILE_BYTES ((size_t)8 << 30)

struct media {
    const struct listed_file *file; /* NULL for no target */
    struct buffer bytes;
    struct samples samples;
};

static enum td_status probe(struct media *media, bool sound, struct appearance *out, int *pages,
                            struct td_error *err)
{
    TD_TRY(read_file(media->file->path, MAX_FILE_BYTES, &media->bytes, err));
    struct sound_info heard = {0};
    struct image_info seen = {0};
    enum td_status st = sound ? sound_probe(media->bytes.data, media->bytes.size, &heard, err)
                              : image_probe(media->bytes.data, media->bytes.size, 0, &seen, err);
    if (st != TD_OK)
        return td_wrap(err, st, "%s", media->file->path);
    *out = sound ? (struct appearance){SAMPLE_FLOAT32, heard.shape, heard.sample_rate}
                 : (struct appearance){seen.type, seen.shape, 0};
    *pages = seen.pages;
    return shape_size(out->shape) > 0 ? TD_OK
                                      : td_fail(err, TD_BAD_DATA, "%s: empty", media->file->path);
}

static enum td_status decode(struct media *media, bool sound, struct td_error *err)
{
    if (!media->file)
        return TD_OK;
    int rate;
    const struct buffer *bytes = &media->bytes;
    enum td_status st = sound ? sound_decode(bytes->data, bytes->size, &media->samples, &rate, err)
                              : image_decode(bytes->data, bytes->size, 0, &media->samples, err);
    return st == TD_OK ? st : td_wrap(err, st, "%s", media->file->path);
}

/* A copy that was cut short is the usual damage, and only decoding is sure to show it. */
static bool may_be_cut(const struct media *media)
{
    enum file_format format = format_of_content(media->bytes.data, media->bytes.size);
    const char *end = media->bytes.data + media->bytes.size;
    return (format == FORMAT_JPEG && memcmp(end - 2, "\xff\xd9", 2) != 0) ||
           (format == FORMAT_PNG && memcmp(end - 8, "IEND", 4) != 0);
}

static enum td_status look_at_media(struct findings *findings, struct sighting *sighting,
                                    struct media *input, struct media *target, struct td_error *err)
{
    bool sound = findings->kind == SOURCE_SOUNDS;
    if (target->file)
        TD_TRY(probe(target, sound, &sighting->target, &sighting->pages, err));
    TD_TRY(probe(input, sound, &sighting->input, &sighting->pages, err));
    bool wanted = findings_want_values(findings, sighting);
    if (wanted || may_be_cut(input) || (target->file && may_be_cut(target))) {
        TD_TRY(decode(input, sound, err));
        TD_TRY(decode(target, sound, err));
    }
    TD_TRY(findings_count(findings, sighting, err));
    if (wanted)
        findings_add_values(findings, sighting, &input->samples, &target->samples);
    return TD_OK;
}

static enum td_status look_at_example(struct findings *findings, enum split split, struct pair pair,
                                      int label, struct td_error *err)
{
    struct sighting sighting = {
        .split = split,
        .label = label,
        .identity = {(const uint8_t *)pair.input->name, stem_length(pair.input->name)},
    };
    struct media input = {.file = pair.input}, target = {.file = pair.target};
    enum td_status st = look_at_media(findings, &sighting, &input, &target, err);
    buffer_free(&input.bytes);
    buffer_free(&target.bytes);
    free(input.samples.data);
    free(target.samples.data);
    return findings_tolerate(findings, st, err);
}

static enum td_status look_at_pairing(struct findings *findings, enum split split,
                                      const struct pairing *pairing, struct td_error *err)
{
    if (pairing->count == 0)
        return td_fail(err, TD_BAD_DATA, "no input has a target of a matching name: %s",
                       pairing->problem_count > 0 ? pairing->problems[0] : "");
    for (int i = 0; i < pairing->problem_count; i++)
        findings_tolerate(findings, td_fail(err, TD_BAD_DATA, "%s", pairing->problems[i]), err);
    for (int i = 0; i < pairing->count; i++) {
        TD_TRY(findings_show_progress(findings, (uint64_t)i, (uint64_t)pairing->count));
        TD_TRY(look_at_example(findings, split, pairing->pairs[i], 0, err));
    }
    return TD_OK;
}

static enum td_status look_at_pairs(struct findings *findings, enum split split,
                                    const struct listing *inputs, struct td_error *err)
{
    const char *place = findings->places[split].targets;
    if (!place && findings->places[SPLIT_TRAIN].targets)
        return td_fail(err, TD_BAD_DATA, "%s: has no targets", inputs->source);
    struct listing targets;
    struct pairing pairing = {0};
    struct pair_names names = {findings->pair, 0};
    TD_TRY(listing_open(place ? place : inputs->source, &targets, err));
    enum td_status st = TD_OK;
    if (targets.kind != inputs->kind)
        st =
            td_fail(err, TD_BAD_DATA, "%s: expected %s like %s, found %s", place,
                    source_kind_name(inputs->kind), inputs->source, source_kind_name(targets.kind));
    else if (split == SPLIT_TRAIN && place)
        st = pair_names_find(inputs, &targets, &findings->arena, &names, err);
    findings->pair = names.patterns;
    if (st == TD_OK)
        st = pairing_make(inputs, &targets, findings->pair, &pairing, err);
    if (st == TD_OK)
        st = look_at_pairing(findings, split, &pairing, err);
    pairing_free(&pairing);
    listing_close(&targets);
    return st;
}

/* labels[i] is the class of the listing's folder i. */
static enum td_status number_folders(const struct findings *findings, const struct listing *listing,
                                     int *labels, struct td_error *err)
{
    if (listing->folder_count == 0)
        return td_fail(err, TD_BAD_DATA, "%s: has no subfolder for each class", listing->source);
    int classes = findings_classes(findings);
    for (int i = 0, label = 0; i < listing->folder_count; i++) { /* both are in byte order */
        while (label < classes && strcmp(findings->class_names[label], listing->folders[i]) != 0)
            label++;
        if (label == classes)
            return td_fail(err, TD_BAD_DATA, "%s: the training data has no class \"%s\"",
                           listing->source, listing->folders[i]);
        labels[i] = label;
    }
    return TD_OK;
}

static enum td_status look_at_files(struct findings *findings, enum split split,
                                    const struct listing *listing, struct td_error *err)
{
    int *labels = NULL;
    if (findings->task == TASK_CLASSIFY) {
        labels = arena_alloc(&findings->arena, (size_t)listing->folder_count + 1, sizeof *labels);
        TD_TRY(labels ? number_folders(findings, listing, labels, err) : td_no_memory(err));
    }
    for (int i = 0; i < listing->file_count; i++) {
        const struct listed_file *file = &listing->files[i];
        int folder = listing_folder_of(listing, file);
        TD_TRY(findings_show_progress(findings, (uint64_t)i, (uint64_t)listing->file_count));
        if (!labels || folder >= 0)
            TD_TRY(look_at_example(findings, split, (struct pair){file, NULL},
                                   labels ? labels[folder] : 0, err));
    }
    return TD_OK;
}

static bool has_class_folders(const struct listing *listing)
{
    int within = 0;
    for (int i = 0; i < listing->file_count; i++)
        within += listing_folder_of(listing, &listing->files[i]) >= 0;
    return listing->folder_count > 1 && 2 * within > listing->file_count;
}

static enum td_status name_classes(struct findings *findings, const struct listing *listing,
                                   struct td_error *err)
{
    const char **names = findings->class_names =
        (const char **)arena_alloc(&findings->arena, (size_t)listing->folder_count, sizeof *names);
    for (int i = 0; names && i < listing->folder_count; i++)
        names[i] = arena_strdup(&findings->arena, listing->folders[i]);
    return findings->arena.failed ? td_no_memory(err)
                                  : findings_need_classes(findings, listing->folder_count, err);
}

static enum td_status find_task(struct findings *findings, const struct listing *listing,
                                struct td_error *err)
{
    findings->input.medium = listing->kind == SOURCE_SOUNDS ? MEDIUM_SOUND : MEDIUM_PICTURE;
    findings->input.encoded = true;
    findings->target = findings->input;
    findings->task = TASK_MAP;
    TD_TRY(findings_need_classes(findings, 1, err));
    if (findings->places[SPLIT_TRAIN].targets)
        return TD_OK;

    struct pair_names names;
    TD_TRY(pair_names_find(listing, listing, &findings->arena, &names, err));
    if (3 * names.pairs > listing->file_count) {
        findings->pair = names.patterns;
        return TD_OK;
    }
    findings->task = has_class_folders(listing) ? TASK_CLASSIFY : TASK_DENOISE;
    return findings->task == TASK_CLASSIFY ? name_classes(findings, listing, err) : TD_OK;
}

enum td_status look_at_folder(struct findings *findings, enum split split,
                              const struct listing *listing, struct td_error *err)
{
    if (split == SPLIT_TRAIN)
        TD_TRY(find_task(findings, listing, err));
    return findings->task == TASK_MAP ? look_at_pairs(findings, split, listing, err)
                                      : look_at_files(findings, split, listing, err);
}
