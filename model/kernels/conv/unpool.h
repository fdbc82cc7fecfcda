/* The gradient before a layer's max-pool, zeros and all, for the algorithms that skip none. */
#pragma once

#include "model/kernels/conv/winners_gradient.h"

/* `to` is [count, height, width, output channels] of `c`. */
void conv_unpool(const struct kernels *kernels, struct pool *pool, const struct correlation *c,
                 const struct pooled_gradient *gradient, float *to);
