/* JSON values that Jansson would otherwise refuse to make. */
#pragma once

#include <jansson.h>
#include <limits.h>
#include <math.h>

#include "daemon/base/text.h"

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
