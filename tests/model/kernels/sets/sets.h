/* Every set of kernels that this CPU can test. Link td_test_kernel_sets. */
#pragma once

#include "model/kernels/kernels.h"

/* For `for (const struct kernels *const *set = test_kernel_sets(); *set; set++)`. */
const struct kernels *const *test_kernel_sets(void);
