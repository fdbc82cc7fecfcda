/* The job file's syntax: sections, keys, comments and quoted values. */
#include "config/draft.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "config/scan.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* comes with text pasted from a web page */
#define COMMENT_MARKS ";#"

struct reader {
    struct draft *draft;
    int line;
    enum section section; /* SECTION_COUNT before the first */
    bool bad_header;      /* so the keys below it cannot be judged */
    struct td_error *err;
};

static enum td_status read_header(struct reader *reader, char *line)
{
    char *after = line + 1, *name = trim(strsep(&after, "]"));
    if (!after)
        return td_fail(reader->err, TD_BAD_JOB, "the section's name lacks its closing `]`");
    after = trim(after);
    if (*after && !strchr(COMMENT_MARKS, *after))
        return td_fail(reader->err, TD_BAD_JOB, "\"%.100s\" follows the section's name", after);

    const char *word = strsep(&name, " \t");
    const char *label = name ? trim(name) : "";
    TD_TRY(draft_find_section(word, &reader->section, reader->err));
    if (reader->section == SECTION_LAYER)
        return draft_add_layer(reader->draft, label, reader->line, reader->err);
    if (*label)
        return td_fail(reader->err, TD_BAD_JOB, "[%s] takes no name; only layers do", word);
    return TD_OK;
}

/* Only a value that is one quoted whole loses its quotes. Within them, \xNN is a byte. */
static enum td_status unquote(char *text, struct td_error *err)
{
    if (text[0] != '"' && text[0] != '\'')
        return TD_OK;
    const char *close = strchr(text + 1, text[0]);
    if (!close)
        return td_fail(err, TD_BAD_JOB,
                       "the closing quote is missing (within quotes, write `;` as \\x3b and `#` as "
                       "\\x23)");
    if (close[1])
        return TD_OK;
    for (const char *next = text + 1; next < close; next++) {
        char byte = *next;
        if (next[0] == '\\' && next[1] == 'x' && isxdigit((unsigned char)next[2]) &&
            isxdigit((unsigned char)next[3])) {
            byte = (char)strtol((char[]){next[2], next[3], '\0'}, NULL, 16);
            next += 3;
        }
        if (!byte)
            return td_fail(err, TD_BAD_JOB, "a value cannot hold \\x00");
        *text++ = byte;
    }
    *text = '\0';
    return TD_OK;
}

static bool is_special(const char *text, size_t at)
{
    return iscntrl((unsigned char)text[at]) || strchr(COMMENT_MARKS "\"", text[at]) ||
           strncmp(text + at, "\\x", 2) == 0 || strncmp(text + at, NO_BREAK_SPACE, 2) == 0 ||
           (at > 0 && strncmp(text + at - 1, NO_BREAK_SPACE, 2) == 0);
}

void job_quote(const char *text, struct buffer *out)
{
    size_t length = strlen(text);
    bool plain = length == 0 || (text[0] != ' ' && text[0] != '\'' && text[length - 1] != ' ');
    for (size_t i = 0; i < length; i++)
        plain = plain && !is_special(text, i);
    if (plain) {
        buffer_append(out, text, length);
        return;
    }
    buffer_append(out, "\"", 1);
    for (size_t i = 0; i < length; i++)
        buffer_printf(out, is_special(text, i) ? "\\x%02x" : "%c", (unsigned char)text[i]);
    buffer_append(out, "\"", 1);
}

static enum td_status read_key(struct reader *reader, char *line)
{
    struct draft *draft = reader->draft;
    char *value = line, *key = trim(strsep(&value, "=:"));
    if (!value)
        return td_fail(reader->err, TD_BAD_JOB,
                       "expected `key = value`, a `[section]`, or a comment after # or ;");
    if (reader->section == SECTION_COUNT)
        return td_fail(reader->err, TD_BAD_JOB, "\"%.100s\" stands before the first [section]",
                       key);
    value = trim(value);
    TD_TRY(unquote(value, reader->err));
    struct layer_draft *layer =
        reader->section == SECTION_LAYER ? &draft->layers[draft->layer_count - 1] : NULL;
    return draft_set(draft, reader->section, layer, key, value, reader->line, reader->err);
}

/* Cuts off the comment and the spaces at both ends, in place. */
static char *clean_line(char *line)
{
    while (strncmp(line, BOM, strlen(BOM)) == 0)
        line += strlen(BOM);
    char *out = line;
    for (const char *next = line; *next; out++) {
        if (strchr(COMMENT_MARKS, *next) && (out == line || isspace((unsigned char)out[-1])))
            break;
        bool no_break = strncmp(next, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;
        *out = (char)(no_break ? ' ' : *next);
        next += no_break ? strlen(NO_BREAK_SPACE) : 1;
    }
    *out = '\0';
    return trim(line);
}

static enum td_status read_line(struct reader *reader, char *line)
{
    enum td_status st = TD_OK;
    if (line[0] == '[') {
        st = read_header(reader, line);
        reader->bad_header = st != TD_OK;
    } else if (line[0] && !reader->bad_header) {
        st = read_key(reader, line);
    }
    return st == TD_OK ? st : td_wrap(reader->err, st, "%s:%d", reader->draft->name, reader->line);
}

enum td_status draft_read(struct draft *draft, const char *text, struct td_error *err)
{
    char *rest = arena_strdup(draft->arena, text);
    draft->entries = arena_alloc(draft->arena, (size_t)option_count, sizeof *draft->entries);
    draft->layers = arena_alloc(draft->arena, MAX_LAYERS, sizeof *draft->layers);
    if (draft->arena->failed)
        return td_no_memory(err);

    struct reader reader = {.draft = draft, .line = 1, .section = SECTION_COUNT, .err = err};
    for (; *rest; reader.line++) {
        char *line = rest, *end = rest + strcspn(rest, "\r\n");
        rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
        *end = '\0';
        TD_TRY(draft_go_on(draft, read_line(&reader, clean_line(line)), err));
    }
    return TD_OK;
}
