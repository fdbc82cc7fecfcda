/* Tries kernels for bfloat16 on this CPU before anything relies on them. */
#pragma once

#include "model/kernels/bfloat16.h"

/* Whether all passes of a small convolution agree with the portable kernels. Warns if not. */
bool conv_self_check(const struct kernels *kernels, const struct bfloat16_kernels *bfloat16);
