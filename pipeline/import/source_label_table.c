/* Pictures or sounds, whose labels or numbers are in a table that names them. */
#include <string.h>

#include "pipeline/import/file_column.h"
#include "pipeline/import/source_folder.h"

struct label_table {
    struct source_reader *reader;
    struct columns columns; /* of the target */
    struct table *table;
    struct file_column names;
    struct folder_entry *entries; /* [files of the listing] */
};

static enum td_status reopen(struct label_table *labels, struct td_error *err)
{
    table_close(labels->table);
    const struct source_request *request = &labels->reader->request;
    return table_open(request->files->targets.files[0].path, request->options->data.tables,
                      &labels->columns, &labels->table, err);
}

/* Whether the job gives this path for another split too. */
static bool is_shared(const char *const paths[static SPLIT_COUNT], const char *path)
{
    struct stat own, other;
    int uses = 0;
    for (enum split split = 0; split < SPLIT_COUNT; split++)
        uses += paths[split] && (strcmp(paths[split], path) == 0 ||
                                 (stat(path, &own) == 0 && stat(paths[split], &other) == 0 &&
                                  own.st_dev == other.st_dev && own.st_ino == other.st_ino));
    return uses > 1;
}

/* A file may be listed again, with the same target. */
static enum td_status read_target(struct label_table *labels, int file, struct td_error *err)
{
    struct source_reader *reader = labels->reader;
    struct folder_entry entry = {.files.input = &reader->request.files->inputs.files[file]};
    size_t size = shape_size(reader->request.options->target.shape) * sizeof(float);
    float *values = NULL;
    if (reader->request.files->wanted != WANT_LABEL &&
        !(values = arena_alloc(&reader->arena, size, 1)))
        return td_no_memory(err);
    entry.values = values;
    TD_TRY(source_read_target(reader, labels->table, 0, &entry.label, values, err));
    struct folder_entry *kept = &labels->entries[file];
    if (!kept->files.input)
        *kept = entry;
    if (kept->label == entry.label && (!entry.values || !memcmp(kept->values, entry.values, size)))
        return TD_OK;
    td_error_set(err, "an earlier row gives %s another target", entry.files.input->name);
    table_error_prefix(labels->table, 0, err);
    return TD_BAD_DATA;
}

static enum td_status read_rows(struct label_table *labels, struct td_error *err)
{
    struct source_reader *reader = labels->reader;
    bool shared =
        is_shared(reader->request.options->data.targets, reader->request.files->targets.source);
    enum td_status st;
    while ((st = table_next(labels->table, err)) == TD_OK) {
        int file;
        st = file_column_read(&labels->names, labels->table, &file, err);
        if (st == TD_OK)
            st = read_target(labels, file, err);
        if (st != TD_OK && st != TD_BAD_DATA)
            return st;
        if (st != TD_OK && !(shared && file == NO_SUCH_FILE))
            folder_add_problem(reader, err->message);
    }
    return st == TD_END ? TD_OK : st;
}

static enum td_status match_files(struct label_table *labels, struct td_error *err)
{
    struct source_reader *reader = labels->reader;
    const struct source_request *request = &reader->request;
    const struct listing *inputs = &request->files->inputs;
    const char *source = request->files->targets.source;
    TD_TRY(source_target_columns(reader, source, &labels->columns, err));
    TD_TRY(reopen(labels, err));
    TD_TRY(file_column_find(inputs, labels->table, labels->columns.count, request->progress,
                            &labels->names, err));
    if (request->files->wanted == WANT_LABEL || source_wants_label_sets(reader)) {
        reader->labels.numbers_may_be_names = true;
        TD_TRY(reopen(labels, err));
        TD_TRY(file_column_filter(&labels->names, labels->table, err));
        TD_TRY(source_survey_targets(reader, labels->table, &labels->columns, 0, source, err));
    }
    labels->entries =
        arena_alloc(&reader->arena, (size_t)inputs->file_count, sizeof *labels->entries);
    TD_TRY(labels->entries ? reopen(labels, err) : td_no_memory(err));
    TD_TRY(table_include_all(labels->table, err));
    TD_TRY(read_rows(labels, err));

    struct remark unlisted = {0};
    for (int i = 0; i < inputs->file_count; i++)
        if (labels->entries[i].files.input)
            folder_add(reader, labels->entries[i]);
        else if (!is_shared(request->options->data.sources, inputs->source))
            remark_add(&unlisted, inputs->files[i].path);
    folder_warn(reader, unlisted, "left out, as the table gives it no target");
    return TD_OK;
}

static enum td_status open_label_table(struct source_reader *reader, struct td_error *err)
{
    struct label_table labels = {.reader = reader};
    TD_TRY(folder_begin(reader, err));
    enum td_status st = match_files(&labels, err);
    table_close(labels.table);
    file_column_free(&labels.names);
    return st;
}

const struct source_ops source_label_table = FOLDER_OPS("a table of labels", open_label_table);
