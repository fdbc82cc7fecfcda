/* The words and numbers that values are made of. A scanner that succeeds moves `*text` past what it
 * took. */
#pragma once

#include "base/buffer.h"

/* A decimal number that is 0 or within the normal range of a float. */
bool scan_number(const char **text, double *number);
/* Whether it begins like `10.000`, which is ten to some people and ten thousand to others. */
bool looks_grouped(const char *text);
/* Spaces, a comma, or both. */
bool scan_separator(const char **text);
/* All of `text` as up to `room` sizes from `least` on, as in `28x28x1`. Returns how many, or 0. */
int scan_sizes(const char *text, int least, int *sizes, int room);

/* These append a short spelling that reads back exactly. */
void print_number(double number, struct buffer *out);
void print_float(float number, struct buffer *out);

/* The place of `text` among `words`, which end with NULL, or -1. Ignores case. */
int find_word(const char *const *words, const char *text);

/* The edits that turn one word into the other, ignoring case. Only their beginnings count. */
int word_distance(const char *a, const char *b);

/* Cuts white space off both ends, in place. */
char *trim(char *text);
