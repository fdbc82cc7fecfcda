#include "model/kernels/simd/bfloat16/entry_points.h"

const struct bfloat16_kernels PER_SET(bfloat16_vectors) = {
    .name = "AVX-512 BF16",
    .word_cycles = 0.5,
    .tile_cycles = 0.85,
    .depth_step = 1,
    .conv = {.multiply = PER_SET(conv_multiply),
             .copy = PER_SET(pair_rows),
             .winograd_multiply = PER_SET(winograd_multiply),
             .winograd_input = PER_SET(winograd_input),
             .winograd_output_adjoint = PER_SET(winograd_output_adjoint),
             .winograd_filter = PER_SET(pair_winograd_filters)},
    .pair_columns = PER_SET(pair_columns),
    .pair_matrices = PER_SET(pair_matrices),
    .pair_again = PER_SET(pair_again),
};

/* A word of a vector of sums takes 1/16 cycle at the peak. The costs allow for loading and
 * gathering the tiles, and are estimates. Winograd's transforms would cost more than they save. */
const struct bfloat16_kernels PER_SET(bfloat16_tiles) = {
    .name = "AMX",
    .word_cycles = 0.15,
    .tile_cycles = 0.35,
    .store_cycles = 3,
    .depth_step = 16,
    .conv = {.multiply = PER_SET(amx_multiply), .copy = PER_SET(pair_rows)},
    .pair_columns = PER_SET(pair_columns),
    .pair_matrices = PER_SET(pair_matrices),
};
