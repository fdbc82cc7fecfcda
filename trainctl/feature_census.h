/* What the features of many records have in common. Memory does not grow with the records. */
#pragma once

#include "base/arena.h"
#include "pipeline/codec/image.h"
#include "pipeline/record/example.h"

enum { CENSUS_MAX_FEATURES = 10000, CENSUS_TEXT_BYTES = 256 };

/* Empty while `least` is above `most`. */
struct spread {
    double least, most;
};

/* A name that holds two kinds of list is two features. */
struct feature_summary {
    const char *name; /* printable */
    enum feature_kind kind;
    int64_t records;
    struct spread count;  /* of values in a record */
    struct spread values; /* the finite numbers; of bytes, the size of the first string */

    /* Of bytes, by the first string of each record. */
    int64_t encoded;                       /* pictures and sounds */
    unsigned formats;                      /* 1 << enum file_format for each */
    struct spread height, width, channels; /* of the pictures */
    int64_t texts;                         /* short, and printable as they are */
    const char *first_text;                /* that is not empty; or NULL */

    int64_t last_record; /* in which it was seen */
};

/* Zero-initialise it. */
struct feature_census {
    int64_t records;
    struct feature_summary *features; /* in byte order of their names */
    int feature_count;
    bool overflowed;
    struct buffer numbers;
    struct arena arena;
};

/* TD_BAD_DATA if the record is no Example, or brings the names beyond CENSUS_MAX_FEATURES. */
enum td_status feature_census_add(struct feature_census *census, struct byte_span record,
                                  struct td_error *err);
void feature_census_free(struct feature_census *census);
