#include "pipeline/import/csv_rows.h"

#include <csv.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "pipeline/import/gz_file.h"
#include "pipeline/import/names.h"
#include "pipeline/import/numeral.h"

enum { CHUNK_BYTES = 16 * 1024 };

#define QUOTING_ADVICE "; to keep a quote as text, double it and put the whole cell in quotes"

struct csv_rows {
    struct gz_file *file;
    const char *encoding; /* NULL unless it is UTF-16 */
    char chunk[CHUNK_BYTES];
    size_t chunk_size;  /* read, but not yet in `text` */
    struct buffer text; /* parsed up to `position` */
    size_t position;

    struct csv_parser parser;
    int64_t line; /* of `position` */
    bool after_return, row_ended, finished;
    bool stray_in_cell, stray_in_row, stray_joins_lines; /* a closing quote with text after it */
    struct buffer cells;                                 /* of this row, each with its NUL */
    struct buffer pointers;                              /* to them */
    char path[];
};

/* Appends as UTF-8 what can be converted, and returns how many bytes that was. */
static size_t append_converted(struct buffer *out, const char *encoding, char *text, size_t size)
{
    iconv_t converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)converter == -1) {
        out->failed = true;
        return size;
    }
    size_t left = size, room = 3 * size;
    char *to = buffer_extend(out, room);
    if (to) {
        iconv(converter, &text, &left, &to, &room);
        out->size -= room;
        *to = '\0';
    }
    iconv_close(converter);
    return to ? size - left : size;
}

static bool is_ascii(const char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (text[i] & 0x80)
            return false;
    return true;
}

/* Text that is not UTF-8 is most likely from Windows. */
static void append_cell(struct buffer *cells, char *text, size_t size)
{
    static const char *const encodings[] = {"UTF-8", "WINDOWS-1252", "ISO-8859-1"};
    if (is_ascii(text, size)) {
        buffer_append(cells, text, size);
        return;
    }
    struct buffer utf8 = {0};
    for (size_t i = 0; i < COUNT_OF(encodings); i++) {
        buffer_clear(&utf8);
        if (append_converted(&utf8, encodings[i], text, size) == size)
            break;
    }
    name_append_composed(cells, buffer_text(&utf8), utf8.size);
    cells->failed |= utf8.failed;
    buffer_free(&utf8);
}

static void on_cell(void *text, size_t size, void *context)
{
    struct csv_rows *rows = context;
    if (rows->stray_in_cell) {
        rows->stray_in_row = true;
        rows->stray_joins_lines |= memchr(text, '\n', size) || memchr(text, '\r', size);
        rows->stray_in_cell = false;
    }
    if (size > 0)
        append_cell(&rows->cells, text, size);
    buffer_append(&rows->cells, "", 1);
}

static void on_row_end(int terminator, void *context)
{
    (void)terminator;
    ((struct csv_rows *)context)->row_ended = true;
}

/* Skips a byte order mark, and learns the encoding from it. */
static enum td_status read_mark(struct csv_rows *rows, struct td_error *err)
{
    char *head = rows->chunk;
    TD_TRY(gz_file_read(rows->file, head, 3, &rows->chunk_size, err));
    if (memcmp(head, "\xef\xbb\xbf", 3) == 0) {
        rows->chunk_size = 0;
    } else if (memcmp(head, "\xff\xfe", 2) == 0 || memcmp(head, "\xfe\xff", 2) == 0) {
        rows->encoding = (uint8_t)head[0] == 0xff ? "UTF-16LE" : "UTF-16BE";
        head[0] = head[2];
        rows->chunk_size -= 2;
    }
    return TD_OK;
}

enum td_status csv_rows_open(const char *path, char separator, struct csv_rows **out,
                             struct td_error *err)
{
    size_t path_size = strlen(path) + 1;
    struct csv_rows *rows = calloc(1, sizeof *rows + path_size);
    *out = NULL;
    if (!rows)
        return td_no_memory(err);
    memcpy(rows->path, path, path_size);
    rows->line = 1;
    csv_init(&rows->parser, CSV_STRICT | CSV_STRICT_FINI);
    csv_set_delim(&rows->parser, (unsigned char)separator);
    csv_set_blk_size(&rows->parser, CHUNK_BYTES);
    enum td_status st = gz_file_open(path, &rows->file, err);
    if (st == TD_OK)
        st = read_mark(rows, err);
    if (st == TD_OK)
        *out = rows;
    else
        csv_rows_close(rows);
    return st;
}

void csv_rows_close(struct csv_rows *rows)
{
    if (!rows)
        return;
    gz_file_close(rows->file);
    csv_free(&rows->parser);
    buffer_free(&rows->text);
    buffer_free(&rows->cells);
    buffer_free(&rows->pointers);
    free(rows);
}

/* Leaves `text` empty at the end of the file. */
static enum td_status read_chunk(struct csv_rows *rows, struct td_error *err)
{
    size_t got;
    TD_TRY(gz_file_read(rows->file, rows->chunk + rows->chunk_size, CHUNK_BYTES - rows->chunk_size,
                        &got, err));
    size_t size = rows->chunk_size + got, used = size;
    buffer_clear(&rows->text);
    rows->position = 0;
    if (rows->encoding)
        used = append_converted(&rows->text, rows->encoding, rows->chunk, size);
    else
        buffer_append(&rows->text, rows->chunk, size);
    TD_TRY(buffer_status(&rows->text, err));
    rows->chunk_size = size - used;
    memmove(rows->chunk, rows->chunk + used, rows->chunk_size);

    if (rows->line == 1 && strncmp(buffer_text(&rows->text), "PK\3\4", 4) == 0)
        return td_fail(err, TD_BAD_DATA,
                       "%s: a workbook or a zip archive, not text; save it as CSV", rows->path);
    if ((size > 0 && used == 0) || strlen(buffer_text(&rows->text)) < rows->text.size)
        return td_fail(err, TD_BAD_DATA,
                       "%s: not text, or UTF-16 without a byte order mark; save it as CSV in UTF-8",
                       rows->path);
    return TD_OK;
}

/* In its strict mode the parser stops at each quote that breaks the rules, and can go on from
 * there. Its lenient mode would not tell. */
static enum td_status parse_text(struct csv_rows *rows, const char *text, size_t size,
                                 struct td_error *err)
{
    struct csv_parser *parser = &rows->parser;
    for (size_t at = 0;
         (at += csv_parse(parser, text + at, size - at, on_cell, on_row_end, rows)) < size; at++) {
        rows->stray_in_cell |= parser->quoted != 0;
        csv_set_opts(parser, 0);
        if (csv_parse(parser, text + at, 1, on_cell, on_row_end, rows) != 1 ||
            csv_error(parser) != CSV_EPARSE)
            return td_no_memory(err);
        csv_set_opts(parser, CSV_STRICT | CSV_STRICT_FINI);
    }
    return TD_OK;
}

/* Gives the parser one line at most, so that it ends one row at most. */
static enum td_status parse_some(struct csv_rows *rows, struct td_error *err)
{
    const char *text = rows->text.data + rows->position;
    size_t size = strcspn(text, "\r\n");
    char end = text[size];
    rows->line += end == '\r' || (end == '\n' && (size > 0 || !rows->after_return));
    rows->after_return = end == '\r';
    size += end != '\0';
    rows->position += size;
    return parse_text(rows, text, size, err);
}

static enum td_status parse_row(struct csv_rows *rows, int64_t *line, struct td_error *err)
{
    buffer_clear(&rows->cells);
    rows->row_ended = rows->stray_in_row = false;
    for (size_t bytes = 0; !rows->row_ended && !rows->finished;) {
        if (rows->position == rows->text.size)
            TD_TRY(read_chunk(rows, err));
        const char *next = buffer_text(&rows->text) + rows->position;
        if (bytes == 0)
            *line = rows->line;
        if (bytes > 0 || !strchr("\r\n", next[strspn(next, " ")]))
            bytes += strcspn(next, "\r\n") + 1;
        if (bytes > MAX_ROW_BYTES)
            return td_fail(err, TD_BAD_DATA,
                           "%s: line %" PRId64 ": a row of over 16 MiB, or a quote never closed",
                           rows->path, *line);
        if (rows->text.size > 0) {
            TD_TRY(parse_some(rows, err));
            continue;
        }
        rows->finished = true;
        if (csv_fini(&rows->parser, on_cell, on_row_end, rows) != 0)
            return td_fail(err, TD_BAD_DATA, "%s: line %" PRId64 ": a quote is never closed%s",
                           rows->path, *line, rows->stray_in_cell ? QUOTING_ADVICE : "");
    }
    return rows->row_ended ? buffer_status(&rows->cells, err) : TD_END;
}

/* The length of the space, perhaps no-break or zero-width, that `text` begins with; or 0. */
static size_t space_length(const char *text)
{
    static const char *const spaces[] = {
        " ", "\t", "\r", "\n", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x8b", "\xef\xbb\xbf"};
    if (*text > ' ' && !(*text & 0x80))
        return 0;
    for (size_t i = 0; i < COUNT_OF(spaces); i++)
        if (strncmp(text, spaces[i], strlen(spaces[i])) == 0)
            return strlen(spaces[i]);
    return 0;
}

static char *trim(char *text)
{
    while (space_length(text))
        text += space_length(text);
    char *end = text;
    for (char *at = text; *at;) {
        size_t space = space_length(at);
        at += space ? space : 1;
        end = space ? end : at;
    }
    *end = '\0';
    return text;
}

/* Whether the cell, cut at separators and line ends, is the rest of this row, any number of whole
 * rows, and the start of another, with numbers in the same columns. Two ditto marks do that. */
static bool holds_rows(const struct csv_row *row, int index, char separator)
{
    const char *text = row->cells[index];
    if (row->width < 2 || !strpbrk(text, "\r\n"))
        return false;
    const char ends[] = {separator, '\r', '\n', '\0'};
    for (int column = index;; column = (column + 1) % row->width) {
        size_t length = strcspn(text, ends);
        if (column != index && cell_looks_like_number(row->cells[column]) &&
            strspn(text, NUMERAL_CHARACTERS " ") < length)
            return false;
        text += length;
        if (!*text)
            return column == index;
        if ((*text == separator) == (column == row->width - 1))
            return false;
        text += *text == separator ? 1 : strspn(text, "\r\n");
    }
}

static bool joins_rows(struct csv_rows *rows, const struct csv_row *row)
{
    bool joined = rows->stray_joins_lines;
    for (int i = 0; i < row->width && !joined; i++)
        joined = holds_rows(row, i, (char)csv_get_delim(&rows->parser));
    return joined;
}

enum td_status csv_rows_next(struct csv_rows *rows, struct csv_row *out, struct td_error *err)
{
    for (*out = (struct csv_row){0}; out->count == 0;) {
        TD_TRY(parse_row(rows, &out->line, err));
        buffer_clear(&rows->pointers);
        for (size_t at = 0; at < rows->cells.size; at += strlen(rows->cells.data + at) + 1)
            buffer_append(&rows->pointers, (const void *)&(char *){rows->cells.data + at},
                          sizeof(char *));
        TD_TRY(buffer_status(&rows->pointers, err));
        char **cells = (char **)rows->pointers.data;
        out->cells = (const char *const *)cells;
        out->width = (int)(rows->pointers.size / sizeof *cells);
        out->stray_quote = rows->stray_in_row;
        if (rows->line > out->line + !rows->finished && joins_rows(rows, out))
            return td_fail(err, TD_BAD_DATA,
                           "%s: line %" PRId64 ": a stray quote joins this row with the next%s",
                           rows->path, out->line, QUOTING_ADVICE);
        for (int i = 0; i < out->width; i++) {
            cells[i] = trim(cells[i]);
            out->count = *cells[i] ? i + 1 : out->count;
        }
    }
    return TD_OK;
}
