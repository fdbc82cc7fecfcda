/* What the words in a name say about a folder, a file, a feature or a column. A word is a run of
 * letters, and their case never matters. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "pipeline/options.h"

enum role { ROLE_UNSAID, ROLE_INPUTS, ROLE_TARGETS };

struct meaning {
    enum split split;              /* SPLIT_COUNT if it names none */
    size_t split_start, split_end; /* of the word that names it */
    enum role role;
    uint32_t other_words; /* a hash of them, or 0 if there are none */
};

struct meaning name_meaning(const char *name);

/* Whether a word of the name is among `words`, which have spaces between them. */
bool name_has_word(const char *name, const char *words);

/* How surely a feature or a column is what a model should predict; 0 if nothing says so. */
int name_label_rank(const char *name);
