/* Every set of kernels that this CPU can test. Link td_test_kernel_sets. */
#pragma once

#include "model/kernels/bfloat16.h"

/* For `for (const struct kernels *const *set = test_kernel_sets(); *set; set++)`. */
const struct kernels *const *test_kernel_sets(void);

struct bfloat16_set {
    const struct kernels *kernels;
    const struct bfloat16_kernels *bfloat16; /* NULL ends the list */
};

enum { BFLOAT16_MODELS = 2 };

/* The models of AVX-512 BF16 and of AMX, and then what this CPU has. */
const struct bfloat16_set *test_bfloat16_sets(void);
