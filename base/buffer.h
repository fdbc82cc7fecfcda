/* A growable run of bytes, always followed by a NUL so that it can serve as a string.
 * Zero-initialise it. A failed allocation sticks: append freely, then call buffer_status once. */
#pragma once

#include <stdbool.h>

#include "base/status.h"

struct buffer {
    char *data; /* NULL until the first append */
    size_t size, capacity;
    bool failed;
};

/* Adds `size` uninitialised bytes and returns them, or NULL. Earlier pointers become invalid. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_printf(struct buffer *buffer, const char *format, ...) TD_PRINTF(2, 3);

/* The contents as a string; never NULL. */
const char *buffer_text(const struct buffer *buffer);

/* Empties it and forgets a failure, keeping the memory. */
void buffer_clear(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

static inline enum td_status buffer_status(const struct buffer *buffer, struct td_error *err)
{
    return buffer->failed ? td_no_memory(err) : TD_OK;
}
