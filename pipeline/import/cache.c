#include "pipeline/import/cache.h"

#include <inttypes.h>
#include <malloc.h>
#include <string.h>

#include "base/checksum.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "pipeline/import/store.h"
#include "pipeline/target/target.h"

static uint64_t hash_text(uint64_t hash, const char *text)
{
    return text ? hash_extend(hash, text, strlen(text) + 1) : hash_extend(hash, "", 0);
}

static uint64_t hash_listing(uint64_t hash, const struct listing *listing, bool by_content)
{
    for (int i = 0; i < listing->folder_count; i++)
        hash = hash_text(hash, listing->folders[i]);
    for (int i = 0; i < listing->file_count; i++) {
        const struct listed_file *file = &listing->files[i];
        int64_t facts[] = {(int64_t)file->size_bytes, file->modified_ns, file->changed_ns};
        hash = hash_text(hash, file->name);
        hash = by_content ? hash_extend(hash, &file->digest, sizeof file->digest)
                          : hash_extend(hash, facts, sizeof facts);
    }
    return hash_text(hash, NULL);
}

static uint64_t hash_tensor(uint64_t hash, const struct tensor_options *tensor)
{
    int facts[] = {tensor->shape.height,    tensor->shape.width, tensor->shape.channels,
                   tensor->shape.rank == 1, tensor->sample_rate, (int)tensor->raw_type};
    return hash_extend(hash_text(hash, tensor->feature), facts, sizeof facts);
}

static uint64_t hash_if_set(uint64_t hash, const char *key, const char *value)
{
    return value ? hash_text(hash_text(hash, key), value) : hash;
}

static uint64_t hash_division(uint64_t hash, const struct import *import)
{
    const struct data_options *data = &import->options->data;
    if (data->validation_fraction > 0 && import->portion != PORTION_TEST)
        hash = hash_extend(hash, &data->validation_fraction, sizeof data->validation_fraction);
    if (data->split_by == SPLIT_BY_CONTENT)
        hash = hash_if_set(hash, "content", import->input_feature);
    return hash_if_set(hash, "group", data->group);
}

/* Of the files and the keys that shape the import. By content it is the source's origin, which runs
 * store: so a new key may count only where it is set. */
static uint64_t import_key(const struct import *import, const struct class_names *known,
                           bool by_content)
{
    const struct pipeline_options *options = import->options;
    double division[] = {!by_content, import_mixes(import), import->portion,
                         import->portion == PORTION_ALL ? 0 : options->data.test_fraction};
    uint64_t hash = hash_extend(0, division, sizeof division);
    if (import->portion != PORTION_ALL)
        hash = hash_division(hash, import);
    hash = hash_listing(hash, &import->files->inputs, by_content);
    hash = hash_listing(hash, &import->files->targets, by_content);
    if (import->files->inputs.kind == SOURCE_RECORDS)
        return hash;

    int facts[] = {(int)options->fit, options->classes, options->target_is_input,
                   known ? known->count : -1};
    hash = hash_text(hash_extend(hash, facts, sizeof facts), options->data.pair);
    hash = hash_if_set(hash, "label_pattern", options->data.label_pattern);
    hash = hash_if_set(hash, "categories", options->categories);
    int reading[] = {options->data.tables.headerless, (int)options->data.tables.decimal_mark,
                     options->fold_class_names};
    if (reading[0] || reading[1] || reading[2])
        hash = hash_extend(hash, reading, sizeof reading);
    bool switches[] = {options->data.pages_are_channels, options->data.fill_nodata, options->trim,
                       options->input.resample, options->target.resample};
    for (size_t i = 0; i < COUNT_OF(switches); i++)
        hash = switches[i] ? hash_extend(hash, &i, sizeof i) : hash;
    for (int i = 0; known && i < known->count; i++)
        hash = hash_text(hash, known->names[i]);
    if (options->classes && !target_is_label(options))
        hash = hash_extend(hash, &options->target_kind, sizeof options->target_kind);
    const struct pixel_values *lists[] = {&options->mask_values, &options->ignore};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        if (lists[i]->count)
            hash = hash_extend(hash + i, lists[i]->values,
                               (size_t)lists[i]->count * sizeof *lists[i]->values);
    return hash_tensor(hash_tensor(hash, &options->input), &options->target);
}

/* Reads those of the files that the import has not read whole. */
static enum td_status find_origin(const struct import *import, uint64_t *out, struct td_error *err)
{
    const struct listing *listings[] = {&import->files->inputs, &import->files->targets};
    for (size_t side = 0; side < COUNT_OF(listings); side++)
        for (int i = 0; i < listings[side]->file_count; i++)
            TD_TRY(file_digest(&listings[side]->files[i], import->request->progress, err));
    *out = import_key(import, NULL, true);
    return TD_OK;
}

static enum td_status require_records(const struct import *import, struct td_error *err)
{
    const struct manifest *manifest = &import->manifest;
    const char *source = import->files->inputs.source;
    if (source_count_records(manifest->shards, manifest->shard_count) > 0)
        return TD_OK;
    if (manifest->skipped > 0)
        return td_fail(err, TD_BAD_DATA, "%s: nothing in it can be read: %s", source,
                       manifest->problems[0]);
    if (import->portion == PORTION_ALL)
        return td_fail(err, TD_BAD_DATA, "%s: holds no examples", source);
    const struct data_options *data = &import->options->data;
    if (import->portion == PORTION_VALIDATION ||
        (import->portion == PORTION_KEPT && data->validation_fraction > data->test_fraction))
        return td_fail(err, TD_BAD_DATA, "%s: validation_fraction = %g leaves no examples to %s on",
                       source, data->validation_fraction,
                       import->split == SPLIT_TRAIN ? "train" : "validate");
    return td_fail(err, TD_BAD_DATA, "%s: test_fraction = %g leaves no examples to %s on", source,
                   data->test_fraction, split_name(import->split));
}

/* With `replaces`, what is in `dir` goes once the new import is complete. */
static enum td_status write_import(struct import *import, const char *dir, bool replaces,
                                   struct td_error *err)
{
    TD_TRY(import_run(import, err));
    TD_TRY(require_records(import, err));
    TD_TRY(find_origin(import, &import->manifest.origin, err));
    TD_TRY(manifest_write(&import->manifest, import->dir, err));
    if (replaces)
        TD_TRY(remove_tree(dir, err));
    return store_commit(import->dir, dir, err);
}

static enum td_status make(struct import *import, const char *dir, bool replaces,
                           struct td_error *err)
{
    char partial[PATH_MAX];
    TD_TRY(store_begin(dir, partial, err));
    import->dir = partial;
    snprintf(import->activity, sizeof import->activity, "importing %s", split_name(import->split));
    enum td_status st = write_import(import, dir, replaces, err);
    import->dir = NULL;
    if (st != TD_OK)
        remove_tree(partial, &(struct td_error){{0}});
    malloc_trim(0); /* the threads' decoded pictures should not count against training */
    return st;
}

/* An import that left files out serves only those who would have left them out too. */
static enum td_status recall_problems(const struct import *import, const struct manifest *manifest,
                                      struct td_error *err)
{
    const struct dataset_request *request = import->request;
    if (manifest->skipped > 0 && !import_skips_bad_items(import))
        return td_fail(err, TD_BAD_DATA, "%s", manifest->problems[0]);
    if (!request->problem)
        return TD_OK;
    for (int i = 0; i < manifest->problem_count; i++)
        request->problem(request->context, manifest->problems[i]);
    if (manifest->skipped > manifest->problem_count) {
        td_error_set(err, "%s: %" PRId64 " more problems", import->files->inputs.source,
                     manifest->skipped - manifest->problem_count);
        request->problem(request->context, err->message);
    }
    return TD_OK;
}

/* The import that found the classes in the first place serves those who now know them. */
static enum td_status locate(const struct import *import, struct arena *arena,
                             char dir[static PATH_MAX], struct td_error *err)
{
    const char *records_dir = import->request->records_dir;
    const struct class_names *known = import->known_classes;
    TD_TRY(store_path(records_dir, import->split, import_key(import, NULL, false), dir, err));
    if (!known)
        return TD_OK;
    struct manifest first;
    enum td_status st = path_exists(dir) ? manifest_read(dir, arena, &first, err) : TD_BAD_DATA;
    if (st != TD_OK && st != TD_BAD_DATA)
        return st;
    bool same = st == TD_OK && first.classes.count == known->count;
    for (int i = 0; same && i < known->count; i++)
        same = strcmp(first.classes.names[i], known->names[i]) == 0;
    return same
               ? TD_OK
               : store_path(records_dir, import->split, import_key(import, known, false), dir, err);
}

static bool has_same_shards(const struct manifest *a, const struct manifest *b)
{
    for (int i = 0; i < a->shard_count && a->shard_count == b->shard_count; i++)
        if (a->shards[i].fingerprint != b->shards[i].fingerprint)
            return false;
    return a->shard_count == b->shard_count;
}

static enum td_status reuse(struct import *import, const char *dir, struct manifest *manifest,
                            int *lock, struct td_error *err)
{
    TD_TRY(recall_problems(import, manifest, err));
    if (!manifest->origin && !import->request->read_only)
        TD_TRY(find_origin(import, &manifest->origin, err));
    return store_hold(dir, lock, err);
}

enum td_status cache_obtain(struct import *import, struct arena *arena, struct manifest *out,
                            int *lock, struct td_error *err)
{
    const struct dataset_request *request = import->request;
    const char *source = import->files->inputs.source;
    char dir[PATH_MAX];
    TD_TRY(locate(import, arena, dir, err));
    bool exists = path_exists(dir);
    enum td_status st = exists ? manifest_read(dir, arena, out, err) : TD_BAD_DATA;
    if (st != TD_OK && st != TD_BAD_DATA)
        return st;
    bool found = st == TD_OK;
    if (found && (!out->outdated || request->read_only))
        return reuse(import, dir, out, lock, err);
    if (request->read_only)
        return td_fail(err, TD_BAD_DATA, "%s: differs from what was imported into %s", source,
                       request->records_dir);

    st = make(import, dir, exists, err);
    if (st == TD_BAD_DATA && found) { /* a stricter reader must not lock a run out */
        log_warning("%s; going on with what an earlier release imported, which may be wrong",
                    err->message);
        return reuse(import, dir, out, lock, err);
    }
    TD_TRY(st);
    if (found && !has_same_shards(out, &import->manifest))
        log_warning("%s: the files are unchanged, but are now read differently, since a reader has "
                    "been corrected",
                    source);
    TD_TRY(manifest_read(dir, arena, out, err));
    int64_t records = source_count_records(out->shards, out->shard_count);
    log_info("Imported %" PRId64 " %s example%s from %s", records, split_name(import->split),
             plural(records), source);
    return store_hold(dir, lock, err);
}
