/* Takes the fields of a protobuf message off its bytes, without copying. */
#pragma once

#include "base/byte_span.h"

enum wire_type { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5 };

struct field {
    uint64_t number;
    enum wire_type type;
    struct byte_span value; /* a varint's own bytes, else the payload */
};

#define INLINE static inline __attribute__((always_inline))

INLINE bool take_bytes(struct byte_span *rest, uint64_t size, struct byte_span *out)
{
    if (size > rest->size)
        return false;
    *out = (struct byte_span){rest->data, size};
    *rest = (struct byte_span){rest->data + size, rest->size - size};
    return true;
}

INLINE bool take_field(struct byte_span *rest, struct field *out)
{
    uint64_t tag, value;
    if (!take_varint(rest, &tag) || tag < 8)
        return false;
    out->number = tag >> 3;
    out->type = tag & 7;
    if (out->type == WIRE_BYTES)
        return take_varint(rest, &value) && take_bytes(rest, value, &out->value);
    if (out->type == WIRE_VARINT) {
        struct byte_span after = *rest;
        return take_varint(&after, &value) &&
               take_bytes(rest, rest->size - after.size, &out->value);
    }
    return (out->type == WIRE_FIXED32 || out->type == WIRE_FIXED64) &&
           take_bytes(rest, out->type == WIRE_FIXED32 ? 4 : 8, &out->value);
}
