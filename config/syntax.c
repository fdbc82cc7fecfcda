/* The job file's syntax: INI as inih reads it, and quoted values. */
#include "config/draft.h"

#include <ctype.h>
#include <ini.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "config/scan.h"

#define BOM "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* comes with text pasted from a web page */
#define COMMENT_MARKS ";#"

struct reader {
    struct draft *draft;
    const char *rest;
    int line;
    enum section section; /* SECTION_COUNT before the first */
    enum td_status status;
    struct td_error *err;
};

static void configure_inih(void)
{
    static char marks[] = COMMENT_MARKS;
    ini_inline_comment_prefixes = marks;
    ini_stop_on_first_error = true;
    ini_use_stack = false;
    /* A resolved job may be longer than the file that it came from. */
    ini_initial_alloc = ini_max_line = 4 * MAX_JOB_BYTES;
}

/* Headers are read here: inih cuts long ones short, and does not report empty sections. */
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

/* Leaves out the indentation, which inih would take for a continuation. */
static void copy_line(const char *start, const char *end, char *line)
{
    char *out = line;
    while (start < end) {
        bool no_break = strncmp(start, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0;
        *out = (char)(no_break ? ' ' : *start);
        start += no_break ? strlen(NO_BREAK_SPACE) : 1;
        if (out > line || !isspace((unsigned char)*out))
            out++;
    }
    *out = '\0';
}

static char *next_line(char *line, int room, void *context)
{
    struct reader *reader = context;
    if (!*reader->rest || reader->status != TD_OK)
        return NULL;
    reader->line++;
    if (strncmp(reader->rest, BOM, strlen(BOM)) == 0)
        reader->rest += strlen(BOM);
    const char *start = reader->rest;
    size_t length = strcspn(start, "\r\n");
    const char *end = start + length;
    reader->rest = end + (strncmp(end, "\r\n", 2) == 0 ? 2 : *end != '\0');
    if (length >= (size_t)room) {
        reader->status = td_fail(reader->err, TD_BAD_JOB, "the line is too long");
        return NULL;
    }
    copy_line(start, end, line);
    if (line[0] == '[') {
        reader->status = read_header(reader, line);
        line[0] = '\0';
    }
    return line;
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
    return iscntrl((unsigned char)text[at]) || strchr(COMMENT_MARKS "\"\\", text[at]) ||
           strncmp(text + at, NO_BREAK_SPACE, 2) == 0 ||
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

static enum td_status read_key(struct reader *reader, const char *key, const char *value)
{
    struct draft *draft = reader->draft;
    if (reader->section == SECTION_COUNT)
        return td_fail(reader->err, TD_BAD_JOB, "\"%.100s\" stands before the first [section]",
                       key);
    char *text = arena_strdup(draft->arena, value);
    if (!text)
        return td_no_memory(reader->err);
    TD_TRY(unquote(text, reader->err));
    struct layer_draft *layer =
        reader->section == SECTION_LAYER ? &draft->layers[draft->layer_count - 1] : NULL;
    return draft_set(draft, reader->section, layer, key, text, reader->line, reader->err);
}

static int on_key(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    struct reader *reader = context;
    reader->status = read_key(reader, key, value);
    return reader->status == TD_OK;
}

enum td_status draft_read(struct draft *draft, const char *text, struct td_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, configure_inih);

    draft->entries = arena_alloc(draft->arena, (size_t)option_count, sizeof *draft->entries);
    draft->layers = arena_alloc(draft->arena, MAX_LAYERS, sizeof *draft->layers);
    if (draft->arena->failed)
        return td_no_memory(err);

    struct reader reader = {.draft = draft, .rest = text, .section = SECTION_COUNT, .err = err};
    int result = ini_parse_stream(next_line, &reader, on_key, &reader);
    if (result < 0)
        return td_no_memory(err);
    if (result > 0 && reader.status == TD_OK)
        reader.status = td_fail(err, TD_BAD_JOB,
                                "expected `key = value`, a `[section]`, or a comment after # or ;");
    if (reader.status != TD_OK)
        td_error_prefix(err, "%s:%d", draft->name, reader.line);
    return reader.status;
}
