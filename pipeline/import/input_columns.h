/* The columns of a table that make up the input. One of numbers gives one value. One of words gives
 * a value for each of its categories, which is 1 for the cell's own and 0 for the others. */
#pragma once

#include "pipeline/import/table.h"

struct input_columns {
    struct columns columns;
    struct columns *words; /* [columns]: the categories of each, if it has any */
};

/* From the job's `feature` and `categories`. TD_BAD_JOB unless they give the input's shape. */
enum td_status input_columns_parse(const struct pipeline_options *options, struct arena *arena,
                                   struct input_columns *out, struct td_error *err);

/* From the current row of a table that begins with these columns. */
enum td_status input_columns_read(const struct input_columns *input, struct table *table,
                                  float *out, struct td_error *err);
