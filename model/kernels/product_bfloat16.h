/* The sums of a dense layer's product (product.h) in bfloat16, by the kernels of convolution. */
#pragma once

#include "model/kernels/product.h"

enum { PAIRED_WORDS = 64, PAIRED_COLUMNS = 64, MOST_PAIRED_ROWS = 264 };

/* Part of the depth of both factors. */
struct paired_slice {
    float a[MOST_PAIRED_ROWS * PAIRED_WORDS], b[PAIRED_WORDS * PAIRED_COLUMNS];
};

/* Row r of the block goes to sums + r * stride, in whole vectors. */
void product_sum_in_bfloat16(const struct product *product, struct product_block block, float *sums,
                             ptrdiff_t stride, struct paired_slice *scratch);
