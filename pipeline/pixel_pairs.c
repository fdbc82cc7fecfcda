#include "pipeline/pixel_pairs.h"

#include <stddef.h>

void pixel_pairs_input(const float *values, struct shape whole, float *out)
{
    const ptrdiff_t channels = whole.channels, row = whole.width * channels;
    for (int y = 0; y < whole.height; y += 2)
        for (int x = 0; x < whole.width; x += 2)
            for (int c = 0; c < channels; c++)
                *out++ = values[y * row + x * channels + c];
}

/* The first row and column are mirrored. */
void pixel_pairs_target(const float *values, struct shape whole, float *out)
{
    const ptrdiff_t right = whole.channels, down = whole.width * right;
    for (int y = 0; y < whole.height; y += 2) {
        for (int x = 0; x < whole.width; x += 2) {
            const ptrdiff_t up = y > 0 ? -down : down, left = x > 0 ? -right : right;
            const float *at = values + y * down + x * right;
            for (const float *end = at + whole.channels; at < end; at++)
                *out++ = (at[up] + at[down] + at[left] + at[right]) / 2 -
                         (at[up + left] + at[up + right] + at[down + left] + at[down + right]) / 4;
        }
    }
}
