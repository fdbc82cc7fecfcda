/* Products whose factors are rounded to bfloat16, and whose sums are float32. */
#pragma once

#include "model/kernels/kernels.h"

struct bfloat16_kernels {
    const char *name; /* of the instructions, for the log */
};

/* The fastest that go with `kernels` on this CPU, or NULL. */
const struct bfloat16_kernels *bfloat16_kernels_best(const struct kernels *kernels, bool amx);
