/* tf.train.Example: finding features in a record without copying, and writing records.
 * The scan accepts what a protobuf library does: unknown fields, values before keys, lists packed,
 * unpacked or in several runs. Of two features with one key, the last counts. */
#pragma once

#include "base/buffer.h"
#include "base/byte_span.h"

/* The kinds have the numbers of their fields. A feature without a kind is absent. */
enum feature_kind { FEATURE_ABSENT, FEATURE_BYTES, FEATURE_FLOAT, FEATURE_INT64 };

/* "bytes", "float", "int64" or "empty". */
const char *feature_kind_name(enum feature_kind kind);

/* Its bytes are borrowed from the record. */
struct feature {
    enum feature_kind kind;
    size_t count;           /* of values */
    struct byte_span first; /* the first value of a bytes list, or run of another */
    struct byte_span list;  /* the encoded list, known to be well formed */
};

/* Sets `features[i]` to the feature named `keys[i]`. TD_BAD_DATA if the record is no Example. */
enum td_status example_find(struct byte_span record, const struct byte_span *keys, int count,
                            struct feature *features, struct td_error *err);

/* Calls `visit` for every entry in stored order, repeated keys included. Fails as example_find. */
enum td_status example_visit(struct byte_span record,
                             void (*visit)(void *context, struct byte_span key,
                                           const struct feature *feature),
                             void *context, struct td_error *err);

/* Appends `image_raw (784 bytes), label (1 int64)`, or `none`, for a message. */
void example_describe(struct byte_span record, struct buffer *out);

/* Copy the `count` values of a feature of that kind. */
void feature_copy_floats(const struct feature *feature, float *out);
void feature_copy_int64s(const struct feature *feature, int64_t *out);

struct feature_value {
    const char *key;
    enum feature_kind kind;
    const void *values; /* the bytes of one string, floats, or int64_t */
    size_t count;       /* of those */
};

/* Appends one Example, framed as a record. A failed allocation sticks to the buffer. */
void example_append_record(struct buffer *out, const struct feature_value *features, int count);
