#include "trainctl/predict/item_reader.h"

#include <stdlib.h>

#include "pipeline/fit.h"
#include "pipeline/import/source_reader.h"
#include "session/tiler.h"

struct item_reader {
    const struct inputs *inputs;
    const struct trained *trained;
    int opened;

    /* Each file is a source of its own. */
    struct input *input; /* NULL between files */
    struct pipeline_options options;
    struct source_files files;
    struct source_reader source;
    bool whole;
    int64_t items; /* found so far */
    size_t values; /* of the last */
};

static enum td_status open_next_file(struct item_reader *reader, struct td_error *err)
{
    const struct trained *trained = reader->trained;
    struct input *input = reader->input = &reader->inputs->files[reader->opened++];
    reader->items = 0;
    reader->values = shape_size(trained->options.input.shape);
    if (input->problem)
        return td_fail(err, TD_BAD_DATA, "%s", input->problem);
    if (input->left_out)
        return TD_END;
    /* A model that learned from resized pictures knows things at that scale only. */
    bool resized = fit_resizes(trained->options.fit) && input->kind != SOURCE_SOUNDS;
    reader->whole = input->output && !resized && takes_any_size(trained->model, &trained->options);
    reader->options = (struct pipeline_options){
        .data = {.tables = trained->options.data.tables,
                 .pages_are_channels = trained->options.data.pages_are_channels,
                 .fill_nodata = trained->options.data.fill_nodata},
        .input = trained->options.input,
        .categories = trained->options.categories,
        .fit = reader->whole ? FIT_RESIZE : trained->options.fit, /* `resize` accepts any size */
    };
    reader->files.inputs =
        (struct listing){input->path, input->kind, &input->file, .file_count = 1};
    struct source_request request = {&reader->options, &reader->files, .lots = ALL_LOTS,
                                     .seek_all_pages = true};
    enum td_status st = source_open(&request, &reader->source, err);
    return st == TD_BAD_JOB
               ? td_fail(err, TD_BAD_DATA, "%s: holds text, but the model's input is no table",
                         input->path)
               : st;
}

size_t item_count_values(const struct source_item *found)
{
    struct td_error ignored;
    struct content content;
    struct appearance seen;
    if (content_open(found, &found->input, &content, &ignored) != TD_OK ||
        content_close(&content, content_probe(&content, &seen, &ignored), &ignored) != TD_OK)
        return 0;
    return shape_size(seen.shape);
}

static enum td_status next_in_file(struct item_reader *reader, struct item *item)
{
    const struct source_reader *source = &reader->source;
    struct source_item *found = &item->found;
    TD_TRY(source_next(&reader->source, found, &item->error));
    item->status = found->bad ? TD_BAD_DATA : TD_OK;
    item->whole = reader->whole;
    if (reader->whole && !found->bad && (found->pages == 1 || found->index == 1))
        reader->values = item_count_values(found);
    item->expected_values = reader->values;
    item->files_done += found->pages > 1    ? (double)found->index / found->pages
                        : source->total > 0 ? (double)source->done / (double)source->total
                                            : 0;
    source_item_copy(found, &item->bytes);
    source_item_point(found, item->bytes.data);
    return buffer_status(&item->bytes, &item->error);
}

bool item_reader_next(struct item_reader *reader, struct item *item)
{
    while (reader->input || reader->opened < reader->inputs->count) {
        enum td_status st = reader->input ? TD_OK : open_next_file(reader, &item->error);
        item->input = reader->input;
        item->files_done = reader->opened - 1;
        if (st == TD_OK)
            st = next_in_file(reader, item);
        if (st == TD_END && reader->items == 0 && !reader->input->left_out)
            st = td_fail(&item->error, TD_BAD_DATA, "%s: holds no examples", reader->input->path);
        reader->items++;
        if (st == TD_OK)
            return true;
        source_close(&reader->source);
        reader->input = NULL;
        if (st != TD_END) {
            item->status = st;
            return true;
        }
        item_clear(item);
    }
    return false;
}

struct item_reader *item_reader_create(const struct inputs *inputs, const struct trained *trained)
{
    struct item_reader *reader = malloc(sizeof *reader);
    if (reader)
        *reader = (struct item_reader){.inputs = inputs, .trained = trained};
    return reader;
}

void item_reader_destroy(struct item_reader *reader)
{
    if (reader)
        source_close(&reader->source);
    free(reader);
}
