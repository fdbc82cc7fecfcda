/* Two noisy copies of a picture out of one, at half its size. Like Neighbor2Neighbor (Huang and
 * others, 2021), it relies on a pixel's neighbours sharing its signal but not its noise. Any
 * thread.
 *
 * `whole` has an even height and width, and `out` half of each. */
#pragma once

#include "base/shape.h"

/* The first pixel of each cell of 2x2. */
void pixel_pairs_input(const float *values, struct shape whole, float *out);

/* What the eight around each of those suggest for it: half the sum of the four beside it, less a
 * quarter of those at the corners. None of them is in the input. Unlike one neighbour or their
 * mean, this is exact for whatever runs along the rows or the columns, so it teaches little blur.
 */
void pixel_pairs_target(const float *values, struct shape whole, float *out);
