/* Users' names in the CSV and JSON that commands write. */
#pragma once

#include "base/json.h"

enum cell_kind { CELL_TEXT, CELL_PATH };

/* Appends one CSV cell. What a spreadsheet would take for a formula gets "./" before it if it is a
 * path, and otherwise an apostrophe, unless it is a plain number. */
void cell_append(struct buffer *out, enum cell_kind kind, const char *text);

/* As json_text, but no two paths give one string: a backslash that would be read as the start of
 * \xNN is itself written as \x5c. NULL when memory runs out. */
json_t *json_path(const char *path);
