/* Shares a matrix product out among a layer's threads. */
#pragma once

#include "model/kernels/kernels.h"
#include "model/layers/layer.h"

/* The result is cut into strips, and those into blocks. A thread starts on neighbouring strips. */
struct product_cut {
    bool by_rows;        /* else a strip is some of the columns */
    bool one_strip_each; /* wide ones, for long runs in memory; else as many as there are tasks */
    /* The depth is cut first, into so many. Each part stores a whole result after that of the one
     * before, and the first has the biases. More than 1 needs PRODUCT_STORE and `b` as it is. */
    int parts;
    const struct product *beside; /* a small product to be one more task, or NULL */
};

/* Needs kernels->product->scratch_bytes for each worker. */
void product_run(const struct layer *layer, const struct pass *pass, const struct product *product,
                 struct product_cut cut);

/* For `product->bfloat16`: the layer's kernels if they would save time, else NULL. The choice looks
 * at the batch, so a layer that does not learn never rounds. */
const struct bfloat16_kernels *product_rounding(const struct layer *layer,
                                                const struct product *product);
/* Whether `skips_zeros` would be faster than the product as it is, judged from a sample of `a`,
 * which must have no gaps. */
bool product_should_skip_zeros(const struct kernels *kernels, const struct product *product);
/* Sets whichever of the two is the faster, or neither. */
void product_choose(const struct layer *layer, struct product *product);
