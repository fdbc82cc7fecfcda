/* What the files of one set's conv_kernels share: their entry points, and the fused store. */
#pragma once

#include "model/kernels/conv/primitives.h"
#include "model/kernels/simd/activation.h"

void PER_SET(conv_multiply)(const struct conv_product *product);
void PER_SET(conv_dot)(const struct conv_dots *dots);
void PER_SET(conv_copy)(float *to, ptrdiff_t to_row, struct matrix_view from, int rows,
                        int columns);
void PER_SET(conv_add_rows)(float *to, const float *from, ptrdiff_t from_row, ptrdiff_t rows,
                            int columns, bool accumulate);
void PER_SET(conv_store)(const struct conv_store *given, const ptrdiff_t *pixels, int count,
                         int first_channel, int channels, const float *sums, ptrdiff_t sums_row);
void PER_SET(conv_depthwise)(const struct depthwise_line *given, const float *weights,
                             const struct conv_store *store);
void PER_SET(conv_depthwise_stage)(const struct depthwise_staging *staging);
void PER_SET(conv_depthwise_gradient)(const struct depthwise_line *given,
                                      const float *output_gradient, float *sums);
void PER_SET(conv_gather_winners)(const struct winner_gather *gather);
struct winner_cell *PER_SET(conv_find_winners)(const struct winner_windows *windows,
                                               struct winner_cell *end);
void PER_SET(conv_scatter_winners)(const struct winner_scatter *scatter);
void PER_SET(conv_spread_winners)(const struct winner_windows *windows, float *cells);
void PER_SET(winograd_multiply)(const struct point_product *product);
void PER_SET(winograd_input)(const float *image, const struct patches *patches, const float *zeros,
                             struct spectra to);
void PER_SET(winograd_output)(struct spectra from, const struct patches *patches,
                              const struct conv_store *store);
void PER_SET(winograd_output_adjoint)(const float *image, const struct patches *patches,
                                      const float *zeros, struct spectra to);
void PER_SET(winograd_filter)(const struct small_filters *from, struct spectra to);
void PER_SET(winograd_filter_adjoint)(struct spectra from, const struct small_filters *to);

/* The common stores of whole vectors get loops of their own, with no decisions in them.
 * conv_store serves the others. */
enum store_kind {
    STORE_LINEAR,
    STORE_RELU,
    STORE_THROUGH_RELU,
    STORE_THROUGH_SLOPE,
    STORE_ADD,
    STORE_ADD_RELU,
    STORE_HARD_SWISH, /* without slopes */
    STORE_ANY
};

KERNEL_INLINE enum store_kind store_kind_of(const struct conv_store *store, int lanes)
{
    if (lanes < VEC_WIDTH)
        return STORE_ANY;
    if (store->activation == ACTIVATION_NONE && store->through == ACTIVATION_NONE)
        return store->accumulates ? STORE_ADD : STORE_LINEAR;
    if (store->activation == ACTIVATION_RELU && store->through == ACTIVATION_NONE)
        return store->accumulates ? STORE_ADD_RELU : STORE_RELU;
    if (store->accumulates)
        return STORE_ANY;
    if (store->activation == ACTIVATION_HARD_SWISH && store->through == ACTIVATION_NONE &&
        !store->slopes)
        return STORE_HARD_SWISH;
    if (store->activation == ACTIVATION_NONE && store->through == ACTIVATION_RELU)
        return STORE_THROUGH_RELU;
    if (store->activation == ACTIVATION_NONE && activation_keeps_slopes(store->through))
        return STORE_THROUGH_SLOPE;
    return STORE_ANY;
}

KERNEL_INLINE vec store_bias(const struct conv_store *store, int channel, int lanes)
{
    return store->bias ? vec_load_first(store->bias + channel, lanes) : vec_zero();
}

/* `sum` includes the bias. */
KERNEL_INLINE void store_vector(const struct conv_store *store, enum store_kind kind, ptrdiff_t at,
                                vec sum, int lanes)
{
    float *to = store->values + at;
    if (kind == STORE_LINEAR) {
        vec_store_first(to, sum, lanes);
    } else if (kind == STORE_RELU) {
        vec_store_first(to, vec_activate(ACTIVATION_RELU, sum), lanes);
    } else if (kind == STORE_THROUGH_RELU) {
        vec gate = vec_load_first(store->gate + at, lanes);
        vec_store_first(to, vec_activation_gradient(ACTIVATION_RELU, sum, gate), lanes);
    } else if (kind == STORE_THROUGH_SLOPE) {
        vec_store_first(to, sum * vec_load_first(store->gate + at, lanes), lanes);
    } else if (kind == STORE_ADD) {
        vec_store_first(to, sum + vec_load_first(to, lanes), lanes);
    } else if (kind == STORE_ADD_RELU) {
        vec_store_first(to, vec_activate(ACTIVATION_RELU, sum + vec_load_first(to, lanes)), lanes);
    } else if (kind == STORE_HARD_SWISH) {
        vec_store_first(to, vec_activate(ACTIVATION_HARD_SWISH, sum), lanes);
    } else {
        if (store->accumulates)
            sum += vec_load_first(to, lanes);
        if (activation_keeps_slopes(store->activation)) {
            vec slope;
            sum = vec_activate_with_slope(store->activation, sum, &slope);
            if (store->slopes)
                vec_store_first(store->slopes + at, slope, lanes);
        } else {
            sum = vec_activate(store->activation, sum);
        }
        if (store->through != ACTIVATION_NONE)
            sum = vec_activation_gradient(store->through, sum,
                                          vec_load_first(store->gate + at, lanes));
        vec_store_first(to, sum, lanes);
    }
}

/* Pools the sums of a window, which lack the bias. Adding that and activating keep their order, so
 * only the winner needs them. */
KERNEL_INLINE void store_window(const struct conv_store *store, ptrdiff_t at,
                                const vec cells[WINDOW_CELLS], vec bias, int lanes)
{
    vec upper = vec_max(cells[1], cells[0]), lower = vec_max(cells[3], cells[2]);
    ivec any_nan = {0};
    UNROLL
    for (int i = 0; i < WINDOW_CELLS; i++)
        any_nan |= cells[i] != cells[i]; /* NOLINT(misc-redundant-expression) */
    vec best = (vec)((ivec)vec_max(lower, upper) | any_nan) + bias; /* all ones is a NaN */
    best = store->activation == ACTIVATION_RELU ? vec_activate(ACTIVATION_RELU, best)
                                                : vec_activate(store->activation, best);
    vec_store_first(store->values + at, best, lanes);
    if (store->winners) {
        ivec below = lower > upper;
        ivec right = (below & (cells[3] > cells[2])) | (~below & (cells[1] > cells[0]));
        vec_store_first((float *)store->winners + at, (vec)(-(below + below + right)), lanes);
    }
}
