/* Learning to denoise from noisy pictures alone, as in Noise2Void (Krull et al., 2019): a model
 * that cannot see a pixel can predict its signal from the others, but not its noise. Any thread. */
#pragma once

#include <stdint.h>

#include "base/shape.h"

/* Gives `share` of a picture's pixels, and at least one, the values of a neighbour each, by the
 * stream `key`. Sets a weight for each value: 0 unless it is hidden, and 1 on average. */
void blind_spot_hide(double share, uint64_t key, struct shape shape, float *values, float *weights);
