#include "pipeline/import/dataset.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/checksum.h"
#include "base/log.h"
#include "pipeline/import/cache.h"
#include "pipeline/import/record_files.h"
#include "pipeline/import/store.h"

struct opening {
    const struct dataset_request *request;
    struct dataset *dataset;
    int store_lock;                         /* -1 until something needs importing */
    struct source_files files[SPLIT_COUNT]; /* the portions of a source share them */
};

static enum td_status name_features(struct import *import, struct arena *arena,
                                    struct source *source, struct td_error *err)
{
    const struct pipeline_options *options = import->options;
    const char *input = options->input.feature ? options->input.feature : "input";
    const char *target = options->target.feature ? options->target.feature : "target";
    bool clash = strcmp(input, target) == 0 && import->files->inputs.kind != SOURCE_RECORDS &&
                 import->files->inputs.kind != SOURCE_CSV && !options->target_is_input;
    source->name = arena_strdup(arena, import->files->inputs.source);
    source->input_feature = import->input_feature = arena_strdup(arena, input);
    source->target_feature = import->target_feature =
        arena_printf(arena, "%s%s", target, clash ? "/target" : "");
    return arena->failed ? td_no_memory(err) : TD_OK;
}

static enum td_status obtain_import(struct opening *opening, struct import *import,
                                    struct td_error *err)
{
    const struct dataset_request *request = opening->request;
    struct dataset *dataset = opening->dataset;
    if (opening->store_lock < 0)
        TD_TRY(store_enter(request->records_dir, request->read_only, &opening->store_lock, err));
    struct manifest manifest;
    TD_TRY(cache_obtain(import, &dataset->arena, &manifest, &dataset->locks[import->split], err));

    struct source *source = &dataset->splits[import->split];
    source->files = manifest.shards;
    source->file_count = manifest.shard_count;
    source->imported = true;
    source->origin = manifest.origin;
    if (dataset->classes.count == 0)
        dataset->classes = manifest.classes;
    if (import->split == SPLIT_TRAIN)
        dataset->skipped_files = manifest.skipped;
    else
        dataset->skipped_evaluation_files += manifest.skipped;
    return TD_OK;
}

static void warn_of_missing_shards(const struct dataset_request *request,
                                   const struct listing *inputs)
{
    struct td_error warning;
    if (request->read_only || !record_files_miss_shards(inputs, &warning))
        return;
    if (request->warn)
        request->warn(request->context, warning.message);
    else
        log_warning("%s", warning.message);
}

static enum td_status prepare(struct opening *opening, struct import *import, struct td_error *err)
{
    struct dataset *dataset = opening->dataset;
    struct source *source = &dataset->splits[import->split];
    enum split named_by = import->portion == PORTION_ALL ? import->split : SPLIT_TRAIN;
    struct source_files *files = &opening->files[named_by];
    if (!files->inputs.source) {
        TD_TRY(listing_open(import->options->data.sources[named_by], &files->inputs, err));
        TD_TRY(source_files_complete(files, import->options, named_by, err));
        warn_of_missing_shards(opening->request, &files->inputs);
    }
    import->files = files;
    TD_TRY(name_features(import, &dataset->arena, source, err));
    if (files->inputs.kind == SOURCE_RECORDS && import->portion == PORTION_ALL &&
        !opening->request->copy_records)
        TD_TRY(record_files_describe(&files->inputs, &dataset->arena, source, err));
    else
        TD_TRY(obtain_import(opening, import, err));
    for (int i = 0; i < source->file_count; i++)
        source->fingerprint =
            hash_extend(source->fingerprint, &source->files[i].fingerprint, sizeof(uint64_t));
    return TD_OK;
}

static enum portion portion_of(const struct data_options *data, enum split split)
{
    if (split == SPLIT_TRAIN)
        return data_is_divided(data) ? PORTION_KEPT : PORTION_ALL;
    if (data->sources[split])
        return PORTION_ALL;
    return split == SPLIT_TEST ? PORTION_TEST : PORTION_VALIDATION;
}

static enum td_status open_split(struct opening *opening, enum split split, struct td_error *err)
{
    const struct dataset_request *request = opening->request;
    const struct dataset *dataset = opening->dataset;
    struct pipeline_options stored = options_as_stored(request->options);
    struct import import = {
        .request = request,
        .options = &stored,
        .split = split,
        .portion = portion_of(&request->options->data, split),
        .known_classes = request->classes,
    };
    if ((request->splits && !(request->splits & 1u << split)) ||
        !data_has_split(&request->options->data, split))
        return TD_OK;
    if (!import.known_classes && dataset->splits[SPLIT_TRAIN].file_count > 0)
        import.known_classes = &dataset->classes;

    enum td_status st = prepare(opening, &import, err);
    arena_free(&import.arena);
    return st;
}

enum td_status dataset_open(const struct dataset_request *request, struct dataset **out,
                            struct td_error *err)
{
    struct opening opening = {request, calloc(1, sizeof *opening.dataset), .store_lock = -1};
    *out = NULL;
    if (!opening.dataset)
        return td_no_memory(err);
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        opening.dataset->locks[split] = -1;
    enum td_status st = TD_OK;
    for (enum split split = 0; st == TD_OK && split < SPLIT_COUNT; split++)
        st = open_split(&opening, split, err);
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        source_files_close(&opening.files[split]);
    if (opening.store_lock >= 0)
        close(opening.store_lock);
    if (st == TD_OK)
        *out = opening.dataset;
    else
        dataset_close(opening.dataset);
    return st;
}

void dataset_remove_stale(const char *records_dir)
{
    store_sweep(records_dir, true);
}

void dataset_close(struct dataset *dataset)
{
    if (!dataset)
        return;
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        if (dataset->locks[split] >= 0)
            close(dataset->locks[split]);
    arena_free(&dataset->arena);
    free(dataset);
}
