/* The table of kernels for one instruction set. It is picked once and passed down; code outside
 * simd/ is compiled for the architecture's baseline and reaches vector code only through here. */
#pragma once

#include <stdbool.h>

#include "model/kernels/loss.h"
#include "model/kernels/normalization.h"
#include "model/kernels/pooling.h"
#include "model/kernels/product.h"
#include "model/kernels/upsampling.h"

struct bfloat16_kernels;
struct conv_kernels;
struct pixel_loss_kernels;

struct kernels {
    const char *name; /* as `[run] kernels` spells it */
    int width;        /* floats in a vector */
    int tile_rows, tile_vectors;

    const struct elementwise_kernels *elementwise;
    const struct loss_kernels *loss;
    const struct normalization_kernels *normalization;
    const struct pixel_loss_kernels *pixel_loss;
    const struct pooling_kernels *pooling;
    const struct product_kernels *product;
    const struct update_kernels *update;
    const struct upsampling_kernels *upsampling;

    const struct conv_kernels *conv; /* conv/primitives.h */
};

/* The widest set that this CPU and its operating system support. */
const struct kernels *kernels_best(void);
/* NULL if this build, this CPU or its operating system lacks the set. */
const struct kernels *kernels_find(const char *name);
