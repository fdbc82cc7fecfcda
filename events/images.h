/* What summaries that end in a picture share. */
#pragma once

#include "events/entry.h"

/* For encoders: emits 8-bit `pixels` of 1, 3 or 4 channels as a PNG. */
bool entry_emit_image(const struct entry *entry, const uint8_t *pixels, struct shape shape,
                      struct buffer *scratch);
