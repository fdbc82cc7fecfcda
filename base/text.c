#include "base/text.h"

#include <locale.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

static locale_t utf8;

static void load_locale(void)
{
    utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
}

char *text_printable(char *out, size_t size, const char *text)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_locale);
    locale_t before = uselocale(utf8);
    size_t used = 0;
    for (size_t left = strlen(text); left > 0;) {
        wchar_t character;
        size_t length = mbrtowc(&character, text, left, &(mbstate_t){0});
        bool plain = length <= left && character <= 0x10ffff && !iswcntrl((wint_t)character);
        if (used + (plain ? length : 4) >= size)
            break;
        if (plain) {
            memcpy(out + used, text, length);
            used += length;
        } else {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text);
            length = 1;
        }
        text += length;
        left -= length;
    }
    uselocale(before);
    out[used] = '\0';
    return out;
}

static const char *the_alias, *aliased_name;

void text_set_alias(const char *alias, const char *name)
{
    the_alias = alias;
    aliased_name = name;
}

void text_unalias(char *out, size_t size, const char *text)
{
    for (size_t used = 0; used < size; text += strlen(the_alias)) {
        const char *found = the_alias ? strstr(text, the_alias) : NULL;
        if (!found) {
            snprintf(out + used, size - used, "%s", text);
            return;
        }
        used += (size_t)snprintf(out + used, size - used, "%.*s%s", (int)(found - text), text,
                                 aliased_name);
        text = found;
    }
}

char *text_bytes(char out[static 16], double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    for (; bytes >= 1024 && unit < 6; unit++)
        bytes /= 1024;
    snprintf(out, 16, "%.*f %s", unit > 0, bytes, units[unit]);
    return out;
}
