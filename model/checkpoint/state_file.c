#include "model/checkpoint/state_file.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* `*text` is after the backslash, and is moved past the escape. An unknown one stays as it is. */
static char take_escape(const char **text)
{
    static const char letters[] = "abfnrtv\\'\"?", meanings[] = "\a\b\f\n\r\t\v\\'\"?";
    const char *letter = **text ? strchr(letters, **text) : NULL;
    if (letter) {
        ++*text;
        return meanings[letter - letters];
    }
    bool hex = **text == 'x';
    char digits[4];
    if (sscanf(*text, hex ? "x%2[0-9a-fA-F]" : "%3[0-7]", digits) != 1)
        return '\\';
    *text += hex + strlen(digits);
    return (char)strtol(digits, NULL, hex ? 16 : 8);
}

bool state_file_path(const char *text, bool unescape, char out[static PATH_MAX])
{
    char quote[2];
    int start = 0;
    if (sscanf(text, " model_checkpoint_path : %1[\"']%n", quote, &start) != 1)
        return false;
    size_t size = 0;
    for (text += start; *text && *text != *quote; size++) {
        char next = *text++;
        if (next == '\\' && unescape)
            next = take_escape(&text);
        if (!next || size == PATH_MAX - 1)
            return false;
        out[size] = next;
    }
    out[size] = '\0';
    return size > 0;
}
