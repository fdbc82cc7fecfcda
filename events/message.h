/* Protobuf messages into buffers. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/buffer.h"

static inline void message_append(struct buffer *out, const ProtobufCMessage *message)
{
    uint8_t *room = buffer_extend(out, protobuf_c_message_get_packed_size(message));
    if (room)
        protobuf_c_message_pack(message, room);
}

/* The buffer's contents as a `bytes` field, which borrows them. */
static inline ProtobufCBinaryData message_bytes(const struct buffer *buffer)
{
    return (ProtobufCBinaryData){buffer->size, (uint8_t *)buffer->data};
}
