/* A record's feature as a class. Any thread. */
#pragma once

#include "pipeline/codec/samples.h"
#include "pipeline/record/example.h"

/* TD_BAD_DATA unless the number is that of a class. */
enum td_status label_check(double label, int classes, int32_t *out, struct td_error *err);

/* A class number or a one-hot vector, as a list or as raw bytes of `raw_type`. Anything else is
 * TD_BAD_DATA; the caller adds the record and the key. */
enum td_status label_parse(const struct feature *feature, int classes, enum sample_type raw_type,
                           struct buffer *scratch, int32_t *out, struct td_error *err);
