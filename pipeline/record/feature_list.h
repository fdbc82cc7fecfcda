/* Several features of numbers as one, for records that have a feature for each column. */
#pragma once

#include "pipeline/record/example.h"

enum { MAX_LISTED_FEATURES = 256 };

/* If `*feature` is absent and its key is a list such as "a, b, c", it becomes a list of floats:
 * those features' values, end to end. They lie in `storage`. TD_BAD_DATA names one that is missing,
 * or holds bytes. */
enum td_status feature_list_join(struct byte_span record, const char *key, struct buffer *storage,
                                 struct feature *feature, struct td_error *err);
