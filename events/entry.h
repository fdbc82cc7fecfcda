/* How a summary gets from its caller to the log's thread: the caller copies what it needs into an
 * entry, and the entry's encoder later makes an event of it. */
#pragma once

#include "base/message.h"
#include "events/event.pb-c.h"
#include "events/event_log.h"

/* The run directory itself, where the HParams dashboard wants its events. */
#define STREAM_ROOT STREAM_COUNT

enum { TAG_BYTES = 1024 }; /* far more than the longest name of a layer */

extern const char *const event_stream_names[STREAM_COUNT];

struct entry;

/* Runs on the log's thread, and ends in entry_emit. `scratch` is empty. False if the event could
 * not be made or kept. */
typedef bool entry_encoder(const struct entry *entry, struct buffer *scratch);

struct entry {
    struct entry *next;
    size_t size_bytes;
    struct event_point at;
    double wall_time;
    entry_encoder *encode;
    char *tag; /* lies just past the payload */
    _Alignas(max_align_t) char payload[];
};

/* Waits for room in the queue. The caller fills the payload and submits the entry. NULL when
 * memory runs out, which the log reports. */
struct entry *entry_create(struct event_point at, entry_encoder *encode, const char *tag,
                           size_t payload_bytes);
void entry_submit(struct entry *entry);

/* Submits an entry whose payload is a copy of `data`. NULL counts as a lack of memory. */
void entry_submit_copy(struct event_point at, entry_encoder *encode, const char *tag,
                       const void *data, size_t size);

static inline ProtobufCBinaryData entry_bytes(const struct entry *entry)
{
    return (ProtobufCBinaryData){(size_t)(entry->tag - entry->payload), (uint8_t *)entry->payload};
}

/* For encoders: stamps the event with the entry's time and step, and adds it to the file. */
bool entry_emit(const struct entry *entry, Events__Event *event);
/* The same for an event of one value, which gets the entry's tag. */
bool entry_emit_value(const struct entry *entry, Events__Value *value);
/* The same for 8-bit `pixels` of 1, 3 or 4 channels, as a PNG. */
bool entry_emit_image(const struct entry *entry, const uint8_t *pixels, struct shape shape,
                      struct buffer *scratch);
