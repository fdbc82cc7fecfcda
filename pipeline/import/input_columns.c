#include "pipeline/import/input_columns.h"

#include <string.h>

#include "pipeline/import/names.h"

/* The word, if the category is COLUMN=WORD; or NULL. */
static const char *word_of(const char *category, const char *column)
{
    size_t length = strlen(column);
    if (strncmp(category, column, length) != 0)
        return NULL;
    const char *sign = category + length + strspn(category + length, " ");
    return *sign == '=' ? sign + 1 + strspn(sign + 1, " ") : NULL;
}

static enum td_status assign_words(const struct columns *categories, struct arena *arena,
                                   struct input_columns *out, struct td_error *err)
{
    for (int i = 0; i < categories->count; i++) {
        const char *word = NULL;
        int column = 0;
        while (column < out->columns.count &&
               !(word = word_of(categories->names[i], out->columns.names[column])))
            column++;
        if (!word)
            return td_fail(err, TD_BAD_JOB,
                           "categories has \"%.80s\", which is not COLUMN=WORD for a column of "
                           "`feature`",
                           categories->names[i]);
        struct columns *words = &out->words[column];
        if (!words->names)
            words->names =
                (const char **)arena_alloc(arena, (size_t)(categories->count - i), sizeof(char *));
        if (!words->names)
            return td_no_memory(err);
        words->names[words->count++] = word;
    }
    return TD_OK;
}

enum td_status input_columns_parse(const struct pipeline_options *options, struct arena *arena,
                                   struct input_columns *out, struct td_error *err)
{
    size_t size = shape_size(options->input.shape), values = 0;
    struct columns categories = {0};
    *out = (struct input_columns){0};
    TD_TRY(columns_append(&out->columns, options->input.feature,
                          options->categories ? ANY_COLUMN_COUNT : size, arena, err));
    if (options->categories)
        TD_TRY(columns_append(&categories, options->categories, ANY_COLUMN_COUNT, arena, err));
    out->words = arena_alloc(arena, (size_t)out->columns.count + 1, sizeof *out->words);
    TD_TRY(out->words ? assign_words(&categories, arena, out, err) : td_no_memory(err));
    for (int i = 0; i < out->columns.count; i++)
        values += out->words[i].count > 0 ? (size_t)out->words[i].count : 1;
    return values == size ? TD_OK
                          : td_fail(err, TD_BAD_JOB,
                                    "feature and categories give %zu values, but the shape has %zu",
                                    values, size);
}

/* -1 if there is none. */
static int find_word(const struct columns *words, const char *cell)
{
    for (int i = 0; i < words->count; i++)
        if (strcmp(words->names[i], cell) == 0)
            return i;
    for (int i = 0; i < words->count; i++)
        if (names_are_alike(words->names[i], cell))
            return i;
    return -1;
}

static enum td_status read_word(const struct columns *words, const struct table *table, int column,
                                float *out, struct td_error *err)
{
    const char *cell = table_cell(table, column);
    int found = find_word(words, cell);
    if (*cell || found < 0) /* an empty cell can be a category */
        TD_TRY(table_text(table, column, &cell, err));
    if (found < 0) {
        td_error_set(err, "\"%.80s\" is not among the job's [input] categories", cell);
        table_error_prefix(table, column, err);
        return TD_BAD_DATA;
    }
    for (int i = 0; i < words->count; i++)
        out[i] = i == found ? 1 : 0;
    return TD_OK;
}

enum td_status input_columns_read(const struct input_columns *input, struct table *table,
                                  float *out, struct td_error *err)
{
    for (int i = 0; i < input->columns.count; i++) {
        const struct columns *words = &input->words[i];
        TD_TRY(words->count > 0 ? read_word(words, table, i, out, err)
                                : table_number(table, i, out, err));
        out += words->count > 0 ? words->count : 1;
    }
    return TD_OK;
}
