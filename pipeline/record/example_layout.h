/* The records of a source mostly differ in nothing but the values that are wanted. Then comparing
 * the bytes around those with the last record's costs far less than a scan. */
#pragma once

#include "pipeline/record/example.h"

enum { LAYOUT_MOST_KEYS = 6, LAYOUT_OUTLINE_BYTES = 256 };

/* Zero-initialise it, and use it with one list of keys. */
struct example_layout {
    size_t record_size; /* 0 while none is remembered */
    struct layout_feature {
        int key;
        enum feature_kind kind;
        size_t count;
        size_t first_start, first_size, list_start, list_size;
    } features[LAYOUT_MOST_KEYS]; /* those present, in stored order */
    int feature_count;
    /* The record without each feature's first value or run, but for int64s. */
    uint8_t outline[LAYOUT_OUTLINE_BYTES];
};

/* Gives what example_find does. */
enum td_status example_layout_find(struct example_layout *layout, struct byte_span record,
                                   const struct byte_span *keys, int count,
                                   struct feature *features, struct td_error *err);
