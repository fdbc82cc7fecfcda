#include "pipeline/import/file_column.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/checksum.h"
#include "pipeline/import/names.h"

/* How surely a cell that is spelled so means a file. Any column of row numbers matches files that
 * are numbered. */
enum weight { WEIGHT_NUMBER = 1, WEIGHT_STEM = 2, WEIGHT_NAME = 4 };

/* One way to spell a file. */
struct key {
    const char *text;
    int file;
    enum weight weight;
    bool whole; /* its path below the folder, so that it does not depend on being the only one */
};

static int compare_keys(const void *a, const void *b)
{
    return strcasecmp(((const struct key *)a)->text, ((const struct key *)b)->text);
}

static const char *without_zeros(const char *text)
{
    if (text[strspn(text, "0123456789")] == '\0')
        while (text[0] == '0' && text[1])
            text++;
    return text;
}

static void add_keys(struct file_column *out, int file, const char *name, bool whole)
{
    const char *stem = arena_printf(&out->arena, "%.*s", (int)stem_length(name), name);
    if (!stem)
        return;
    struct key keys[] = {{name, file, WEIGHT_NAME, whole},
                         {stem, file, WEIGHT_STEM, whole},
                         {without_zeros(stem), file, WEIGHT_NUMBER, whole}};
    buffer_append(&out->keys, keys, sizeof keys - (keys[2].text == stem) * sizeof *keys);
}

/* A key that begins with a slash has the name of the folder itself first. */
static enum td_status index_files(struct file_column *out, struct td_error *err)
{
    for (int i = 0; i < out->listing->file_count; i++) {
        const struct listed_file *file = &out->listing->files[i];
        const char *folder = file->name;
        for (int slashes = 0; folder > file->path && slashes < 2;)
            slashes += *--folder == '/';
        const char *rooted = name_composed(&out->arena, folder);
        const char *name = name_composed(&out->arena, file->name);
        if (!rooted || !name)
            break;
        add_keys(out, i, rooted, true);
        add_keys(out, i, name, true);
        if (basename(name) != name)
            add_keys(out, i, basename(name), false);
    }
    if (out->arena.failed || out->keys.failed)
        return td_no_memory(err);
    qsort(out->keys.data, out->keys.size / sizeof(struct key), sizeof(struct key), compare_keys);
    return TD_OK;
}

/* The key that the text fits best, or NULL; and one of another file that it fits as well. */
struct match {
    const struct key *key, *rival;
};

static struct match find_key(const struct file_column *column, const char *text)
{
    const struct key *keys = (const struct key *)column->keys.data;
    size_t count = column->keys.size / sizeof *keys, low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcasecmp(keys[middle].text, text) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    struct match match = {0};
    int best = 0;
    for (const struct key *key = keys + low; key < keys + count && !strcasecmp(key->text, text);
         key++) {
        int fit = 4 * (int)key->weight + 2 * (strcmp(key->text, text) == 0) + key->whole;
        if (fit > best)
            match = (struct match){key, NULL};
        else if (match.key && fit == best && key->file != match.key->file)
            match.rival = key;
        best = fit > best ? fit : best;
    }
    return match;
}

static struct match match_cell(const struct file_column *column, const char *cell)
{
    char path[PATH_MAX + 1];
    snprintf(path, sizeof path, "/%s", cell);
    for (char *slash = path; (slash = strchr(slash, '\\'));)
        *slash = '/';
    const char *name = path + 1;
    while (strncmp(name, "./", 2) == 0)
        name += 2;
    struct match match = find_key(column, name);
    for (const char *slash = path; !match.key && slash; slash = strchr(slash + 1, '/'))
        match = find_key(column, slash);
    return match;
}

/* What speaks for one column. */
struct evidence {
    int64_t score;
    int files;
    uint64_t answers; /* a hash of each row's file */
    uint8_t *seen;    /* [files of the listing]; NULL until it names one */
};

static void weigh_cell(struct file_column *out, const char *header, const char *cell,
                       struct evidence *evidence)
{
    const struct key *key = match_cell(out, cell).key;
    if (key && !evidence->seen)
        evidence->seen = arena_alloc(&out->arena, (size_t)out->listing->file_count, 1);
    if (!key || !evidence->seen || evidence->seen[key->file])
        return;
    evidence->seen[key->file] = true;
    evidence->files++;
    /* A column without a name is most often one of row numbers. */
    evidence->score += *header || key->weight == WEIGHT_NAME ? 4 * key->weight : 1;
    evidence->answers =
        hash_extend(evidence->answers, (int64_t[]){out->rows, key->file}, 2 * sizeof(int64_t));
}

static enum td_status choose(struct file_column *out, const struct table *table, int first,
                             const struct evidence *all, struct td_error *err)
{
    const struct columns *columns = table_columns(table);
    int best = first;
    for (int i = first; i < columns->count; i++)
        best = all[i].score > all[best].score ? i : best;
    if (all[best].score == 0)
        return td_fail(err, TD_BAD_DATA, "%s: no column names the files of %s, such as %s",
                       table_path(table), out->listing->source, out->listing->files[0].name);
    for (int i = first; i < columns->count; i++)
        if (10 * all[i].score >= 9 * all[best].score && all[i].answers != all[best].answers)
            return td_fail(err, TD_BAD_DATA,
                           "%s: the columns %s and %s both name files of %s, but not the same "
                           "ones; remove one, or give the files' extensions in the other",
                           table_path(table), columns->names[best], columns->names[i],
                           out->listing->source);
    out->column = best;
    out->matched = all[best].files;
    const struct key *own = match_cell(out, columns->names[best]).key;
    out->names_itself = own && !all[best].seen[own->file] && own->weight != WEIGHT_NUMBER;
    return TD_OK;
}

enum td_status file_column_find(const struct listing *listing, struct table *table, int first,
                                const struct progress *progress, struct file_column *out,
                                struct td_error *err)
{
    out->listing = listing;
    TD_TRY(index_files(out, err));
    TD_TRY(table_include_all(table, err));
    const struct columns *columns = table_columns(table);
    struct evidence *all = arena_alloc(&out->arena, (size_t)columns->count + 1, sizeof *all);
    enum td_status st = TD_OK;
    for (; !out->arena.failed && (st = table_next(table, err)) == TD_OK; out->rows++) {
        if (!progress_update(progress, "matching files", 0, 0))
            return TD_CANCELLED;
        const char *cell;
        for (int i = first; i < columns->count; i++)
            if (*(cell = table_cell(table, i)))
                weigh_cell(out, columns->names[i], cell, &all[i]);
    }
    if (!all || out->arena.failed)
        return td_no_memory(err);
    return st == TD_END ? choose(out, table, first, all, err) : st;
}

void file_column_free(struct file_column *column)
{
    buffer_free(&column->keys);
    arena_free(&column->arena);
}

static bool names_a_file(const struct table *table, const void *column)
{
    return match_cell(column, table_cell(table, ((const struct file_column *)column)->column)).key;
}

enum td_status file_column_filter(const struct file_column *column, struct table *table,
                                  struct td_error *err)
{
    table_filter(table, names_a_file, column);
    return table_include_all(table, err);
}

enum td_status file_column_read(const struct file_column *column, const struct table *table,
                                int *out, struct td_error *err)
{
    const char *cell;
    *out = BAD_FILE_CELL;
    TD_TRY(table_text(table, column->column, &cell, err));
    struct match match = match_cell(column, cell);
    if (match.key && !match.rival) {
        *out = match.key->file;
        return TD_OK;
    }
    if (match.key) {
        const struct listed_file *files = column->listing->files;
        td_error_set(err, "\"%.200s\" could be %s or %s; give the whole path", cell,
                     files[match.key->file].name, files[match.rival->file].name);
    } else {
        *out = NO_SUCH_FILE;
        td_error_set(err, "\"%.200s\" is not among the files of %s", cell, column->listing->source);
    }
    table_error_prefix(table, column->column, err);
    return TD_BAD_DATA;
}
