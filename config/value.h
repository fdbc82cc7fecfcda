/* Values of the job file, from text to the field that an option names and back. */
#pragma once

#include "base/arena.h"
#include "config/option.h"

/* One key of one job. */
struct value {
    const struct option *option;
    struct job *job;
    struct layer_options *layer; /* NULL outside layers */
    struct arena *arena;         /* the job's */
};

/* `text` is not empty, lasts as long as the job, and if a path is already resolved. */
enum td_status value_parse(const struct value *value, const char *text, struct td_error *err);

/* Appends the canonical spelling. */
void value_format(const struct value *value, struct buffer *out);

/* Appends what the option accepts, as in "a whole number from 1 to 256". */
void value_describe(const struct option *option, struct buffer *out);

bool value_is_number(const struct option *option);
