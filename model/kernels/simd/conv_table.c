#include "model/kernels/simd/conv.h"

const struct conv_kernels PER_SET(conv_kernels) = {
    .multiply = PER_SET(conv_multiply),
    .dot = PER_SET(conv_dot),
    .copy = PER_SET(conv_copy),
    .add_rows = PER_SET(conv_add_rows),
    .store = PER_SET(conv_store),
    .depthwise = PER_SET(conv_depthwise),
    .depthwise_stage = PER_SET(conv_depthwise_stage),
    .depthwise_gradient = PER_SET(conv_depthwise_gradient),
    .gather_winners = PER_SET(conv_gather_winners),
    .find_winners = PER_SET(conv_find_winners),
    .scatter_winners = PER_SET(conv_scatter_winners),
    .spread_winners = PER_SET(conv_spread_winners),
    .winograd_multiply = PER_SET(winograd_multiply),
    .winograd_input = PER_SET(winograd_input),
    .winograd_output = PER_SET(winograd_output),
    .winograd_output_adjoint = PER_SET(winograd_output_adjoint),
    .winograd_filter = PER_SET(winograd_filter),
    .winograd_filter_adjoint = PER_SET(winograd_filter_adjoint),
};
