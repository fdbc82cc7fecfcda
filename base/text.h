/* Keeps users' text (file names, class names, keys) text, wherever it is shown. */
#pragma once

#include <stddef.h>

/* Copies `text` as one line of valid UTF-8: control characters and bytes that are not UTF-8
 * become \xNN. What does not fit in `size` is cut at a character. Returns `out`. */
char *text_printable(char *out, size_t size, const char *text);

/* Has all errors and log lines say `name` for `alias`, a path that would mean nothing to a reader.
 * A process has one alias at a time; NULL for none. Call it while no other thread can log. */
void text_set_alias(const char *alias, const char *name);
/* Copies `text` with that replacement, and cuts what does not fit. */
void text_unalias(char *out, size_t size, const char *text);

/* "1.5 MiB". Returns `out`. */
char *text_bytes(char out[static 16], double bytes);

static inline const char *plural(long long count)
{
    return count == 1 ? "" : "s";
}
