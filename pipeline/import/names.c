#include "pipeline/import/names.h"

#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/scoped.h"

enum { MAX_CHARACTERS = 512 };

static bool is_gap(int32_t character)
{
    return character == ' ' || character == '_' || (character >= '\t' && character <= '\r');
}

/* Returns how many characters there are, or -1 if the text is too long or not UTF-8. */
static ptrdiff_t spell(const char *text, bool loosely, int32_t out[static MAX_CHARACTERS])
{
    ptrdiff_t count =
        utf8proc_decompose((const uint8_t *)text, (ptrdiff_t)strlen(text), out, MAX_CHARACTERS,
                           UTF8PROC_DECOMPOSE | (loosely ? UTF8PROC_CASEFOLD : 0));
    if (count < 0 || count > MAX_CHARACTERS)
        return -1;
    ptrdiff_t kept = 0;
    for (ptrdiff_t i = 0; i < count; i++)
        if (!loosely || !is_gap(out[i]))
            out[kept++] = out[i];
        else if (kept == 0 || out[kept - 1] != ' ')
            out[kept++] = ' ';
    return kept;
}

static bool spelled_alike(const char *a, const char *b, bool loosely)
{
    int32_t left[MAX_CHARACTERS], right[MAX_CHARACTERS];
    ptrdiff_t count = spell(a, loosely, left);
    if (count < 0)
        return strcmp(a, b) == 0;
    return spell(b, loosely, right) == count &&
           memcmp(left, right, (size_t)count * sizeof *left) == 0;
}

bool names_are_same(const char *a, const char *b)
{
    return spelled_alike(a, b, false);
}

bool names_are_alike(const char *a, const char *b)
{
    return spelled_alike(a, b, true);
}

char *name_folded(struct arena *arena, const char *text)
{
    uint8_t *folded;
    ptrdiff_t length = utf8proc_map((const uint8_t *)text, (ptrdiff_t)strlen(text), &folded,
                                    UTF8PROC_STABLE | UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
    arena->failed |= length == UTF8PROC_ERROR_NOMEM;
    char *copy = arena->failed ? NULL : arena_strdup(arena, length < 0 ? text : (char *)folded);
    free(folded);
    return copy;
}

void name_append_composed(struct buffer *out, const char *text, size_t size)
{
    uint8_t *composed;
    ptrdiff_t length = utf8proc_map((const uint8_t *)text, (ptrdiff_t)size, &composed,
                                    UTF8PROC_STABLE | UTF8PROC_COMPOSE);
    if (length >= 0)
        buffer_append(out, composed, (size_t)length);
    else
        buffer_append(out, text, size);
    out->failed |= length == UTF8PROC_ERROR_NOMEM;
    free(composed);
}

const char *name_composed(struct arena *arena, const char *text)
{
    SCOPED(buffer_free) struct buffer composed = {0};
    if (text)
        name_append_composed(&composed, text, strlen(text));
    arena->failed |= composed.failed;
    return arena->failed ? NULL : arena_strdup(arena, composed.data);
}
