/* An IDX file, with its labels or targets if it has any. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "pipeline/import/idx.h"
#include "trainctl/init/look.h"
#include "trainctl/init/words.h"

struct idx_file {
    struct idx_reader *reader; /* NULL for no targets */
    int64_t count;
    struct samples item;
};

static enum td_status open_file(const char *path, struct idx_file *file, struct td_error *err)
{
    struct idx_header header;
    TD_TRY(idx_open(path, &file->reader, &header, err));
    file->count = header.count;
    file->item = (struct samples){header.type, header.shape, NULL};
    file->item.data = malloc(samples_size_bytes(&file->item));
    return file->item.data ? TD_OK : td_no_memory(err);
}

static enum medium medium_of(const struct samples *item)
{
    return item->shape.rank > 1 ? MEDIUM_PICTURE : MEDIUM_NUMBERS;
}

static enum task task_of(const struct idx_file *targets)
{
    if (!targets->reader)
        return TASK_DENOISE;
    bool whole = sample_type_info(targets->item.type).maximum > 0;
    return whole && shape_size(targets->item.shape) == 1 ? TASK_CLASSIFY : TASK_MAP;
}

static enum td_status look_at_item(struct findings *findings, enum split split,
                                   const struct samples *input, const struct samples *target,
                                   struct td_error *err)
{
    double label = findings->task == TASK_CLASSIFY ? sample_get(target, 0) : 0;
    if (label < 0 || label >= MAX_CLASSES)
        return td_fail(err, TD_BAD_DATA, "%s: label %g is out of range",
                       findings->places[split].inputs, label);
    struct sighting sighting = {
        .split = split,
        .label = (int)label,
        .identity = {input->data, samples_size_bytes(input)},
        .input = {input->type, input->shape, 0},
        .target = {target->type, target->shape, 0},
    };
    TD_TRY(findings_count(findings, &sighting, err));
    if (findings_want_values(findings, &sighting))
        findings_add_values(findings, &sighting, input, target);
    return TD_OK;
}

static enum td_status look_at_files(struct findings *findings, enum split split, const char *path,
                                    struct idx_file *inputs, struct idx_file *targets,
                                    struct td_error *err)
{
    char found[PATH_MAX];
    const char *labels = findings->places[split].targets;
    TD_TRY(open_file(path, inputs, err));
    if (name_has_word(basename(path), "labels") && shape_size(inputs->item.shape) == 1)
        return td_fail(err, TD_BAD_DATA, "%s: holds labels; name the file of images", path);
    if (!labels && idx_find_labels(path, found, err) == TD_OK)
        labels = found;
    if (labels)
        TD_TRY(open_file(labels, targets, err));
    if (labels && targets->count != inputs->count)
        return td_fail(err, TD_BAD_DATA, "%s: has %" PRId64 " items, but %s has %" PRId64, path,
                       inputs->count, labels, targets->count);
    if (split == SPLIT_TRAIN) {
        findings->task = task_of(targets);
        findings->input.medium = medium_of(&inputs->item);
        findings->target.medium = medium_of(&targets->item);
    } else if (findings->task != task_of(targets)) {
        return td_fail(err, TD_BAD_DATA, "%s: its labels are not like those for training", path);
    }

    for (int64_t i = 0; i < inputs->count; i++) {
        TD_TRY(findings_show_progress(findings, (uint64_t)i, (uint64_t)inputs->count));
        TD_TRY(idx_next(inputs->reader, inputs->item.data, err));
        if (labels)
            TD_TRY(idx_next(targets->reader, targets->item.data, err));
        TD_TRY(findings_tolerate(
            findings, look_at_item(findings, split, &inputs->item, &targets->item, err), err));
    }
    return TD_OK;
}

enum td_status look_at_idx(struct findings *findings, enum split split,
                           const struct listing *listing, struct td_error *err)
{
    struct idx_file inputs = {0}, targets = {0};
    enum td_status st =
        look_at_files(findings, split, listing->files[0].path, &inputs, &targets, err);
    idx_close(inputs.reader);
    idx_close(targets.reader);
    free(inputs.item.data);
    free(targets.item.data);
    return st;
}
