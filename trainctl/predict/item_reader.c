#include "trainctl/predict/item_reader.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "pipeline/codec/image.h"
#include "pipeline/codec/sound.h"
#include "pipeline/import/idx.h"
#include "pipeline/import/media_file.h"
#include "pipeline/import/table.h"
#include "session/tiler.h"

/* One of the groups is in use, by the file's kind. */
struct open_file {
    struct input *input; /* NULL between files */
    int64_t items;       /* found so far */
    double fraction;     /* of the file that they cover, where that is known */
    bool whole;

    size_t page_values;
    struct buffer places; /* a uint64_t for each page */

    struct record_reader *records;
    double size_bytes;

    struct idx_reader *idx;
    struct idx_header header;

    struct table *table;
    struct shape row_shape;
    struct columns columns;
    struct arena arena;
};

struct item_reader {
    const struct inputs *inputs;
    const struct trained *trained;
    int opened;
    struct open_file file;
};

/* Both name the file in their errors. `next` gives TD_END after the last item. Any other failure
 * that it returns ends the file; one that concerns the item alone goes into the item. */
struct file_ops {
    enum td_status (*open)(struct open_file *file, const struct tensor_options *tensor,
                           struct td_error *err);
    enum td_status (*next)(struct open_file *file, struct item *item);
};

/* By the headers of a sound or a first page. 0 if they are bad, which loading will report. */
static size_t count_values(enum source_kind kind, struct byte_span bytes)
{
    struct td_error ignored;
    struct image_info image;
    struct sound_info sound;
    if (kind == SOURCE_SOUNDS && sound_probe(bytes.data, bytes.size, &sound, &ignored) == TD_OK)
        return shape_size(sound.shape);
    if (kind == SOURCE_IMAGES && image_probe(bytes.data, bytes.size, 0, &image, &ignored) == TD_OK)
        return shape_size(image.shape);
    return 0;
}

static enum td_status open_media(struct open_file *file, const struct tensor_options *tensor,
                                 struct td_error *err)
{
    struct byte_span bytes;
    TD_TRY(media_file_map(file->input->path, &bytes, err));
    file->page_values =
        file->whole ? count_values(file->input->kind, bytes) : shape_size(tensor->shape);
    enum td_status st = image_list_pages(bytes.data, bytes.size, &file->places, err);
    media_file_unmap(bytes);
    return st == TD_OK ? st : td_wrap(err, st, "%s", file->input->path);
}

static enum td_status next_page(struct open_file *file, struct item *item)
{
    item->pages = (int)(file->places.size / sizeof(uint64_t));
    if (file->items == item->pages)
        return TD_END;
    item->index = item->pages > 1 ? file->items + 1 : -1;
    item->place = ((const uint64_t *)file->places.data)[file->items];
    item->expected_values = file->page_values;
    file->fraction = (double)(file->items + 1) / item->pages;
    return TD_OK;
}

static enum td_status open_records(struct open_file *file, const struct tensor_options *tensor,
                                   struct td_error *err)
{
    (void)tensor;
    struct stat info;
    file->size_bytes = stat(file->input->path, &info) == 0 ? (double)info.st_size : 0;
    return record_reader_open(file->input->path, &file->records, err);
}

static enum td_status next_record(struct open_file *file, struct item *item)
{
    item->position = record_reader_tell(file->records);
    struct record record;
    enum td_status st = record_reader_next(file->records, &record, &item->error);
    if (st == TD_BAD_DATA) {
        item->status = st;
        return record_reader_skip_damage(file->records, &(struct td_error){{0}});
    }
    TD_TRY(st);
    item->index = item->position.index;
    /* An encoded picture's size is not known yet. This allows for a well compressed one. */
    if (item->whole)
        item->expected_values = 16 * record.size;
    file->fraction = (double)record_reader_stored_offset(file->records) / (file->size_bytes + 1);
    buffer_append(&item->record, record.data, record.size);
    return buffer_status(&item->record, &item->error);
}

static enum td_status allocate_samples(struct item *item, enum sample_type type, struct shape shape)
{
    item->expected_values = shape_size(shape);
    item->samples = (struct samples){type, shape, NULL};
    item->samples.data = malloc(samples_size_bytes(&item->samples));
    return item->samples.data ? TD_OK : td_no_memory(&item->error);
}

static enum td_status open_idx(struct open_file *file, const struct tensor_options *tensor,
                               struct td_error *err)
{
    (void)tensor;
    return idx_open(file->input->path, &file->idx, &file->header, err);
}

static enum td_status next_idx_item(struct open_file *file, struct item *item)
{
    TD_TRY(allocate_samples(item, file->header.type, file->header.shape));
    TD_TRY(idx_next(file->idx, item->samples.data, &item->error));
    item->index = file->items;
    file->fraction = (double)(file->items + 1) / (double)file->header.count;
    return TD_OK;
}

static enum td_status open_table(struct open_file *file, const struct tensor_options *tensor,
                                 struct td_error *err)
{
    enum td_status st = columns_append(&file->columns, tensor->feature, shape_size(tensor->shape),
                                       &file->arena, err);
    if (st == TD_BAD_JOB)
        return td_fail(err, TD_BAD_DATA, "%s: holds text, but the model's input is no table",
                       file->input->path);
    TD_TRY(st);
    file->row_shape = tensor->shape;
    return table_open(file->input->path, &file->columns, &file->table, err);
}

static enum td_status next_row(struct open_file *file, struct item *item)
{
    TD_TRY(table_next(file->table, &item->error));
    TD_TRY(allocate_samples(item, SAMPLE_FLOAT32, file->row_shape));
    item->index = file->items + 1;
    float *values = item->samples.data;
    for (int i = 0; item->status == TD_OK && i < file->columns.count; i++)
        item->status = table_number(file->table, i, &values[i], &item->error);
    return TD_OK;
}

static const struct file_ops ops[] = {
    [SOURCE_IMAGES] = {open_media, next_page},      [SOURCE_SOUNDS] = {open_media, next_page},
    [SOURCE_RECORDS] = {open_records, next_record}, [SOURCE_IDX] = {open_idx, next_idx_item},
    [SOURCE_CSV] = {open_table, next_row},
};

static void close_file(struct open_file *file)
{
    buffer_free(&file->places);
    record_reader_close(file->records);
    idx_close(file->idx);
    table_close(file->table);
    arena_free(&file->arena);
    *file = (struct open_file){0};
}

static enum td_status open_next_file(struct item_reader *reader, struct td_error *err)
{
    const struct trained *trained = reader->trained;
    struct input *input = reader->file.input = &reader->inputs->files[reader->opened++];
    if (input->problem)
        return td_fail(err, TD_BAD_DATA, "%s", input->problem);
    if (input->left_out)
        return TD_END;
    /* A model that learned from resized pictures knows things at that scale only. */
    bool resized = trained->options.fit == FIT_RESIZE && input->kind != SOURCE_SOUNDS;
    reader->file.whole =
        input->output && !resized && takes_any_size(trained->model, &trained->options);
    return ops[input->kind].open(&reader->file, &trained->options.input, err);
}

bool item_reader_next(struct item_reader *reader, struct item *item)
{
    struct open_file *file = &reader->file;
    while (file->input || reader->opened < reader->inputs->count) {
        enum td_status st = file->input ? TD_OK : open_next_file(reader, &item->error);
        item->input = file->input;
        item->index = -1;
        item->whole = file->whole;
        item->expected_values = shape_size(reader->trained->options.input.shape);
        if (st == TD_OK)
            st = ops[file->input->kind].next(file, item);
        if (st == TD_END && file->items == 0 && !file->input->left_out)
            st = td_fail(&item->error, TD_BAD_DATA, "%s: holds no examples", file->input->path);
        file->items++;
        item->files_done = reader->opened - 1 + file->fraction;
        if (st == TD_OK)
            return true;
        close_file(file);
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
        close_file(&reader->file);
    free(reader);
}
