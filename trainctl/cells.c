#include "trainctl/cells.h"

#include <csv.h>
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/scoped.h"

static bool is_plain_number(const char *text)
{
    char *end;
    (void)strtod(text, &end);
    return !*end && !text[strspn(text, "+-.0123456789eE")];
}

static const char *guard_for(enum cell_kind kind, const char *text)
{
    if (!text[0] || !strchr("=+-@\t\r", text[0]))
        return "";
    return kind == CELL_PATH ? "./" : is_plain_number(text) ? "" : "'";
}

void cell_append(struct buffer *out, enum cell_kind kind, const char *text)
{
    SCOPED(buffer_free) struct buffer guarded = {0};
    buffer_printf(&guarded, "%s%s", guard_for(kind, text), text);
    out->failed |= guarded.failed;
    const char *cell = buffer_text(&guarded);
    size_t length = strlen(cell);
    if (!strpbrk(cell, ",\"\r\n") && cell[0] != ' ' && (length == 0 || cell[length - 1] != ' ')) {
        buffer_append(out, cell, length);
        return;
    }
    size_t size = csv_write(NULL, 0, cell, length);
    void *quoted = buffer_extend(out, size);
    if (quoted)
        csv_write(quoted, size, cell, length);
}

json_t *json_path(const char *path)
{
    SCOPED(buffer_free) struct buffer marked = {0};
    for (const char *at = path; *at; at++) {
        bool misread = at[0] == '\\' && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
                       isxdigit((unsigned char)at[3]);
        buffer_append(&marked, misread ? "\\x5c" : at, misread ? 4 : 1);
    }
    char text[4 * PATH_MAX + 1];
    return marked.failed ? NULL
                         : json_string(text_printable(text, sizeof text, buffer_text(&marked)));
}
