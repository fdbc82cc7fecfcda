/* Between masks as people save them (see trainerd-data(5)) and a byte for each pixel: 0 where
 * it is ignored, else its class plus 1. So whatever fills with zeros adds ignored pixels. Any
 * thread. */
#pragma once

#include "base/byte_span.h"
#include "base/status.h"
#include "pipeline/options.h"

/* As `decode` and `encode` of struct target. */
enum td_status mask_decode(const struct pipeline_options *options, struct byte_span picture,
                           uint64_t page, struct samples *mask, struct target_style *style,
                           struct td_error *err);
enum td_status mask_encode(const struct pipeline_options *options, struct target_style *style,
                           struct samples *mask, struct td_error *err);
