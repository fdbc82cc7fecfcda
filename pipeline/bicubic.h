/* Pillow's bicubic filter, with the same bits on every CPU. Any thread. */
#pragma once

#include "base/buffer.h"
#include "pipeline/codec/samples.h"

/* `in` at another height and width, with the filter widened when it shrinks so that nothing
 * aliases. Integers keep their type, and floats become float32. The result lies in `scratch`, which
 * is for reuse between calls; if memory runs out that is failed, and the result has no data. */
struct samples bicubic_resize(const struct samples *in, int height, int width,
                              struct buffer *scratch);
