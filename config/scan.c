#include "config/scan.h"

#include <ctype.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define BLANKS " \t"
#define DIGITS "0123456789"

bool scan_number(const char **text, double *number)
{
    char *end;
    *number = strtod(*text, &end) + 0.0; /* no negative zero */
    size_t length = (size_t)(end - *text);
    bool decimal = length > 0 && length <= strspn(*text, "+-.0123456789eE");
    if (!decimal || (*number != 0 && (fabs(*number) < FLT_MIN || fabs(*number) > FLT_MAX)))
        return false;
    *text = end;
    return true;
}

bool looks_grouped(const char *text)
{
    size_t digits = strspn(text, DIGITS);
    return digits >= 1 && digits <= 3 && text[0] != '0' && text[digits] == '.' &&
           strspn(text + digits + 1, DIGITS) == 3 &&
           tolower((unsigned char)text[digits + 4]) != 'e';
}

bool scan_separator(const char **text)
{
    const char *start = *text;
    *text += strspn(*text, BLANKS);
    if (**text == ',')
        *text += 1 + strspn(*text + 1, BLANKS);
    return *text > start;
}

int scan_sizes(const char *text, int least, int *sizes, int room)
{
    static const char times[] = "\u00d7";
    for (int count = 0; count < room;) {
        char *end;
        long size = strtol(text, &end, 10);
        if (end == text || size < least || size > INT_MAX)
            return 0;
        sizes[count++] = (int)size;
        text = end + strspn(end, BLANKS);
        if (!*text)
            return count;
        if (*text == 'x' || *text == 'X')
            text++;
        else if (strncmp(text, times, strlen(times)) == 0)
            text += strlen(times);
        else
            return 0;
    }
    return 0;
}

void print_number(double number, struct buffer *out)
{
    char text[32];
    snprintf(text, sizeof text, "%.*g", DBL_DIG, number);
    buffer_printf(out, "%.*g", strtod(text, NULL) == number ? DBL_DIG : DBL_DECIMAL_DIG, number);
}

void print_float(float number, struct buffer *out)
{
    char text[32];
    snprintf(text, sizeof text, "%.*g", FLT_DIG, number);
    bool exact = (float)strtod(text, NULL) == number;
    buffer_printf(out, "%.*g", exact ? FLT_DIG : FLT_DECIMAL_DIG, number);
}

int find_word(const char *const *words, const char *text)
{
    for (int i = 0; words[i]; i++)
        if (strcasecmp(words[i], text) == 0)
            return i;
    return -1;
}

int word_distance(const char *a, const char *b)
{
    enum { LONGEST = 64 };
    int a_length = (int)strnlen(a, LONGEST), b_length = (int)strnlen(b, LONGEST);
    int row[LONGEST + 1] = {0};
    for (int j = 0; j <= b_length; j++)
        row[j] = j;
    for (int i = 1; i <= a_length; i++) {
        int diagonal = row[0]++;
        for (int j = 1; j <= b_length; j++) {
            bool same = tolower((unsigned char)a[i - 1]) == tolower((unsigned char)b[j - 1]);
            int replace = diagonal + !same;
            int insert = (row[j] < row[j - 1] ? row[j] : row[j - 1]) + 1;
            diagonal = row[j];
            row[j] = replace < insert ? replace : insert;
        }
    }
    return row[b_length];
}

char *trim(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    size_t length = strlen(text);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}
