/* Numbers as they stand in a table's cells: -1.5e3, 2,5, (7) or 1 234,5. Any thread. */
#pragma once

#include <stdbool.h>

#define NUMERAL_CHARACTERS "0123456789+-.,eE"

enum { MAX_NUMERAL_BYTES = 400 };

struct numeral {
    char text[MAX_NUMERAL_BYTES]; /* with a decimal point, and no marks between thousands */
    char decimal;  /* the decimal mark that it has, or that its other marks leave; or 0 */
    char grouping; /* the point or comma between its thousands, or 0 */
    bool doubtful; /* like 1,234: its decimal mark could as well be one of thousands */
};

/* False if it is too long, has other characters, or has marks where no number does. Whether the
 * rest is a number is for strtod to say. */
bool numeral_scan(const char *cell, struct numeral *out);
/* Takes a doubtful mark for one of thousands. */
void numeral_regroup(struct numeral *numeral);

/* By its characters alone. */
bool cell_looks_like_number(const char *cell);
