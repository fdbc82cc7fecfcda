#include "trainctl/init/label_tables.h"

#include <string.h>

#include "pipeline/import/file_column.h"
#include "trainctl/init/look.h"
#include "trainctl/init/words.h"

enum { MOST_TRIED_TABLES = 16 };

static enum td_status match(const struct findings *findings, const char *path,
                            const struct listing *files, struct file_column *out,
                            struct td_error *err)
{
    struct table *table;
    *out = (struct file_column){0};
    TD_TRY(table_open(path, findings->tables, NULL, &table, err));
    enum td_status st = file_column_find(files, table, 0, findings->progress, out, err);
    table_close(table);
    return st;
}

/* Keeps only the column's figures. A table that cannot be read names no file. */
static struct file_column try_match(const struct findings *findings, const char *path,
                                    const struct listing *files)
{
    struct file_column column;
    match(findings, path, files, &column, &(struct td_error){{0}});
    file_column_free(&column);
    return column;
}

static const char *find_table(struct findings *findings, const char *folder,
                              const struct listing *files, enum split split, bool by_name_only)
{
    const char *paths[MOST_TRIED_TABLES], *best = NULL;
    int count = find_tables(folder, paths, MOST_TRIED_TABLES, &findings->arena);
    int64_t best_score = 0;
    for (int i = 0; i < count; i++) {
        struct meaning meaning = name_meaning(basename(paths[i]));
        if (meaning.split != split && (by_name_only || meaning.split != SPLIT_COUNT))
            continue;
        struct file_column column = try_match(findings, paths[i], files);
        bool named = meaning.split == split || meaning.role == ROLE_TARGETS;
        int64_t score = column.matched + (named ? files->file_count : 0);
        if (column.matched > 1 && score > best_score &&
            (2 * column.matched > column.rows || 2 * column.matched > files->file_count)) {
            best = paths[i];
            best_score = score;
        }
    }
    return best;
}

const char *label_table_find(struct findings *findings, const char *folder,
                             const struct listing *files, enum split split)
{
    return find_table(findings, folder, files, split, false);
}

enum td_status label_table_study(struct findings *findings, const char *path,
                                 const struct listing *files, struct file_column *names,
                                 struct study *out, struct td_error *err)
{
    findings->tables = findings->asked.tables;
    TD_TRY(match(findings, path, files, names, err));
    TD_TRY(study_table(findings, path, names, out, err));
    if (names->column < out->count)
        out->columns[names->column].aside = true;
    return study_find_target(findings, out, err);
}

/* Its own table, or else that of the training data. But files that are numbered anew in each split
 * would match the very same rows of that. */
static const char *table_of_split(struct findings *findings, enum split split,
                                  const struct listing *training, const struct listing *files)
{
    const char *shared = findings->places[SPLIT_TRAIN].targets;
    const char *own = find_table(findings, findings->data, files, split, true);
    if (!own)
        own = find_table(findings, files->source, files, split, false);
    if (own)
        return own;
    struct file_column here = try_match(findings, shared, files);
    bool apart = here.matched + try_match(findings, shared, training).matched <= here.rows;
    return here.matched > 0 && apart ? shared : NULL;
}

enum td_status label_table_adopt(struct findings *findings, const struct study *study,
                                 const struct listing *files, struct td_error *err)
{
    struct place *places = findings->places;
    places[SPLIT_TRAIN].targets = study->path;
    bool tables_divide = name_meaning(basename(study->path)).split == SPLIT_TRAIN;
    for (enum split split = SPLIT_VALIDATION; split < SPLIT_COUNT; split++) {
        struct place *place = &places[split];
        struct listing own = {0};
        if (!place->inputs && tables_divide)
            place->targets = find_table(findings, findings->data, files, split, true);
        else if (place->inputs && listing_open(place->inputs, &own, err) == TD_OK)
            place->targets = table_of_split(findings, split, files, &own);
        listing_close(&own);
        if (place->targets && !place->inputs)
            place->inputs = places[SPLIT_TRAIN].inputs;
    }
    return study_adopt_target(findings, study, err);
}
