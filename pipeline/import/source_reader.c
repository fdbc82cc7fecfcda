#include "pipeline/import/source_reader.h"

#include <limits.h>

#include "base/checksum.h"
#include "base/text.h"
#include "pipeline/import/record_files.h"
#include "pipeline/target/target.h"

const struct source_ops *const source_kinds[SOURCE_KIND_COUNT] = {
    [SOURCE_RECORDS] = &source_records, [SOURCE_IMAGES] = &source_pictures,
    [SOURCE_SOUNDS] = &source_sounds,   [SOURCE_IDX] = &source_idx,
    [SOURCE_CSV] = &source_table,       [SOURCE_NPY] = &source_npy,
};

const char *source_kind_name(enum source_kind kind)
{
    return source_kinds[kind]->name;
}

static const struct source_ops *ops_for(const struct source_files *files)
{
    if (!source_kind_is_media(files->inputs.kind) || files->targets.file_count == 0)
        return source_kinds[files->inputs.kind];
    return files->targets.kind == SOURCE_CSV ? &source_label_table : &source_pairs;
}

static enum td_status refuse_targets(const struct listing *inputs, enum split split,
                                     struct td_error *err)
{
    return td_fail(err, TD_BAD_JOB, "%s_targets has no use, as %s (%s) gives the targets itself",
                   split_name(split), inputs->source, source_kind_name(inputs->kind));
}

static enum td_status list_targets(struct source_files *files, const char *targets,
                                   enum split split, struct td_error *err)
{
    const struct listing *inputs = &files->inputs;
    TD_TRY(listing_open(targets, &files->targets, err));
    enum source_kind kind = files->targets.kind;
    bool media = source_kind_is_media(inputs->kind);
    if (media && kind == SOURCE_CSV)
        return TD_OK;
    if (media && files->wanted == WANT_LABEL)
        return refuse_targets(inputs, split, err);
    if (media != source_kind_is_media(kind))
        return td_fail(err, TD_BAD_DATA, "%s: expected %s like %s, found %s", targets,
                       source_kind_name(inputs->kind), inputs->source, source_kind_name(kind));
    return TD_OK;
}

enum td_status source_files_complete(struct source_files *files,
                                     const struct pipeline_options *options, enum split split,
                                     struct td_error *err)
{
    struct listing *inputs = &files->inputs;
    const struct source_ops *ops = source_kinds[inputs->kind];
    const struct data_options *data = &options->data;
    const char *targets = data->targets[split];
    bool media = source_kind_is_media(inputs->kind);
    files->wanted = target_is_label(options)   ? WANT_LABEL
                    : options->target_is_input ? WANT_NO_TARGET
                                               : WANT_TENSOR;
    if (!media && split == SPLIT_TRAIN && (data->group || data->label_pattern))
        return td_fail(err, TD_BAD_JOB, "%s needs a file for each example, but %s is %s",
                       data->group ? "group" : "label_pattern", inputs->source, ops->name);
    if (inputs->kind == SOURCE_RECORDS)
        TD_TRY(record_files_choose(inputs, split, err));
    if (files->wanted == WANT_NO_TARGET || (!media && !ops->find_targets))
        return targets ? refuse_targets(inputs, split, err) : TD_OK;
    if (targets)
        return list_targets(files, targets, split, err);

    if (!media) {
        char found[PATH_MAX];
        TD_TRY(ops->find_targets(inputs->files[0].path, found, err));
        return list_targets(files, found, split, err);
    }
    if (files->wanted == WANT_LABEL)
        return TD_OK;
    if (data->pair)
        return list_targets(files, inputs->source, split, err);
    return td_fail(err, TD_BAD_JOB,
                   "%s has no targets: set [data] %s_targets or pair, or [target] classes, or "
                   "[target] source = input",
                   inputs->source, split_name(split));
}

void source_files_close(struct source_files *files)
{
    listing_close(&files->inputs);
    listing_close(&files->targets);
}

static void warn_of_spellings(const struct source_reader *reader)
{
    const struct labels *labels = &reader->labels;
    const struct label_name *variant = labels_first_variant(labels);
    if (!variant || labels->fold || !labels->numbered || !reader->request.warn ||
        !target_is_label(reader->request.options))
        return;
    struct td_error note;
    td_error_set(&note,
                 "%s: \"%.80s\" and \"%.80s\" are two classes, though they differ only in how "
                 "they are written; [target] class_names = folded makes them one",
                 reader->request.files->inputs.source, variant->text, variant->standard);
    reader->request.warn(reader->request.context, note.message);
}

enum td_status source_open(const struct source_request *request, struct source_reader *out,
                           struct td_error *err)
{
    *out = (struct source_reader){
        .request = *request,
        .labels = {.classes = request->options->classes,
                   .known = request->known_classes,
                   .training = request->split == SPLIT_TRAIN,
                   .fold = request->options->fold_class_names,
                   .skips_negatives = request->options->data.on_error == ON_ERROR_SKIP &&
                                      !request->options->fold_class_names},
        .ops = ops_for(request->files),
    };
    out->state = arena_alloc(&out->arena, 1, out->ops->state_bytes);
    TD_TRY(out->state ? out->ops->open(out, err) : td_no_memory(err));
    warn_of_spellings(out);
    return TD_OK;
}

void source_close(struct source_reader *reader)
{
    if (reader->state)
        reader->ops->close(reader->state);
    labels_free(&reader->labels);
    arena_free(&reader->arena);
    *reader = (struct source_reader){0};
}

double lot_of(const void *identity, size_t size)
{
    return (double)(hash_extend(0, identity, size) >> 11) * 0x1p-53;
}

double lot_of_name(const struct listed_file *file)
{
    return lot_of(file->name, stem_length(file->name));
}

bool source_wants(const struct source_reader *reader, double lot)
{
    return lot >= reader->request.lots.from && lot < reader->request.lots.to;
}

enum td_status source_next(struct source_reader *reader, struct source_item *item,
                           struct td_error *err)
{
    const struct source_request *request = &reader->request;
    do {
        if (!progress_update(request->progress, request->activity, reader->done, reader->total))
            return TD_CANCELLED;
        *item = (struct source_item){.index = -1, .unit = reader->ops->unit, .pages = 1, .lot = 1};
        TD_TRY(reader->ops->next(reader, item, err));
    } while (!source_wants(reader, item->lot));
    return TD_OK;
}

void remark_add(struct remark *remark, const char *path)
{
    if (remark->count++ == 0)
        remark->first = path;
}

void source_warn(const struct source_request *request, struct remark remark, const char *text)
{
    if (remark.count == 0 || !request->warn)
        return;
    char message[PATH_MAX], more[40] = "";
    if (remark.count > 1)
        snprintf(more, sizeof more, " (and %d more file%s)", remark.count - 1,
                 plural(remark.count - 1));
    snprintf(message, sizeof message, "%s: %s%s", remark.first, text, more);
    request->warn(request->context, message);
}
