/* What tf.io.serialize_tensor writes: a TensorProto of a type, a shape and little-endian values, in
 * that order and with nothing else. Any thread. */
#pragma once

#include "base/byte_span.h"
#include "base/status.h"
#include "pipeline/codec/samples.h"

struct serialized_tensor {
    enum sample_type type;
    struct shape shape;      /* a scalar is a vector of one, and a matrix has one channel */
    struct byte_span values; /* borrowed, and perhaps unaligned */
};

/* TD_END if the bytes are something else. TD_BAD_DATA for a tensor of an unsupported type, or of
 * over three dimensions after leading ones. */
enum td_status serialized_tensor_parse(struct byte_span bytes, struct serialized_tensor *out,
                                       struct td_error *err);
