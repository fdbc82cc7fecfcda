#include "pipeline/import/import.h"

#include <string.h>

#include "base/log.h"
#include "base/scoped.h"
#include "base/text.h"
#include "pipeline/import/shards.h"
#include "pipeline/import/spool.h"
#include "pipeline/import/stored_item.h"

/* Class folders are mixed for testing too, so that the first N examples are a fair sample. */
bool import_mixes(const struct import *import)
{
    const struct source_files *files = import->files;
    bool by_class = files->wanted == WANT_LABEL && source_kind_is_media(files->inputs.kind);
    return import->options->shuffle && (import->split == SPLIT_TRAIN || by_class);
}

bool import_skips_bad_items(const struct import *import)
{
    return import->request->problem || import->options->data.on_error == ON_ERROR_SKIP;
}

enum td_status import_tolerate(struct import *import, enum td_status st, struct td_error *err)
{
    if (st != TD_BAD_DATA || !import_skips_bad_items(import))
        return st;
    const struct dataset_request *request = import->request;
    if (request->problem)
        request->problem(request->context, err->message);
    else
        log_warning("Skipping %s", err->message);

    struct manifest *manifest = &import->manifest;
    if (manifest->skipped++ == 0)
        manifest->problems =
            (const char **)arena_alloc(&import->arena, MAX_KEPT_PROBLEMS, sizeof(char *));
    char text[sizeof err->message];
    if (manifest->problems && manifest->problem_count < MAX_KEPT_PROBLEMS)
        manifest->problems[manifest->problem_count++] =
            arena_strdup(&import->arena, text_printable(text, sizeof text, err->message));
    return import->arena.failed ? td_no_memory(err) : TD_OK;
}

static struct lots lots_of(const struct import *import)
{
    double tested = import->options->data.test_fraction;
    double held = tested + import->options->data.validation_fraction;
    switch (import->portion) {
    case PORTION_TEST:
        return (struct lots){0, tested};
    case PORTION_VALIDATION:
        return (struct lots){tested, held};
    case PORTION_KEPT:
        return (struct lots){held, ALL_LOTS.to};
    default:
        return ALL_LOTS;
    }
}

static enum td_status spool_items(struct import *import, struct source_reader *reader,
                                  struct spool *spool, struct td_error *err)
{
    struct source_item item;
    enum td_status st;
    while ((st = source_next(reader, &item, err)) == TD_OK) {
        if (item.bad)
            TD_TRY(import_tolerate(import, TD_BAD_DATA, err));
        /* An array's item keeps its place in the mixed order, as a file that fails to decode. */
        if (item.bad && item.input.form != PART_ARRAY)
            continue;
        if (spool->count == 0)
            TD_TRY(stored_item_check_arrays(import->options, &item, err));
        TD_TRY(spool_add(spool, &item, err));
    }
    return st == TD_END ? TD_OK : st;
}

static enum td_status write_item(const struct import *import, const void *spool, int64_t index,
                                 struct buffer *scratch, struct buffer *out, struct td_error *err)
{
    struct source_item item;
    TD_TRY(spool_read(spool, index, scratch, &item, err));
    return item.bad ? TD_OK : stored_item_append(import, &item, out, err);
}

static enum td_status name_item(const struct import *import, const void *spool, int64_t index,
                                struct td_error *err)
{
    SCOPED(buffer_free) struct buffer scratch = {0};
    struct source_item item;
    TD_TRY(spool_read(spool, index, &scratch, &item, err));
    import->request->imported(import->request->context,
                              (struct example_name){item.input.file->path, item.index, index});
    return TD_OK;
}

/* A shard is one thread's work, and a few large pictures are enough. Those that need fitting tend
 * to be large. */
static int64_t items_per_shard(const struct import *import)
{
    enum { FEWEST = 4, MOST = 256, VALUES = 4 << 20, ROWS = 8192 };
    const struct pipeline_options *options = import->options;
    if (!source_kind_is_media(import->files->inputs.kind))
        return ROWS;
    int64_t items =
        options->fit == FIT_EXACT ? VALUES / (int64_t)shape_size(options->input.shape) : 0;
    return items < FEWEST ? FEWEST : items > MOST ? MOST : items;
}

/* Forgets what the files were read as, so that another portion does not say it again. */
static void warn_of_misnamed(const struct source_request *request)
{
    const struct listing *listings[] = {&request->files->inputs, &request->files->targets};
    struct remark misnamed = {0};
    char text[80] = "";
    for (size_t side = 0; side < COUNT_OF(listings); side++)
        for (int i = 0; i < listings[side]->file_count; i++) {
            struct listed_file *file = &listings[side]->files[i];
            enum file_format named = format_of_name(file->name), found = file->read_as;
            file->read_as = FORMAT_UNKNOWN;
            if (named == FORMAT_UNKNOWN || found == FORMAT_UNKNOWN || named == found)
                continue;
            if (misnamed.count == 0)
                snprintf(text, sizeof text, "read as %s, though its name says %s",
                         format_name(found), format_name(named));
            remark_add(&misnamed, file->path);
        }
    source_warn(request, misnamed, text);
}

static void log_remark(void *context, const char *message)
{
    (void)context;
    log_warning("%s", message);
}

static enum td_status convert(struct import *import, struct source_reader *reader,
                              struct spool *spool, struct td_error *err)
{
    const struct dataset_request *asked = import->request;
    struct source_request request = {
        .options = import->options,
        .files = import->files,
        .split = import->split,
        .lots = lots_of(import),
        .known_classes = import->known_classes,
        .whole_records = true,
        .progress = asked->progress,
        .activity = "finding examples",
        .warn = asked->warn ? asked->warn : log_remark,
        .context = asked->context,
    };
    TD_TRY(spool_open(spool, import->dir, err));
    TD_TRY(source_open(&request, reader, err));
    TD_TRY(spool_items(import, reader, spool, err));
    struct items items = {spool->count, items_per_shard(import), write_item, spool,
                          asked->imported ? name_item : NULL};
    TD_TRY(shards_write(import, &items, err));
    warn_of_misnamed(&request);
    import->manifest.classes = class_names_copy(reader->labels.names, &import->arena);
    return import->arena.failed ? td_no_memory(err) : TD_OK;
}

enum td_status import_run(struct import *import, struct td_error *err)
{
    struct source_reader reader = {0};
    struct spool spool;
    enum td_status st = convert(import, &reader, &spool, err);
    source_close(&reader);
    spool_close(&spool);
    return st;
}
