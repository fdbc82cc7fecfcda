/* Depthwise convolution. A tile is one vector of channels in DEPTHWISE_CELLS neighbouring cells.
 * The taps of a run stay in registers, so each input is loaded once for all of them. */
#include "model/kernels/simd/conv.h"

enum { CELLS = DEPTHWISE_CELLS, REACH = CELLS + DEPTHWISE_TAPS - 1 };

/* Calls function(arguments..., taps) with a constant for `taps`. */
#define WITH_TAPS(taps, function, ...)                                                             \
    ((taps) == 3   ? function(__VA_ARGS__, 3)                                                      \
     : (taps) == 7 ? function(__VA_ARGS__, 7)                                                      \
     : (taps) == 5 ? function(__VA_ARGS__, 5)                                                      \
     : (taps) == 2 ? function(__VA_ARGS__, 2)                                                      \
     : (taps) == 1 ? function(__VA_ARGS__, 1)                                                      \
     : (taps) == 4 ? function(__VA_ARGS__, 4)                                                      \
                   : function(__VA_ARGS__, 6))

/* What a tile reads through one run, in the first row of taps. */
struct reading {
    ptrdiff_t input, filter;
    uint32_t inside; /* bit j: whether input j lies within the image */
};

KERNEL_INLINE uint32_t bits_below(int count)
{
    return (1u << clamped(count, 0, REACH)) - 1;
}

KERNEL_INLINE struct reading reading_of(const struct depthwise_line *line,
                                        const struct depthwise_run *run, int cell, int channel)
{
    return (struct reading){line->first_input + run->input + cell * line->input_step + channel,
                            line->first_weight + run->filter + channel,
                            bits_below(run->end - cell) & ~bits_below(run->begin - cell)};
}

KERNEL_INLINE void multiply_run(const struct depthwise_line *line, struct reading at,
                                const float *weights, vec *sums, int lanes, int taps)
{
    for (int row = 0; row < line->rows; row++) {
        vec filter[DEPTHWISE_TAPS];
        UNROLL
        for (int k = 0; k < taps; k++)
            filter[k] = vec_load_first(weights + (at.filter + k * line->filter_step), lanes);
        UNROLL
        for (int j = 0; j < CELLS + taps - 1; j++) {
            if (__builtin_expect(at.inside >> j & 1, 1)) {
                vec input = vec_load_first(line->input + (at.input + j * line->input_step), lanes);
                UNROLL
                for (int k = taps - 1; k >= 0; k--)
                    if (j - k >= 0 && j - k < CELLS)
                        sums[j - k] = vec_fma(input, filter[k], sums[j - k]);
            }
        }
        at.input += line->input_row;
        at.filter += line->filter_row;
    }
}

KERNEL_INLINE void store_cells(const struct depthwise_line *line, const struct conv_store *store,
                               enum store_kind kind, const vec *sums, int cell, int channel)
{
    ptrdiff_t at = line->target + cell * line->target_step + channel;
    UNROLL
    for (int r = 0; r < CELLS; r++, at += line->target_step)
        if (cell + r < line->cells)
            store_vector(store, kind, at, sums[r], VEC_WIDTH);
}

static __attribute__((noinline)) void store_any_cells(const struct depthwise_line *line,
                                                      const struct conv_store *store,
                                                      const vec *sums, int cell, int channel,
                                                      int lanes)
{
    for (int r = 0; r < CELLS && cell + r < line->cells; r++)
        store_vector(store, STORE_ANY, line->target + (cell + r) * line->target_step + channel,
                     sums[r], lanes);
}

KERNEL_INLINE void multiply_tile(const struct depthwise_line *line, const float *weights,
                                 const struct conv_store *store, int cell, int channel, int lanes)
{
    lookahead_step(line->ahead);
    vec sums[CELLS], spilled[CELLS], bias = store_bias(store, channel, lanes);
    UNROLL
    for (int r = 0; r < CELLS; r++)
        sums[r] = bias;
    for (const struct depthwise_run *run = line->runs; run < line->runs + line->run_count; run++) {
        struct reading at = reading_of(line, run, cell, channel);
        WITH_TAPS(run->taps, multiply_run, line, at, weights, sums, lanes);
    }
    enum store_kind kind = store_kind_of(store, lanes);
    if (kind == STORE_LINEAR) {
        store_cells(line, store, STORE_LINEAR, sums, cell, channel);
    } else if (kind == STORE_ADD) {
        store_cells(line, store, STORE_ADD, sums, cell, channel);
    } else if (kind == STORE_THROUGH_RELU) {
        store_cells(line, store, STORE_THROUGH_RELU, sums, cell, channel);
    } else {
        UNROLL /* a copy, so that `sums` can live in registers */
            for (int r = 0; r < CELLS; r++) spilled[r] = sums[r];
        store_any_cells(line, store, spilled, cell, channel, lanes);
    }
}

void PER_SET(conv_depthwise)(const struct depthwise_line *line, const float *weights,
                             const struct conv_store *store)
{
    int end = line->first_channel + line->channels;
    for (int cell = 0; cell < line->cells; cell += CELLS) {
        int channel = line->first_channel;
        for (; channel + VEC_WIDTH <= end; channel += VEC_WIDTH)
            multiply_tile(line, weights, store, cell, channel, VEC_WIDTH);
        if (channel < end)
            multiply_tile(line, weights, store, cell, channel, end - channel);
    }
}

KERNEL_INLINE void add_run(const struct depthwise_line *line, struct reading at,
                           const vec *gradient, float *sums, int lanes, int taps)
{
    for (int row = 0; row < line->rows; row++) {
        vec terms[DEPTHWISE_TAPS];
        UNROLL
        for (int k = 0; k < taps; k++)
            terms[k] = vec_load(sums + (at.filter + k * line->filter_step));
        UNROLL
        for (int j = 0; j < CELLS + taps - 1; j++) {
            if (__builtin_expect(at.inside >> j & 1, 1)) {
                vec input = vec_load_first(line->input + (at.input + j * line->input_step), lanes);
                UNROLL
                for (int k = 0; k < taps; k++)
                    if (j - k >= 0 && j - k < CELLS)
                        terms[k] = vec_fma(input, gradient[j - k], terms[k]);
            }
        }
        UNROLL
        for (int k = 0; k < taps; k++)
            vec_store(sums + (at.filter + k * line->filter_step), terms[k]);
        at.input += line->input_row;
        at.filter += line->filter_row;
    }
}

KERNEL_INLINE void add_tile(const struct depthwise_line *line, const float *output_gradient,
                            float *sums, int cell, int channel, int lanes)
{
    lookahead_step(line->ahead);
    vec gradient[CELLS];
    ptrdiff_t from = line->target + cell * line->target_step + channel;
    UNROLL
    for (int r = 0; r < CELLS; r++, from += line->target_step)
        gradient[r] =
            cell + r < line->cells ? vec_load_first(output_gradient + from, lanes) : vec_zero();
    for (const struct depthwise_run *run = line->runs; run < line->runs + line->run_count; run++) {
        struct reading at = reading_of(line, run, cell, channel);
        WITH_TAPS(run->taps, add_run, line, at, gradient, sums, lanes);
    }
}

void PER_SET(conv_depthwise_gradient)(const struct depthwise_line *line,
                                      const float *output_gradient, float *sums)
{
    int end = line->first_channel + line->channels;
    for (int cell = 0; cell < line->cells; cell += CELLS) {
        int channel = line->first_channel;
        for (; channel + VEC_WIDTH <= end; channel += VEC_WIDTH)
            add_tile(line, output_gradient, sums, cell, channel, VEC_WIDTH);
        if (channel < end)
            add_tile(line, output_gradient, sums, cell, channel, end - channel);
    }
}
