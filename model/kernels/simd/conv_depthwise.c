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

/* A tile's place in the tensors. */
struct place {
    ptrdiff_t input, filter, target;
    int cells, channel;
};

KERNEL_INLINE uint32_t bits_below(int count)
{
    return (1u << clamped(count, 0, REACH)) - 1;
}

KERNEL_INLINE struct place start_cells(const struct depthwise_line *line, int cell)
{
    for (struct depthwise_run *run = line->runs; run < line->runs + line->run_count; run++)
        run->inside = bits_below(run->end - cell) & ~bits_below(run->begin - cell);
    return (struct place){line->first_input + cell * line->input_step, line->first_weight,
                          line->target + cell * line->target_step, line->cells - cell,
                          line->first_channel};
}

KERNEL_INLINE void load_taps(const struct depthwise_line *line, const float *weights, ptrdiff_t at,
                             vec *filter, int lanes, int taps)
{
    UNROLL
    for (int k = 0; k < taps; k++, at += line->filter_step) {
        FORGET(at);
        filter[k] = vec_load_first(weights + at, lanes);
    }
}

/* Along one row: the cells gain inputs times taps, or the taps gain inputs times cells. */
KERNEL_INLINE void slide(const struct depthwise_line *line, ptrdiff_t at, uint32_t inside,
                         vec *cells, vec *filter, bool into_cells, int lanes, int taps)
{
    FORGET(inside);
    UNROLL
    for (int j = 0; j < CELLS + taps - 1; j++, at += line->input_step) {
        FORGET(at);
        if (__builtin_expect(!(inside & 1u << j), 0))
            continue;
        vec input = vec_load_first(line->input + at, lanes);
        UNROLL
        for (int k = taps - 1; k >= 0; k--) {
            if (j - k >= 0 && j - k < CELLS && into_cells)
                cells[j - k] = vec_fma(input, filter[k], cells[j - k]);
            else if (j - k >= 0 && j - k < CELLS)
                filter[k] = vec_fma(input, cells[j - k], filter[k]);
        }
    }
}

KERNEL_INLINE void multiply_run(const struct depthwise_line *line, const struct depthwise_run *run,
                                struct place at, const float *weights, vec *sums, int lanes,
                                int taps)
{
    ptrdiff_t input = at.input + at.channel + run->input,
              tap = at.filter + at.channel + run->filter;
    for (int row = line->rows; row > 0; row--, input += line->input_row, tap += line->filter_row) {
        vec filter[DEPTHWISE_TAPS];
        load_taps(line, weights, tap, filter, lanes, taps);
        slide(line, input, run->inside, sums, filter, true, lanes, taps);
    }
}

KERNEL_INLINE void store_cells(const struct depthwise_line *line, const struct conv_store *store,
                               enum store_kind kind, const vec *sums, struct place at, int lanes)
{
    ptrdiff_t to = at.target + at.channel;
    UNROLL
    for (int r = 0; r < CELLS; r++, to += line->target_step) {
        FORGET(to);
        FORGET(at.cells);
        if (r >= at.cells)
            break;
        store_vector(store, kind, to, sums[r], lanes);
    }
}

static __attribute__((noinline)) void store_any_cells(const struct conv_store *store, ptrdiff_t to,
                                                      ptrdiff_t step, const vec *sums, int cells,
                                                      int lanes)
{
    struct conv_store unbiased = *store;
    unbiased.bias = NULL;
    ptrdiff_t pixels[CELLS];
    for (int r = 0; r < CELLS; r++)
        pixels[r] = to + r * step;
    PER_SET(conv_store)
    (&unbiased, pixels, smaller(cells, CELLS), 0, lanes, (const float *)sums, VEC_WIDTH);
}

KERNEL_INLINE void multiply_tile(const struct depthwise_line *line, const float *weights,
                                 const struct conv_store *store, enum store_kind kind,
                                 struct place at, int lanes)
{
    lookahead_step(line->ahead);
    vec sums[CELLS], spilled[CELLS], bias = store_bias(store, at.channel, lanes);
    UNROLL
    for (int r = 0; r < CELLS; r++)
        sums[r] = bias;
    for (const struct depthwise_run *run = line->runs; run < line->runs + line->run_count; run++)
        WITH_TAPS(run->taps, multiply_run, line, run, at, weights, sums, lanes);
    if (kind == STORE_LINEAR) {
        store_cells(line, store, STORE_LINEAR, sums, at, lanes);
    } else if (kind == STORE_ADD) {
        store_cells(line, store, STORE_ADD, sums, at, lanes);
    } else if (kind == STORE_THROUGH_SLOPE) {
        store_cells(line, store, STORE_THROUGH_SLOPE, sums, at, lanes);
    } else if (kind == STORE_THROUGH_RELU) {
        store_cells(line, store, STORE_THROUGH_RELU, sums, at, lanes);
    } else {
        UNROLL /* a copy, so that `sums` can live in registers */
            for (int r = 0; r < CELLS; r++) spilled[r] = sums[r];
        store_any_cells(store, at.target + at.channel, line->target_step, spilled, at.cells, lanes);
    }
}

void PER_SET(conv_depthwise)(const struct depthwise_line *given, const float *weights,
                             const struct conv_store *store)
{
    const struct depthwise_line line = *given;
    enum store_kind kind = store_kind_of(store, VEC_WIDTH);
    int end = line.first_channel + line.channels;
    for (int cell = 0; cell < line.cells; cell += CELLS) {
        struct place at = start_cells(&line, cell);
        for (; at.channel + VEC_WIDTH <= end; at.channel += VEC_WIDTH)
            multiply_tile(&line, weights, store, kind, at, VEC_WIDTH);
        if (at.channel < end)
            multiply_tile(&line, weights, store, STORE_ANY, at, (end - at.channel) % VEC_WIDTH);
    }
}

KERNEL_INLINE void add_run(const struct depthwise_line *line, const struct depthwise_run *run,
                           struct place at, vec *gradient, float *sums, int lanes, int taps)
{
    ptrdiff_t input = at.input + at.channel + run->input,
              tap = at.filter + at.channel + run->filter;
    for (int row = line->rows; row > 0; row--, input += line->input_row, tap += line->filter_row) {
        vec terms[DEPTHWISE_TAPS];
        load_taps(line, sums, tap, terms, VEC_WIDTH, taps);
        slide(line, input, run->inside, gradient, terms, false, lanes, taps);
        ptrdiff_t to = tap;
        UNROLL
        for (int k = 0; k < taps; k++, to += line->filter_step) {
            FORGET(to);
            vec_store(sums + to, terms[k]);
        }
    }
}

KERNEL_INLINE void add_tile(const struct depthwise_line *line, const float *output_gradient,
                            float *sums, struct place at, int lanes)
{
    lookahead_step(line->ahead);
    vec gradient[CELLS];
    ptrdiff_t from = at.target + at.channel;
    UNROLL
    for (int r = 0; r < CELLS; r++, from += line->target_step) {
        FORGET(from);
        gradient[r] = r < at.cells ? vec_load_first(output_gradient + from, lanes) : vec_zero();
    }
    for (const struct depthwise_run *run = line->runs; run < line->runs + line->run_count; run++)
        WITH_TAPS(run->taps, add_run, line, run, at, gradient, sums, lanes);
}

void PER_SET(conv_depthwise_gradient)(const struct depthwise_line *given,
                                      const float *output_gradient, float *sums)
{
    const struct depthwise_line line = *given;
    int end = line.first_channel + line.channels;
    for (int cell = 0; cell < line.cells; cell += CELLS) {
        struct place at = start_cells(&line, cell);
        for (; at.channel + VEC_WIDTH <= end; at.channel += VEC_WIDTH)
            add_tile(&line, output_gradient, sums, at, VEC_WIDTH);
        if (at.channel < end)
            add_tile(&line, output_gradient, sums, at, (end - at.channel) % VEC_WIDTH);
    }
}
