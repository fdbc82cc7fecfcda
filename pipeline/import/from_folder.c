/* Pictures or sounds: by class, in pairs, or on their own. An item is a page. */
#include <fnmatch.h>
#include <string.h>

#include "base/text.h"
#include "pipeline/import/media_file.h"
#include "pipeline/import/pairs.h"
#include "pipeline/windows.h"

struct item {
    struct page input, target;
    int label;
};

struct folder_import {
    struct import *import;
    struct buffer items;
    struct buffer input_places, target_places; /* of the file being added */
};

/* The files of which the same is to be said. */
struct remark {
    int count;
    const char *first;
};

static void remark_on(struct remark *remark, const char *path)
{
    if (remark->count++ == 0)
        remark->first = path;
}

static void report(const struct import *import, struct remark remark, const char *text)
{
    if (remark.count == 1)
        import_warn(import, "%s: %s", remark.first, text);
    else if (remark.count > 1)
        import_warn(import, "%s: %s (and %d more file%s)", remark.first, text, remark.count - 1,
                    plural(remark.count - 1));
}

/* What the pipeline would find out later, when it no longer knows the files. */
static enum td_status check_windows(const struct import *import, const struct item *item,
                                    struct shape input, struct shape target, struct td_error *err)
{
    struct shape window = import->options->input.shape;
    bool evaluated_whole = import->split != SPLIT_TRAIN && !import->options->classes;
    if (!evaluated_whole && (input.height < window.height || input.width < window.width))
        return td_fail(err, TD_BAD_DATA, "%s is smaller than the window to crop, %s",
                       shape_format(input).text, shape_format(window).text);
    if (item->target.file && shape_is_spatial(import->options->target.shape) &&
        windows_check_pair(import->options, input, target, err) != TD_OK)
        return td_wrap(err, TD_BAD_DATA, "with %s", item->target.file->path);
    return TD_OK;
}

static enum td_status add_example(const struct import *import, const struct item *item,
                                  const struct stored_tensor *input,
                                  const struct stored_tensor *target, struct shard *shard,
                                  struct td_error *err)
{
    enum td_status st = TD_OK;
    if (import->options->fit == FIT_CROP)
        st = check_windows(import, item, input->samples.shape, target->samples.shape, err);
    if (st == TD_OK)
        st = shard_add_example(shard, input, target, err);
    if (st == TD_BAD_DATA)
        page_error_prefix(item->input, err);
    return st;
}

static enum td_status write_item(const void *context, int64_t index, struct buffer *scratch,
                                 struct shard *shard, struct td_error *err)
{
    const struct folder_import *folder = context;
    const struct import *import = folder->import;
    const struct pipeline_options *options = import->options;
    struct item *item = (struct item *)folder->items.data + index;
    struct loaded_media input = {0}, target = {0};
    if (options->classes)
        target.tensor = (struct stored_tensor){.form = STORED_LABEL, .label = item->label};

    enum td_status st = media_file_load(&item->input, import->inputs.kind == SOURCE_SOUNDS,
                                        &options->input, options->fit, scratch, &input, err);
    if (st == TD_OK && item->target.file)
        st = media_file_load(&item->target, import->targets.kind == SOURCE_SOUNDS, &options->target,
                             options->fit, scratch, &target, err);
    if (st == TD_OK)
        st = add_example(import, item, &input.tensor, &target.tensor, shard, err);
    loaded_media_free(&input);
    loaded_media_free(&target);
    return st;
}

static struct page page_of(const struct listed_file *file, const struct buffer *places, size_t i)
{
    if (!file)
        return (struct page){0};
    return (struct page){.file = file,
                         .number = places->size > sizeof(uint64_t) ? (int)i + 1 : 0,
                         .place = ((const uint64_t *)places->data)[i]};
}

static enum td_status add_pages(struct folder_import *folder, struct pair pair, int label,
                                struct td_error *err)
{
    struct buffer *inputs = &folder->input_places, *targets = &folder->target_places;
    buffer_clear(inputs);
    buffer_clear(targets);
    TD_TRY(media_file_list_pages(pair.input, inputs, err));
    if (pair.target)
        TD_TRY(media_file_list_pages(pair.target, targets, err));
    size_t pages = inputs->size / sizeof(uint64_t);
    if (pair.target && targets->size != inputs->size)
        return td_fail(err, TD_BAD_DATA, "%s: has %zu page%s, but its target %s has %zu",
                       pair.input->path, pages, plural((long long)pages), pair.target->path,
                       targets->size / sizeof(uint64_t));
    for (size_t i = 0; i < pages; i++) {
        struct item item = {page_of(pair.input, inputs, i), page_of(pair.target, targets, i),
                            label};
        buffer_append(&folder->items, &item, sizeof item);
    }
    return buffer_status(&folder->items, err);
}

/* The pages of a file, being much alike, stay on one side of test_fraction. */
static enum td_status add_file(struct folder_import *folder, struct pair pair, int label,
                               struct td_error *err)
{
    struct import *import = folder->import;
    if (!progress_update(import->request->progress, import->activity, 0, 0))
        return TD_CANCELLED;
    if (!import_takes(import, pair.input->name, stem_length(pair.input->name)))
        return TD_OK;
    return import_tolerate(import, add_pages(folder, pair, label, err), err);
}

static const char *folder_named(const struct listing *listing, const char *pattern)
{
    for (int i = 0; i < listing->folder_count; i++)
        if (fnmatch(pattern, listing->folders[i], FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return listing->folders[i];
    return NULL;
}

static void report_splits_as_classes(const struct import *import)
{
    const char *train = folder_named(&import->inputs, "train?(ing)");
    const char *other = folder_named(&import->inputs, "@(test?(ing)|val?(id|idation))");
    if (train && other && import->split == SPLIT_TRAIN)
        import_warn(import,
                    "%s: its folders \"%s\" and \"%s\" become classes; if they are splits, give "
                    "each its own key in [data]",
                    import->inputs.source, train, other);
}

static enum td_status add_classes(struct folder_import *folder, struct td_error *err)
{
    struct import *import = folder->import;
    const struct listing *inputs = &import->inputs;
    if (inputs->folder_count == 0)
        return td_fail(err, TD_BAD_DATA, "%s: a classifier needs a subfolder for each class",
                       inputs->source);
    int *numbers = arena_alloc(&import->arena, (size_t)inputs->folder_count, sizeof *numbers);
    if (!numbers)
        return td_no_memory(err);
    report_splits_as_classes(import);
    TD_TRY(import_number_classes(import, inputs->folders, inputs->folder_count, numbers, err));

    struct remark loose = {0};
    for (int i = 0; i < inputs->file_count; i++) {
        const struct listed_file *file = &inputs->files[i];
        int index = listing_folder_of(inputs, file);
        if (index >= 0 && numbers[index] < 0) {
            enum td_status st = import_fail_on_class(import, inputs->folders[index], err);
            return td_wrap(err, st, "%s", inputs->source);
        }
        if (index >= 0)
            TD_TRY(add_file(folder, (struct pair){file, NULL}, numbers[index], err));
        else
            remark_on(&loose, file->path);
    }
    if (import->portion != PORTION_HELD_OUT)
        report(import, loose, "left out, as it is in no class's folder");
    return TD_OK;
}

static enum td_status add_pairs(struct folder_import *folder, struct td_error *err)
{
    struct import *import = folder->import;
    struct pairing pairing;
    enum td_status st =
        pairing_make(&import->inputs, &import->targets, import->options->data.pair, &pairing, err);
    for (int i = 0; st == TD_OK && i < pairing.problem_count; i++)
        st =
            import_tolerate_once(import, td_fail(err, TD_BAD_DATA, "%s", pairing.problems[i]), err);
    for (int i = 0; st == TD_OK && i < pairing.count; i++)
        st = add_file(folder, pairing.pairs[i], 0, err);
    pairing_free(&pairing);
    return st;
}

static enum td_status add_items(struct folder_import *folder, struct td_error *err)
{
    const struct import *import = folder->import;
    if (import->options->classes)
        return add_classes(folder, err);
    if (import_has_target_values(import))
        return add_pairs(folder, err);
    for (int i = 0; i < import->inputs.file_count; i++)
        TD_TRY(add_file(folder, (struct pair){&import->inputs.files[i], NULL}, 0, err));
    return TD_OK;
}

static void report_strangers(const struct import *import, const struct listing *listing)
{
    if (import->portion != PORTION_HELD_OUT)
        report(import, (struct remark){listing->stranger_count, listing->first_stranger},
               listing->kind == SOURCE_SOUNDS
                   ? "left out, as it is no WAV, FLAC, Ogg, AIFF or MP3 sound"
                   : "left out, as it is no PNG, JPEG, TIFF or BMP picture");
}

static void report_misnamed(const struct folder_import *folder)
{
    const struct item *items = (const struct item *)folder->items.data;
    struct remark misnamed = {0};
    char text[80] = "";
    for (size_t i = 0; i < folder->items.size / sizeof *items * 2; i++) {
        struct page page = i % 2 ? items[i / 2].target : items[i / 2].input;
        enum file_format named = page.file ? format_of_name(page.file->name) : FORMAT_UNKNOWN;
        if (named == FORMAT_UNKNOWN || page.format == FORMAT_UNKNOWN || named == page.format)
            continue;
        if (misnamed.count == 0)
            snprintf(text, sizeof text, "read as %s, though its name says %s",
                     format_name(page.format), format_name(named));
        remark_on(&misnamed, page.file->path);
    }
    report(folder->import, misnamed, text);
}

/* A shard is one thread's work, and a few large pictures are enough. Those that need fitting tend
 * to be large. */
static int64_t items_per_shard(const struct pipeline_options *options)
{
    enum { FEWEST = 4, MOST = 256, VALUES = 4 << 20 };
    int64_t items =
        options->fit == FIT_EXACT ? VALUES / (int64_t)shape_size(options->input.shape) : 0;
    return items < FEWEST ? FEWEST : items > MOST ? MOST : items;
}

enum td_status import_folder(struct import *import, struct td_error *err)
{
    const struct pipeline_options *options = import->options;
    struct folder_import folder = {.import = import};
    report_strangers(import, &import->inputs);
    if (import->targets.source && strcmp(import->targets.source, import->inputs.source) != 0)
        report_strangers(import, &import->targets);
    if (import->inputs.kind == SOURCE_SOUNDS && !options->input.sample_rate &&
        import->split == SPLIT_TRAIN)
        import_warn(import, "%s: set [input] sample_rate, or sounds of any rate are taken as alike",
                    import->inputs.source);
    enum td_status st = add_items(&folder, err);
    struct items items = {
        .count = (int64_t)(folder.items.size / sizeof(struct item)),
        .per_shard = items_per_shard(options),
        .write = write_item,
        .context = &folder,
    };
    if (st == TD_OK)
        st = shards_write(import, &items, err);
    if (st == TD_OK)
        report_misnamed(&folder);
    buffer_free(&folder.items);
    buffer_free(&folder.input_places);
    buffer_free(&folder.target_places);
    return st;
}
