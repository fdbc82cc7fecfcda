/* Record files, one after another. Training reads those itself, through pipeline/record_stream. */
#include <string.h>

#include "base/scoped.h"
#include "pipeline/import/source_reader.h"
#include "pipeline/label.h"
#include "pipeline/record/feature_list.h"
#include "pipeline/record/reader.h"
#include "pipeline/tensor_feature.h"

struct record_source {
    int opened;
    struct record_reader *reader;
    uint64_t earlier_bytes;                      /* of the files before the open one */
    struct byte_span keys[2 * TENSOR_KEY_COUNT]; /* the input's, then the target's */
    struct buffer scratch[2], joined[2];
};

static enum td_status open_records(struct source_reader *reader, struct td_error *err)
{
    static const char *const suffixes[TENSOR_KEY_COUNT] = {
        [TENSOR_VALUES] = "", [TENSOR_SHAPE] = "/shape", [TENSOR_TYPE] = "/type"};
    struct record_source *records = reader->state;
    const struct pipeline_options *options = reader->request.options;
    const struct listing *inputs = &reader->request.files->inputs;
    for (int i = 0; i < inputs->file_count; i++)
        reader->total += inputs->files[i].size_bytes;
    for (size_t i = 0; i < COUNT_OF(records->keys); i++) {
        const char *feature = (i < TENSOR_KEY_COUNT ? &options->input : &options->target)->feature;
        const char *key = arena_printf(&reader->arena, "%s%s", feature ? feature : "",
                                       suffixes[i % TENSOR_KEY_COUNT]);
        if (!key)
            return td_no_memory(err);
        records->keys[i] = (struct byte_span){(const uint8_t *)key, strlen(key)};
    }
    return TD_OK;
}

static enum td_status require_feature(struct byte_span record, const struct feature *feature,
                                      struct td_error *err)
{
    if (feature->kind != FEATURE_ABSENT)
        return TD_OK;
    SCOPED(buffer_free) struct buffer present = {0};
    example_describe(record, &present);
    return td_fail(err, TD_BAD_DATA, "missing; features present: %s", buffer_text(&present));
}

static enum td_status parse_tensor(const struct feature *found, const struct tensor_options *wanted,
                                   enum fit fit, struct buffer *scratch, struct part *part,
                                   struct td_error *err)
{
    struct tensor_feature tensor;
    TD_TRY(tensor_feature_parse(found, wanted, fit, &tensor, err));
    part->form = tensor.format == FORMAT_UNKNOWN ? PART_ARRAY : PART_PICTURE;
    part->bytes = tensor.feature.first;
    part->type = tensor.type;
    part->shape = tensor.shape;
    if (part->form == PART_PICTURE)
        return TD_OK;
    struct samples view;
    TD_TRY(tensor_feature_view(&tensor, scratch, &view, err));
    part->bytes = (struct byte_span){view.data, samples_size_bytes(&view)};
    return TD_OK;
}

/* The input comes as the whole record, and is left as the part that an error concerns. */
static enum td_status parse_record(struct source_reader *reader, struct source_item *item,
                                   struct td_error *err)
{
    struct record_source *records = reader->state;
    const struct pipeline_options *options = reader->request.options;
    enum wanted_target wanted = reader->request.files->wanted;
    struct part whole = item->input, target = whole;
    struct feature found[COUNT_OF(records->keys)], *second = &found[TENSOR_KEY_COUNT];
    TD_TRY(example_find(whole.bytes, records->keys, COUNT_OF(found), found, err));

    item->input.feature = options->input.feature;
    TD_TRY(feature_list_join(whole.bytes, item->input.feature, &records->joined[0], found, err));
    TD_TRY(require_feature(whole.bytes, found, err));
    TD_TRY(parse_tensor(found, &options->input, options->fit, records->scratch, &item->input, err));
    if (wanted == WANT_NO_TARGET)
        return TD_OK;
    item->input.feature = target.feature = options->target.feature;
    TD_TRY(feature_list_join(whole.bytes, target.feature, &records->joined[1], second, err));
    TD_TRY(require_feature(whole.bytes, second, err));
    struct buffer *scratch = &records->scratch[1];
    TD_TRY(wanted == WANT_LABEL
               ? label_parse(second, options->classes, options->target.raw_type, scratch,
                             &item->label, err)
               : parse_tensor(second, &options->target, options->fit, scratch, &target, err));
    item->input.feature = options->input.feature;
    item->target = wanted == WANT_LABEL ? (struct part){0} : target;
    return TD_OK;
}

/* By content only the input counts, if it can be found. */
static double lot_of_record(const struct source_reader *reader, struct byte_span record)
{
    struct record_source *records = reader->state;
    struct feature input;
    struct td_error ignored;
    if (reader->request.options->data.split_by == SPLIT_BY_CONTENT &&
        example_find(record, records->keys, 1, &input, &ignored) == TD_OK &&
        feature_list_join(record, reader->request.options->input.feature, &records->joined[0],
                          &input, &ignored) == TD_OK &&
        input.kind != FEATURE_ABSENT)
        record = input.list;
    return lot_of(record.data, record.size);
}

/* TD_END at the end of the open file. */
static enum td_status read_record(struct source_reader *reader, struct listed_file *file,
                                  struct source_item *item, struct td_error *err)
{
    struct record_source *records = reader->state;
    struct record record;
    item->index = record_reader_tell(records->reader).index;
    TD_TRY(item_outcome(item, record_reader_next(records->reader, &record, err)));
    if (item->bad) {
        struct td_error damage = *err;
        TD_TRY(record_reader_skip_damage(records->reader, err));
        *err = damage;
        return TD_OK;
    }
    reader->done = records->earlier_bytes + record_reader_stored_offset(records->reader);
    item->input = (struct part){PART_RECORD, file, .place = record.offset,
                                .bytes = {record.data, record.size}};
    item->lot = lot_of_record(reader, item->input.bytes);
    enum td_status st = reader->request.whole_records ? TD_OK : parse_record(reader, item, err);
    if (st == TD_BAD_DATA)
        part_error_prefix(item, &item->input, err);
    return item_outcome(item, st);
}

static enum td_status next_record(struct source_reader *reader, struct source_item *item,
                                  struct td_error *err)
{
    struct record_source *records = reader->state;
    const struct listing *inputs = &reader->request.files->inputs;
    while (records->reader || records->opened < inputs->file_count) {
        struct listed_file *file = &inputs->files[records->opened - (records->reader != NULL)];
        if (!records->reader) {
            records->opened++;
            TD_TRY(item_outcome(item, record_reader_open(file->path, &records->reader, err)));
        }
        enum td_status st = item->bad ? TD_OK : read_record(reader, file, item, err);
        if (st != TD_END)
            return st;
        record_reader_close(records->reader);
        records->reader = NULL;
        records->earlier_bytes += file->size_bytes;
    }
    return TD_END;
}

static void close_records(void *state)
{
    struct record_source *records = state;
    record_reader_close(records->reader);
    for (size_t i = 0; i < COUNT_OF(records->scratch); i++) {
        buffer_free(&records->scratch[i]);
        buffer_free(&records->joined[i]);
    }
}

const struct source_ops source_records = {
    .name = "records",
    .state_bytes = sizeof(struct record_source),
    .open = open_records,
    .next = next_record,
    .close = close_records,
};
