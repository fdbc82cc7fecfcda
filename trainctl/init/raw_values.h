/* Works out what raw bytes or a list in a record are, from the values themselves. */
#pragma once

#include <stdbool.h>

#include "pipeline/codec/samples.h"

/* One feature of several records, end to end and aligned for any type. */
struct raw_values {
    const void *data;
    size_t size_bytes; /* of one record's */
    int records;
};

/* `stated` is the shape that other features give, with 0 for what they do not. */
enum sample_type raw_values_type(struct raw_values values, struct shape stated);

/* A picture, if the stated shape fits or the values lie in rows; else a vector. `expect_picture`
 * gives a square the benefit of the doubt. */
struct shape raw_values_shape(struct raw_values values, enum sample_type type, struct shape stated,
                              bool expect_picture);
