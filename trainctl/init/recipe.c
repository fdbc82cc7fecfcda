#include "trainctl/init/recipe.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/scoped.h"
#include "base/text.h"

enum { PAGE_WIDTH = 100, COMMENT_COLUMN = 28 };

/* A key with its value, the start of a layer (a value alone), or a comment (neither). */
struct line {
    enum section section;
    const char *key, *value, *why;
};

const char *recipe_format(struct recipe *recipe, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    const char *kept = length < 0 ? NULL : arena_strdup(&recipe->arena, text);
    if (length >= 0)
        free(text);
    recipe->arena.failed |= !kept;
    return kept ? kept : "";
}

void recipe_set(struct recipe *recipe, enum section section, const char *key, const char *value,
                const char *why)
{
    buffer_append(&recipe->lines, &(struct line){section, key, value, why}, sizeof(struct line));
}

void recipe_set_number(struct recipe *recipe, enum section section, const char *key, double value,
                       const char *why)
{
    recipe_set(recipe, section, key, recipe_format(recipe, "%.10g", value), why);
}

void recipe_unset(struct recipe *recipe, enum section section, const char *key)
{
    struct line *lines = (struct line *)recipe->lines.data;
    size_t count = recipe->lines.size / sizeof *lines, kept = 0;
    for (size_t i = 0; i < count; i++)
        if (lines[i].section != section || !lines[i].key || strcmp(lines[i].key, key) != 0)
            lines[kept++] = lines[i];
    recipe->lines.size = kept * sizeof *lines;
}

void recipe_comment(struct recipe *recipe, enum section section, const char *text)
{
    recipe_set(recipe, section, NULL, NULL, text);
}

void recipe_begin_layer(struct recipe *recipe, const char *name, const char *why)
{
    recipe_set(recipe, SECTION_LAYER, NULL, name, why);
}

/* Users' names cannot end a comment's line: they are made printable first. */
static void print_comment(const char *raw, struct buffer *out)
{
    char printable[4096];
    const char *text = text_printable(printable, sizeof printable, raw);
    do {
        size_t length = strlen(text);
        const char *space = length > PAGE_WIDTH - 2 ? memrchr(text, ' ', PAGE_WIDTH - 1) : NULL;
        if (length > PAGE_WIDTH - 2)
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        buffer_printf(out, "#%s%.*s\n", length ? " " : "", (int)length, text);
        text += length + (text[length] == ' ');
    } while (*text);
}

/* Bytes that are not UTF-8 become \xNN, which a job file reads within quotes. */
static void print_value(const char *value, struct buffer *out)
{
    SCOPED(buffer_free) struct buffer quoted = {0}, room = {0};
    job_quote(value, &quoted);
    char *text = buffer_extend(&room, 4 * quoted.size + 1);
    if (text) {
        bool escaped =
            strcmp(text_printable(text, room.size, buffer_text(&quoted)), buffer_text(&quoted));
        buffer_printf(out, escaped && text[0] != '"' ? "\"%s\"" : "%s", text);
    }
    out->failed |= quoted.failed || room.failed;
}

static void print_key(const struct line *line, struct buffer *out)
{
    SCOPED(buffer_free) struct buffer text = {0};
    buffer_printf(&text, "%s = ", line->key);
    print_value(line->value, &text);
    char why[4096];
    text_printable(why, sizeof why, line->why ? line->why : "");
    size_t column = text.size > COMMENT_COLUMN ? text.size : COMMENT_COLUMN;
    if (*why && column + strlen(" # ") + strlen(why) <= PAGE_WIDTH) {
        buffer_printf(out, "%-*s # %s\n", (int)column, buffer_text(&text), why);
    } else {
        if (*why)
            print_comment(line->why, out);
        buffer_printf(out, "%s\n", buffer_text(&text));
    }
    out->failed |= text.failed;
}

static void print_section(const struct recipe *recipe, enum section section, struct buffer *out)
{
    const struct line *lines = (const struct line *)recipe->lines.data;
    bool begun = section == RECIPE_PREFACE || section == SECTION_LAYER;
    for (size_t i = 0; i < recipe->lines.size / sizeof *lines; i++) {
        const struct line *line = &lines[i];
        if (line->section != section)
            continue;
        if (!begun)
            buffer_printf(out, "\n[%s]\n", section_names[section]);
        begun = true;
        if (line->key) {
            print_key(line, out);
            continue;
        }
        if (line->value)
            buffer_printf(out, "\n");
        if (line->why)
            print_comment(line->why, out);
        if (line->value)
            buffer_printf(out, "[layer %s]\n", line->value);
    }
}

enum td_status recipe_print(const struct recipe *recipe, struct buffer *out, struct td_error *err)
{
    if (recipe->lines.failed || recipe->arena.failed)
        return td_no_memory(err);
    print_section(recipe, RECIPE_PREFACE, out);
    for (enum section section = 0; section < SECTION_COUNT; section++)
        print_section(recipe, section, out);
    return buffer_status(out, err);
}

void recipe_free(struct recipe *recipe)
{
    buffer_free(&recipe->lines);
    arena_free(&recipe->arena);
}
