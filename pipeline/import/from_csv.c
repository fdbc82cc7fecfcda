#include <stdlib.h>
#include <string.h>

#include "pipeline/import/spool.h"
#include "pipeline/import/table.h"
#include "pipeline/import/walk.h"

enum { SPARE_LABELS = 1000 }; /* distinct ones beyond the job's classes that are worth counting */

/* A row of the spool is a float for each column: the input's, then the target's or the label. */
struct csv_import {
    struct import *import;
    struct columns columns;
    int inputs;
    struct table *table;
    struct spool spool;

    const char **labels; /* the distinct ones, in byte order; none if they are numbers */
    int label_count;
    int *numbers; /* their classes */
};

static enum td_status fail_on_columns(const struct import *import, enum td_status st,
                                      const char *section, struct td_error *err)
{
    return td_wrap(err, st, "%s is read as CSV: [%s]", import->inputs.source, section);
}

static enum td_status list_columns(struct csv_import *csv, struct td_error *err)
{
    struct import *import = csv->import;
    const struct pipeline_options *options = import->options;
    if (!options->input.feature || (!options->target.feature && !options->target_is_input))
        return td_fail(err, TD_BAD_JOB, "%s: for a CSV file, [%s] feature must list the columns",
                       import->inputs.source, options->input.feature ? "target" : "input");
    enum td_status st = columns_append(&csv->columns, options->input.feature,
                                       shape_size(options->input.shape), &import->arena, err);
    if (st != TD_OK)
        return fail_on_columns(import, st, "input", err);
    csv->inputs = csv->columns.count;
    if (!options->target_is_input)
        st = columns_append(&csv->columns, options->target.feature,
                            options->classes ? 1 : shape_size(options->target.shape),
                            &import->arena, err);
    return st == TD_OK ? st : fail_on_columns(import, st, "target", err);
}

static enum td_status reopen(struct csv_import *csv, struct td_error *err)
{
    table_close(csv->table);
    return table_open(csv->import->inputs.files[0].path, &csv->columns, &csv->table, err);
}

static enum td_status next_row(struct csv_import *csv, struct td_error *err)
{
    if (!progress_update(csv->import->request->progress, "reading CSV", (uint64_t)csv->spool.count,
                         0))
        return TD_CANCELLED;
    return table_next(csv->table, err);
}

static const char **find_label(const struct csv_import *csv, const char *text)
{
    return (const char **)bsearch((const void *)&text, (const void *)csv->labels,
                                  (size_t)csv->label_count, sizeof *csv->labels, compare_strings);
}

static enum td_status add_label(struct csv_import *csv, const char *text, struct td_error *err)
{
    const char *copy = arena_strdup(&csv->import->arena, text);
    if (!copy)
        return td_no_memory(err);
    int at = csv->label_count++;
    for (; at > 0 && strcmp(csv->labels[at - 1], copy) > 0; at--)
        csv->labels[at] = csv->labels[at - 1];
    csv->labels[at] = copy;
    return TD_OK;
}

/* Labels are names if most are no numbers. A few words among numbers are bad cells, unless the
 * job's count of classes is exactly theirs. */
static bool labels_are_names(const struct csv_import *csv, int words)
{
    const struct class_names *known = csv->import->known_classes;
    if (known && known->count > 0)
        return true;
    return 2 * words > csv->label_count ||
           (words > 0 && !known && csv->label_count == csv->import->options->classes);
}

static enum td_status collect_labels(struct csv_import *csv, struct td_error *err)
{
    struct import *import = csv->import;
    int most = import->options->classes + SPARE_LABELS, words = 0;
    csv->labels = (const char **)arena_alloc(&import->arena, (size_t)most, sizeof *csv->labels);
    csv->numbers = arena_alloc(&import->arena, (size_t)most, sizeof *csv->numbers);
    if (!csv->labels || !csv->numbers)
        return td_no_memory(err);
    TD_TRY(reopen(csv, err));
    enum td_status st;
    while ((st = next_row(csv, err)) == TD_OK && csv->label_count < most) {
        const char *text;
        float number;
        if (table_text(csv->table, csv->inputs, &text, err) != TD_OK || find_label(csv, text))
            continue;
        words += table_number(csv->table, csv->inputs, &number, err) != TD_OK;
        TD_TRY(add_label(csv, text, err));
    }
    if (st != TD_OK && st != TD_END)
        return st;
    if (labels_are_names(csv, words))
        return import_number_classes(import, csv->labels, csv->label_count, csv->numbers, err);
    csv->label_count = 0;
    return TD_OK;
}

static enum td_status read_label(struct csv_import *csv, float *out, struct td_error *err)
{
    enum td_status st = TD_OK;
    if (csv->label_count == 0) {
        TD_TRY(table_number(csv->table, csv->inputs, out, err));
        st = import_check_label(csv->import, *out, err);
    } else {
        const char *text;
        TD_TRY(table_text(csv->table, csv->inputs, &text, err));
        const char **found = find_label(csv, text);
        *out = found ? (float)csv->numbers[found - csv->labels] : -1;
        if (*out < 0)
            st = import_fail_on_class(csv->import, text, err);
    }
    if (st != TD_OK)
        table_error_prefix(csv->table, csv->inputs, err);
    return st;
}

static enum td_status spool_row(struct csv_import *csv, float *row, struct td_error *err)
{
    bool labelled = csv->import->options->classes > 0;
    for (int i = 0; i < csv->columns.count - labelled; i++)
        TD_TRY(table_number(csv->table, i, &row[i], err));
    if (labelled)
        TD_TRY(read_label(csv, &row[csv->inputs], err));
    return import_takes(csv->import, row, (size_t)csv->inputs * sizeof *row)
               ? spool_add(&csv->spool, row, 1, err)
               : TD_OK;
}

static enum td_status write_row(const void *context, int64_t index, struct buffer *scratch,
                                struct shard *shard, struct td_error *err)
{
    const struct csv_import *csv = context;
    const struct pipeline_options *options = csv->import->options;
    TD_TRY(spool_read(&csv->spool, index, 1, scratch, err));
    float *row = (float *)scratch->data;
    struct stored_tensor target = {0},
                         input = {.form = STORED_FLOATS,
                                  .samples = {SAMPLE_FLOAT32, options->input.shape, row}};
    if (options->classes)
        target = (struct stored_tensor){.form = STORED_LABEL, .label = (int64_t)row[csv->inputs]};
    else if (!options->target_is_input)
        target = (struct stored_tensor){
            .form = STORED_FLOATS,
            .samples = {SAMPLE_FLOAT32, options->target.shape, row + csv->inputs}};
    return shard_add_example(shard, &input, &target, err);
}

static enum td_status convert(struct csv_import *csv, struct td_error *err)
{
    struct import *import = csv->import;
    TD_TRY(list_columns(csv, err));
    if (import->options->classes)
        TD_TRY(collect_labels(csv, err));
    float *row = arena_alloc(&import->arena, (size_t)csv->columns.count, sizeof *row);
    if (!row)
        return td_no_memory(err);
    TD_TRY(spool_open(&csv->spool, import->dir, (size_t)csv->columns.count * sizeof *row, err));
    TD_TRY(reopen(csv, err));
    enum td_status st;
    while ((st = next_row(csv, err)) == TD_OK)
        TD_TRY(import_tolerate_once(import, spool_row(csv, row, err), err));
    if (st != TD_END)
        return st;
    return spool_write_shards(&csv->spool, import,
                              (struct items){.write = write_row, .context = csv}, err);
}

enum td_status import_csv(struct import *import, struct td_error *err)
{
    struct csv_import csv = {.import = import, .spool.fd = -1};
    enum td_status st = convert(&csv, err);
    spool_close(&csv.spool);
    table_close(csv.table);
    return st;
}
