/* What a record's feature means for a job: a tensor in one of its forms. Whatever does
 * not fit is TD_BAD_DATA, with the setting that would read it where there is one. The caller adds
 * the record and the key. Any thread.
 *
 * Beside a feature KEY, a record may hold KEY/shape (int64: height, width and perhaps channels)
 * and KEY/type (the name of a sample type), which describe raw bytes and lists. */
#pragma once

#include "pipeline/codec/format.h"
#include "pipeline/options.h"
#include "pipeline/record/example.h"

/* KEY, KEY/shape and KEY/type, in that order. */
enum { TENSOR_VALUES, TENSOR_SHAPE, TENSOR_TYPE, TENSOR_KEY_COUNT };

struct tensor_feature {
    struct feature
        feature; /* raw bytes (also those of a serialized tensor), an encoded picture or a list */
    enum file_format format; /* FORMAT_UNKNOWN unless it is an encoded picture */
    enum sample_type type;   /* once decoded; lists become float32 */
    struct shape shape;
};

/* Looks at headers and sizes only, and makes sure that `fit` can give the tensor's shape. */
enum td_status tensor_feature_parse(const struct feature found[static TENSOR_KEY_COUNT],
                                    const struct tensor_options *tensor, enum fit fit,
                                    struct tensor_feature *out, struct td_error *err);

/* The values of raw bytes or a list, which may be unaligned. They lie in the record or `scratch`.
 */
enum td_status tensor_feature_view(const struct tensor_feature *tensor, struct buffer *scratch,
                                   struct samples *out, struct td_error *err);
