/* A CSV file, whose columns the job's features list. */
#include "pipeline/import/input_columns.h"
#include "pipeline/import/label_sets.h"
#include "pipeline/import/source_reader.h"

struct table_source {
    struct input_columns input;
    struct columns columns; /* the input's, then the target's or the label */
    struct table *table;
    float *row;
};

static enum td_status require_feature(const char *source, const char *section, const char *feature,
                                      struct td_error *err)
{
    return feature
               ? TD_OK
               : td_fail(err, TD_BAD_JOB, "%s: for a CSV file, [%s] feature must list the columns",
                         source, section);
}

enum td_status source_target_columns(struct source_reader *reader, const char *source,
                                     struct columns *columns, struct td_error *err)
{
    const struct tensor_options *target = &reader->request.options->target;
    size_t count = reader->request.files->wanted == WANT_LABEL ? 1 : shape_size(target->shape);
    TD_TRY(require_feature(source, "target", target->feature, err));
    enum td_status st = columns_append(columns, target->feature, count, &reader->arena, err);
    if (st == TD_BAD_JOB && source_wants_label_sets(reader) &&
        columns_append(columns, target->feature, 1, &reader->arena, &(struct td_error){{0}}) ==
            TD_OK)
        return TD_OK;
    return st == TD_OK ? st : td_wrap(err, st, "%s is read as CSV: [target]", source);
}

bool source_wants_label_sets(const struct source_reader *reader)
{
    const struct pipeline_options *options = reader->request.options;
    return reader->request.files->wanted == WANT_TENSOR && options->classes &&
           !shape_is_spatial(options->target.shape);
}

enum td_status source_survey_targets(struct source_reader *reader, struct table *table,
                                     const struct columns *columns, int first, const char *source,
                                     struct td_error *err)
{
    const struct progress *progress = reader->request.progress;
    if (source_wants_label_sets(reader))
        return label_sets_survey(&reader->labels, table, columns, first, progress, err);
    TD_TRY(labels_collect(&reader->labels, table, first, progress, err));
    return labels_number_column(&reader->labels, source, err);
}

enum td_status source_read_target(const struct source_reader *reader, struct table *table,
                                  int first, int *label, float *values, struct td_error *err)
{
    if (reader->request.files->wanted == WANT_LABEL)
        return labels_read(&reader->labels, table, first, label, err);
    if (source_wants_label_sets(reader))
        return label_sets_read(&reader->labels, table, first, values, err);
    for (int i = 0; i < (int)shape_size(reader->request.options->target.shape); i++)
        TD_TRY(table_number(table, first + i, &values[i], err));
    return TD_OK;
}

static enum td_status open_table(struct source_reader *reader, struct td_error *err)
{
    struct table_source *csv = reader->state;
    const struct pipeline_options *options = reader->request.options;
    const struct source_files *files = reader->request.files;
    const char *path = files->inputs.files[0].path;
    TD_TRY(require_feature(files->inputs.source, "input", options->input.feature, err));
    enum td_status st = input_columns_parse(options, &reader->arena, &csv->input, err);
    if (st != TD_OK)
        return td_wrap(err, st, "%s is read as CSV: [input]", files->inputs.source);
    csv->columns = csv->input.columns;
    if (files->wanted != WANT_NO_TARGET)
        TD_TRY(source_target_columns(reader, files->inputs.source, &csv->columns, err));
    csv->row = arena_alloc(&reader->arena,
                           shape_size(options->input.shape) + shape_size(options->target.shape),
                           sizeof *csv->row);
    TD_TRY(csv->row ? table_open(path, options->data.tables, &csv->columns, &csv->table, err)
                    : td_no_memory(err));
    if (files->wanted != WANT_LABEL && !source_wants_label_sets(reader))
        return TD_OK;
    TD_TRY(source_survey_targets(reader, csv->table, &csv->columns, csv->input.columns.count,
                                 files->inputs.source, err));
    table_close(csv->table);
    return table_open(path, options->data.tables, &csv->columns, &csv->table, err);
}

static enum td_status read_row(struct source_reader *reader, struct source_item *item,
                               struct td_error *err)
{
    struct table_source *csv = reader->state;
    const struct pipeline_options *options = reader->request.options;
    const struct source_files *files = reader->request.files;
    float *target = csv->row + shape_size(options->input.shape);
    TD_TRY(input_columns_read(&csv->input, csv->table, csv->row, err));
    if (files->wanted != WANT_NO_TARGET)
        TD_TRY(source_read_target(reader, csv->table, csv->input.columns.count, &item->label,
                                  target, err));
    item->input = part_of_numbers(files->inputs.files, csv->row, options->input.shape);
    if (files->wanted == WANT_TENSOR)
        item->target = part_of_numbers(files->inputs.files, target, options->target.shape);
    item->lot = lot_of(item->input.bytes.data, item->input.bytes.size);
    return TD_OK;
}

static enum td_status next_row(struct source_reader *reader, struct source_item *item,
                               struct td_error *err)
{
    TD_TRY(table_next(((struct table_source *)reader->state)->table, err));
    item->index = (int64_t)++reader->done;
    return item_outcome(item, read_row(reader, item, err));
}

static void close_table(void *state)
{
    table_close(((struct table_source *)state)->table);
}

const struct source_ops source_table = {
    .name = "a CSV file",
    .unit = "row",
    .state_bytes = sizeof(struct table_source),
    .open = open_table,
    .next = next_row,
    .close = close_table,
};
