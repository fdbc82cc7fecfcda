/* Pictures or sounds: in a folder for each class, named for their class, or on their own. */
#include "pipeline/import/source_folder.h"

#include <fnmatch.h>
#include <limits.h>
#include <string.h>

#include "base/text.h"
#include "pipeline/target/target.h"

void folder_warn(const struct source_reader *reader, struct remark remark, const char *text)
{
    if (source_wants(reader, 1))
        source_warn(&reader->request, remark, text);
}

static void warn_of_strangers(const struct source_reader *reader, const struct listing *listing)
{
    if (listing->stranger_count == 0)
        return;
    const char *advice = format_advice_for_name(listing->first_stranger);
    char text[256];
    snprintf(text, sizeof text, "left out, as it is %s",
             advice                           ? advice
             : listing->kind == SOURCE_SOUNDS ? "no " SOUND_FORMATS " sound"
                                              : "no " PICTURE_FORMATS " picture");
    folder_warn(reader, (struct remark){listing->stranger_count, listing->first_stranger}, text);
}

enum td_status folder_begin(struct source_reader *reader, struct td_error *err)
{
    struct folder *folder = reader->state;
    const struct source_request *request = &reader->request;
    const struct listing *inputs = &request->files->inputs, *targets = &request->files->targets;
    warn_of_strangers(reader, inputs);
    if (targets->source && strcmp(targets->source, inputs->source) != 0)
        warn_of_strangers(reader, targets);
    if (inputs->kind == SOURCE_SOUNDS && !request->options->input.sample_rate &&
        request->split == SPLIT_TRAIN)
        folder_warn(reader, (struct remark){1, inputs->source},
                    "set [input] sample_rate, or sounds of any rate are taken as alike");
    return pattern_create("group", request->options->data.group, &folder->group, err);
}

void folder_add(struct source_reader *reader, struct folder_entry entry)
{
    buffer_append(&((struct folder *)reader->state)->entries, &entry, sizeof entry);
    reader->total++;
}

void folder_add_problem(struct source_reader *reader, const char *message)
{
    folder_add(reader, (struct folder_entry){.problem = arena_strdup(&reader->arena, message)});
}

void folder_close(void *state)
{
    struct folder *folder = state;
    pattern_destroy(folder->group);
    pattern_destroy(folder->label_pattern);
    buffer_free(&folder->entries);
    buffer_free(&folder->input.places);
    buffer_free(&folder->target.places);
}

static enum td_status list_pages(const struct source_reader *reader, const struct listed_file *file,
                                 const struct tensor_options *tensor, struct pages *pages,
                                 struct td_error *err)
{
    if (!file || (!reader->request.seek_all_pages && format_of_name(file->name) != FORMAT_TIFF))
        return pages_list(pages, (struct byte_span){0}, false, 0, err);
    struct file_bytes bytes;
    TD_TRY(file_bytes_open(file, true, &bytes, err));
    enum td_status st =
        pages_list(pages, bytes.span, reader->request.options->data.pages_are_channels,
                   tensor->shape.channels, err);
    st = file_bytes_close(&bytes, st, err);
    return st == TD_OK ? st : td_wrap(err, st, "%s", file->path);
}

/* Notes what a file declares, and the job does not follow. */
static void note_unheeded(struct folder *folder, const struct data_options *data,
                          const struct listed_file *file, const struct pages *pages)
{
    if (pages->declared_channels && !data->pages_are_channels)
        remark_add(&folder->with_channels, file->path);
    if (!pages->nodata.declared || data->fill_nodata)
        return;
    if (folder->with_nodata.count == 0)
        folder->first_nodata = pages->nodata.value;
    remark_add(&folder->with_nodata, file->path);
}

static void warn_at_end(const struct source_reader *reader, const struct folder *folder)
{
    folder_warn(reader, folder->ungrouped, "in no group, as `group` does not match its name");
    folder_warn(reader, folder->with_channels,
                "says that its pages are channels, but each is taken as an example; set [data] "
                "pages = channels");
    char text[160];
    snprintf(text, sizeof text,
             "says that %g marks missing data, but that is taken as a value; set [data] nodata = "
             "fill",
             folder->first_nodata);
    folder_warn(reader, folder->with_nodata, text);
}

static enum td_status draw_lot(struct source_reader *reader, struct listed_file *file,
                               struct td_error *err)
{
    struct folder *folder = reader->state;
    if (folder->group) {
        const char *group = "";
        enum td_status st = pattern_pick(folder->group, file->name, &group, err);
        folder->lot = lot_of(group, strlen(group));
        if (st != TD_BAD_DATA)
            return st;
        remark_add(&folder->ungrouped, file->path);
    }
    if (reader->request.options->data.split_by == SPLIT_BY_NAME) {
        folder->lot = lot_of_name(file);
        return TD_OK;
    }
    enum td_status st = file_digest(file, reader->request.progress, err);
    folder->lot = lot_of(&file->digest, sizeof file->digest);
    return st;
}

/* The pages of a file, being much alike, share its lot. Leaves none of a file that is not wanted.
 */
static enum td_status begin_file(struct source_reader *reader, const struct folder_entry *entry,
                                 struct td_error *err)
{
    struct folder *folder = reader->state;
    struct pair files = entry->files;
    folder->page = folder->pages = 0;
    folder->lot = 1;
    if (entry->problem)
        return td_fail(err, TD_BAD_DATA, "%s", entry->problem);
    TD_TRY(draw_lot(reader, files.input, err));
    if (!source_wants(reader, folder->lot))
        return TD_OK;
    const struct pipeline_options *options = reader->request.options;
    TD_TRY(list_pages(reader, files.input, &options->input, &folder->input, err));
    TD_TRY(list_pages(reader, files.target, &options->target, &folder->target, err));
    if (target_of(options)->discrete) /* a mask's `ignore` says that */
        folder->target.nodata.declared = false;
    note_unheeded(folder, &options->data, files.input, &folder->input);
    int pages = folder->input.count;
    if (files.target && folder->target.count != pages)
        return td_fail(err, TD_BAD_DATA, "%s: has %d page%s, but its target %s has %d%s",
                       files.input->path, pages, plural(pages), files.target->path,
                       folder->target.count,
                       folder->input.declared_channels && !options->data.pages_are_channels
                           ? "; set [data] pages = channels"
                           : "");
    if (files.target)
        note_unheeded(folder, &options->data, files.target, &folder->target);
    folder->pages = pages;
    return TD_OK;
}

static struct part page_of(const struct source_reader *reader, struct listed_file *file,
                           const struct listing *listing, const struct pages *pages, int page)
{
    return (struct part){.form = listing->kind == SOURCE_SOUNDS ? PART_SOUND : PART_PICTURE,
                         .file = file,
                         .place = ((const uint64_t *)pages->places.data)[page],
                         .channels = pages->channels,
                         .nodata = pages->nodata,
                         .fills_nodata = reader->request.options->data.fill_nodata};
}

enum td_status folder_next(struct source_reader *reader, struct source_item *item,
                           struct td_error *err)
{
    struct folder *folder = reader->state;
    const struct source_files *files = reader->request.files;
    const struct folder_entry *entries = (const struct folder_entry *)folder->entries.data;
    if (folder->entries.failed || reader->arena.failed)
        return td_no_memory(err);
    if (folder->page == folder->pages && reader->done == reader->total) {
        warn_at_end(reader, folder);
        return TD_END;
    }
    if (folder->page == folder->pages)
        TD_TRY(item_outcome(item, begin_file(reader, &entries[reader->done++], err)));
    item->lot = folder->lot;
    if (folder->pages == 0)
        return TD_OK;

    const struct folder_entry *entry = &entries[reader->done - 1];
    int page = folder->page++;
    item->input = page_of(reader, entry->files.input, &files->inputs, &folder->input, page);
    if (entry->files.target)
        item->target = page_of(reader, entry->files.target, &files->targets, &folder->target, page);
    if (entry->values)
        item->target = part_of_numbers(files->targets.files, entry->values,
                                       reader->request.options->target.shape);
    item->label = entry->label;
    item->pages = folder->pages;
    item->index = folder->pages > 1 ? page + 1 : -1;
    return TD_OK;
}

static const char *folder_named(const struct listing *listing, const char *pattern)
{
    for (int i = 0; i < listing->folder_count; i++)
        if (fnmatch(pattern, listing->folders[i], FNM_CASEFOLD | FNM_EXTMATCH) == 0)
            return listing->folders[i];
    return NULL;
}

static void warn_of_splits(const struct source_reader *reader, const struct listing *inputs)
{
    const char *train = folder_named(inputs, "train?(ing)");
    const char *other = folder_named(inputs, "@(test?(ing)|val?(id|idation))");
    if (!train || !other || reader->request.split != SPLIT_TRAIN)
        return;
    char text[160];
    snprintf(text, sizeof text,
             "its folders \"%s\" and \"%s\" become classes; if they are splits, give each its own "
             "key in [data]",
             train, other);
    folder_warn(reader, (struct remark){1, inputs->source}, text);
}

static enum td_status add_classes(struct source_reader *reader, const struct listing *inputs,
                                  struct td_error *err)
{
    if (inputs->folder_count == 0)
        return td_fail(err, TD_BAD_DATA, "%s: a classifier needs a subfolder for each class",
                       inputs->source);
    warn_of_splits(reader, inputs);
    for (int i = 0; i < inputs->folder_count; i++)
        TD_TRY(labels_add(&reader->labels, inputs->folders[i], err));
    TD_TRY(labels_number(&reader->labels, inputs->source, err));

    struct remark loose = {0};
    for (int i = 0; i < inputs->file_count; i++) {
        struct folder_entry entry = {.files.input = &inputs->files[i]};
        char name[NAME_MAX + 1];
        if (!listed_file_folder(entry.files.input, name))
            remark_add(&loose, entry.files.input->path);
        else if (labels_find(&reader->labels, name, &entry.label, err) == TD_OK)
            folder_add(reader, entry);
        else
            return td_wrap(err, TD_BAD_DATA, "%s", inputs->source);
    }
    folder_warn(reader, loose, "left out, as it is in no class's folder");
    return TD_OK;
}

static enum td_status add_named_classes(struct source_reader *reader, const struct listing *inputs,
                                        struct td_error *err)
{
    struct folder *folder = reader->state;
    TD_TRY(pattern_create("label_pattern", reader->request.options->data.label_pattern,
                          &folder->label_pattern, err));
    TD_TRY(labels_collect_names(&reader->labels, inputs, folder->label_pattern, err));
    TD_TRY(labels_number(&reader->labels, inputs->source, err));
    for (int i = 0; i < inputs->file_count; i++) {
        struct folder_entry entry = {.files.input = &inputs->files[i]};
        const char *label;
        enum td_status st = pattern_pick(folder->label_pattern, inputs->files[i].name, &label, err);
        if (st == TD_OK)
            st = labels_find(&reader->labels, label, &entry.label, err);
        if (st == TD_OK) {
            folder_add(reader, entry);
        } else if (st == TD_BAD_DATA) {
            td_error_prefix(err, "%s", inputs->files[i].path);
            folder_add_problem(reader, err->message);
        } else {
            return st;
        }
    }
    return TD_OK;
}

static enum td_status open_folder(struct source_reader *reader, struct td_error *err)
{
    const struct source_files *files = reader->request.files;
    TD_TRY(folder_begin(reader, err));
    if (files->wanted == WANT_LABEL && reader->request.options->data.label_pattern)
        return add_named_classes(reader, &files->inputs, err);
    if (files->wanted == WANT_LABEL)
        return add_classes(reader, &files->inputs, err);
    for (int i = 0; i < files->inputs.file_count; i++)
        folder_add(reader, (struct folder_entry){.files.input = &files->inputs.files[i]});
    return TD_OK;
}

const struct source_ops source_pictures = FOLDER_OPS("pictures", open_folder);
const struct source_ops source_sounds = FOLDER_OPS("sounds", open_folder);
