/* For value.c: the types of value that are lists of numbers. */
#pragma once

#include "config/value.h"

static inline bool within(struct bounds bounds, double number)
{
    return (bounds.above_min ? number > bounds.min : number >= bounds.min) &&
           (bounds.below_max ? number < bounds.max : number <= bounds.max);
}

bool parse_channels(const struct value *value, const char *text, void *field);
void format_channels(const struct value *value, const void *field, struct buffer *out);

bool parse_class_weights(const struct value *value, const char *text, void *field);
void format_class_weights(const struct value *value, const void *field, struct buffer *out);

bool parse_pixels(const struct value *value, const char *text, void *field);
void format_pixels(const struct value *value, const void *field, struct buffer *out);
