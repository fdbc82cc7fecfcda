#include "pipeline/import/numeral.h"

#include <stdint.h>
#include <string.h>

#include "base/status.h"

#define TYPESET_MINUS "\u2212"

static size_t count_digits(const char *text)
{
    size_t count = 0;
    while (text[count] >= '0' && text[count] <= '9')
        count++;
    return count;
}

static char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

/* The length of what may stand between thousands, or 0. */
static size_t mark_length(const char *text)
{
    static const char *const marks[] = {".", ",", " ", "'", "\u00a0", "\u2009", "\u202f", "\u2019"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (*text == *marks[i] && strncmp(text, marks[i], strlen(marks[i])) == 0)
            return strlen(marks[i]);
    return 0;
}

/* Copies the groups of digits that follow the first, and returns how many there are; -1 if the last
 * is not of three. Those before it may be of two, as in India. */
static int take_groups(const char **text, char **to)
{
    const char *mark = *text;
    size_t length = mark_length(mark), digits = 3;
    int groups = 0;
    for (; length > 0 && strncmp(*text, mark, length) == 0; groups++) {
        digits = count_digits(*text + length);
        if (digits != 3 && (digits != 2 || *mark != ','))
            return -1;
        *to = mempcpy(*to, *text + length, digits);
        *text += length + digits;
    }
    return digits == 3 ? groups : -1;
}

/* Makes full-width characters plain, and -5 of a typeset minus, of (5) and of 5-. */
static void respell(const char *cell, char *out)
{
    size_t size = 0;
    for (const uint8_t *next = (const uint8_t *)cell; *next; size++) {
        bool wide = next[0] == 0xef && next[1] == 0xbc && next[2] >= 0x81 && next[2] <= 0x99;
        bool minus = *next >= 0x80 && !strncmp((const char *)next, TYPESET_MINUS, 3);
        out[size] = (char)(wide ? next[2] - 0x60 : minus ? '-' : *next);
        next += wide || minus ? 3 : 1;
    }
    out[size] = '\0';
    if (size > 2 && out[0] == '(' && out[size - 1] == ')') {
        out[0] = '-';
        out[size - 1] = '\0';
    } else if (size > 1 && out[size - 1] == '-') {
        memmove(out + 1, out, size - 1);
        out[0] = '-';
    }
}

bool numeral_scan(const char *cell, struct numeral *out)
{
    char plain[sizeof out->text];
    if (strlen(cell) >= sizeof plain)
        return false;
    respell(cell, plain);
    cell = plain;
    out->decimal = out->grouping = 0;
    char *to = out->text;
    if (*cell == '-' || *cell == '+')
        *to++ = *cell++;
    size_t digits = count_digits(cell);
    bool may_group = digits >= 1 && digits <= 3 && *cell != '0';
    to = mempcpy(to, cell, digits);
    cell += digits;

    bool marked = *cell == '.' || *cell == ',';
    const char *after = marked ? cell + 1 + count_digits(cell + 1) : cell;
    out->doubtful = may_group && marked && after - cell == 4 && !*after;
    if (may_group && mark_length(after) > 0) {
        if (marked) {
            out->grouping = *cell;
            out->decimal = other_mark(*cell);
        }
        if (take_groups(&cell, &to) < 1)
            return false;
    }
    if (*cell == '.' || *cell == ',') {
        out->decimal = *cell++;
        *to++ = '.';
    }
    for (; *cell; cell++) {
        if ((*cell < '0' || *cell > '9') && !strchr("eE+-", *cell))
            return false;
        *to++ = *cell;
    }
    *to = '\0';
    return true;
}

void numeral_regroup(struct numeral *numeral)
{
    char *mark = strchr(numeral->text, '.');
    memmove(mark, mark + 1, strlen(mark));
    numeral->grouping = numeral->decimal;
    numeral->decimal = other_mark(numeral->decimal);
    numeral->doubtful = false;
}

bool cell_looks_like_number(const char *cell)
{
    return cell[strspn(cell, NUMERAL_CHARACTERS)] == '\0' && strpbrk(cell, "0123456789");
}
