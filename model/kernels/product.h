/* The matrix product under dense layers: c[rows, columns] = a[rows, depth] b[depth, columns].
 *
 * Each element sums its terms in order, so how c is cut into blocks never changes its bits. */
#pragma once

#include "model/kernels/update.h"

struct bfloat16_kernels;

enum product_end {
    PRODUCT_STORE,  /* output = activation(c + biases) */
    PRODUCT_SEND,   /* c goes to `sink` */
    PRODUCT_UPDATE, /* c is the gradient of `target`, and is used while it is in cache */
};

struct product {
    int rows, columns, depth;
    const float *a; /* element (r, k) is a[r * a_row + k * a_step] */
    ptrdiff_t a_row, a_step;
    const float *b;
    bool b_transposed; /* stored as [columns, depth] */
    /* Or 0. Else `b` is stored in padded panels of `skipping_columns`, so many floats apart. */
    ptrdiff_t b_panel;
    /* Leaves out the terms whose element of `a` is zero, which changes no finite sum. A term that
     * is left in costs more this way. Needs an a_step of 1. */
    bool skips_zeros;
    /* Or NULL: rounds the factors. Goes with neither `skips_zeros` nor `b_panel`, and needs one of
     * a's strides to be 1. */
    const struct bfloat16_kernels *bfloat16;

    enum product_end end;
    bool c_transposed; /* ends as [columns, rows]; there are no biases */
    float *output;
    const float *biases; /* [columns], or NULL */
    enum activation activation;
    struct gradient_sink sink;
    const struct update *update;
    struct update_target target;
};

struct product_block {
    int first_row, end_row, first_column, end_column;
};

struct product_kernels {
    size_t scratch_bytes;
    int skipping_columns; /* with `skips_zeros`, a tile is one row of so many */
    /* Fastest when the block starts and ends on the edges of tiles. */
    void (*multiply)(const struct product *product, struct product_block block, void *scratch);
    /* to[j * runs.to_stride + i] = from[i * runs.from_stride + j], for element j of run i. */
    void (*transpose)(const float *from, float *to, struct strided runs);
    /* Multiplies in registers alone, to measure the processor's peak. Returns the multiply-adds. */
    int64_t (*exercise)(int rounds);
};
