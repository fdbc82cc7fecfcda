/* Packs protobuf messages into buffers, and unpacks them into an arena, which then tells a lack of
 * memory from bad bytes. */
#pragma once

#include <protobuf-c/protobuf-c.h>

#include "base/arena.h"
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

static inline void *message_alloc(void *arena, size_t size)
{
    return arena_alloc(arena, size, 1);
}

static inline void message_keep(void *arena, void *memory)
{
    (void)arena, (void)memory;
}

static inline enum td_status message_unpack(const ProtobufCMessageDescriptor *type,
                                            const uint8_t *data, size_t size, struct arena *arena,
                                            void **out, struct td_error *err)
{
    ProtobufCAllocator allocator = {message_alloc, message_keep, arena};
    *out = protobuf_c_message_unpack(type, &allocator, size, data);
    if (arena->failed)
        return td_no_memory(err);
    return *out ? TD_OK : td_fail(err, TD_BAD_DATA, "malformed %s", type->short_name);
}
