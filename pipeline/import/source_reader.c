#include "pipeline/import/source_reader.h"

#include <limits.h>

#include "base/checksum.h"
#include "base/text.h"
#include "pipeline/import/record_files.h"
#include "pipeline/target/target.h"

const struct source_ops *const source_kinds[SOURCE_KIND_COUNT] = {
    [SOURCE_RECORDS] = &source_records, [SOURCE_IMAGES] = &source_pictures,
    [SOURCE_SOUNDS] = &source_sounds,   [SOURCE_IDX] = &source_idx,
    [SOURCE_CSV] = &source_table,
};

const char *source_kind_name(enum source_kind kind)
{
    return source_kinds[kind]->name;
}

static bool is_paired(const struct source_files *files)
{
    return source_kind_is_media(files->inputs.kind) && files->wanted == WANT_TENSOR;
}

enum td_status source_files_complete(struct source_files *files,
                                     const struct pipeline_options *options, enum split split,
                                     struct td_error *err)
{
    struct listing *inputs = &files->inputs;
    const struct source_ops *ops = source_kinds[inputs->kind];
    const char *targets = options->data.targets[split], *key = split_name(split);
    files->wanted = target_is_label(options)   ? WANT_LABEL
                    : options->target_is_input ? WANT_NO_TARGET
                                               : WANT_TENSOR;
    if (inputs->kind == SOURCE_RECORDS)
        TD_TRY(record_files_choose(inputs, split, err));
    bool paired = is_paired(files);
    if (!paired && (!ops->find_targets || files->wanted == WANT_NO_TARGET))
        return targets ? td_fail(err, TD_BAD_JOB,
                                 "%s_targets has no use, as %s (%s) gives the targets itself", key,
                                 inputs->source, ops->name)
                       : TD_OK;

    char found[PATH_MAX];
    if (!targets && !paired) {
        TD_TRY(ops->find_targets(inputs->files[0].path, found, err));
        targets = found;
    }
    if (!targets && !options->data.pair)
        return td_fail(err, TD_BAD_JOB,
                       "%s has no targets: set [data] %s_targets or pair, or [target] classes, or "
                       "[target] source = input",
                       inputs->source, key);
    TD_TRY(listing_open(targets ? targets : inputs->source, &files->targets, err));
    if (paired != source_kind_is_media(files->targets.kind))
        return td_fail(err, TD_BAD_DATA, "%s: expected %s like %s, found %s", files->targets.source,
                       ops->name, inputs->source, source_kind_name(files->targets.kind));
    return TD_OK;
}

void source_files_close(struct source_files *files)
{
    listing_close(&files->inputs);
    listing_close(&files->targets);
}

enum td_status source_open(const struct source_request *request, struct source_reader *out,
                           struct td_error *err)
{
    const struct source_files *files = request->files;
    *out = (struct source_reader){
        .request = *request,
        .labels = {.classes = request->options->classes,
                   .known = request->known_classes,
                   .training = request->split == SPLIT_TRAIN},
        .ops = is_paired(files) ? &source_pairs : source_kinds[files->inputs.kind],
    };
    out->state = arena_alloc(&out->arena, 1, out->ops->state_bytes);
    return out->state ? out->ops->open(out, err) : td_no_memory(err);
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
