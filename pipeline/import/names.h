/* Compares users' names. An accent can be stored apart from its letter, as macOS does, or joined
 * with it; both spell the same name. Any thread. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

bool names_are_same(const char *a, const char *b);
/* The same but for letter case, or for spaces in place of underscores. */
bool names_are_alike(const char *a, const char *b);

/* A copy that is equal for names that differ only in letter case or Unicode form; NULL on failure.
 */
char *name_folded(struct arena *arena, const char *text);

/* Appends the text with its accents joined (NFC). What is not UTF-8 is appended as it is. */
void name_append_composed(struct buffer *out, const char *text, size_t size);
/* The same as a copy; NULL if `text` is, or on failure. */
const char *name_composed(struct arena *arena, const char *text);
