/* What Jansson lacks: values that it would refuse to make, and writing into a buffer. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <math.h>

#include "base/buffer.h"
#include "base/text.h"

/* A callback for json_dump_callback. A lack of memory shows in the buffer. */
static inline int json_to_buffer(const char *piece, size_t size, void *buffer)
{
    buffer_append(buffer, piece, size);
    return 0;
}

/* Null for NULL. Any bytes are accepted, and escaped as text_printable does. */
static inline json_t *json_text(const char *text)
{
    char printable[2 * PATH_MAX];
    return text ? json_string(text_printable(printable, sizeof printable, text)) : json_null();
}

/* Null for NaN and infinity. */
static inline json_t *json_finite(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

/* A new reference to `value`, or null for NULL. */
static inline json_t *json_or_null(json_t *value)
{
    return value ? json_incref(value) : json_null();
}

/* Takes both, and returns `object` with the key set; NULL if either is, or memory runs out. */
static inline json_t *json_with(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new(object, key, value) == 0)
        return object;
    json_decref(object);
    return NULL;
}

/* The same for appending to an array. */
static inline json_t *json_appended(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) == 0)
        return array;
    json_decref(array);
    return NULL;
}
