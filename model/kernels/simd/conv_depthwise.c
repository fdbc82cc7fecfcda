/* Depthwise convolution. A tile is one vector of channels in DEPTHWISE_CELLS neighbouring cells.
 * The taps of a run stay in registers, so each input is loaded once for all of them. */
#include "model/kernels/simd/conv.h"
#include "model/kernels/simd/lanes.h"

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

/* Whether a store does just this. */
KERNEL_INLINE bool store_does(const struct conv_store *store, struct conv_store way)
{
    return store->activation == way.activation && store->through == way.through &&
           store->accumulates == way.accumulates && !store->slopes;
}

/* The commonest stores get code with no decisions in it. */
static const struct conv_store ways[] = {
    {0},
    {.activation = ACTIVATION_RELU},
    {.activation = ACTIVATION_HARD_SWISH},
    {.accumulates = true},
    {.through = ACTIVATION_RELU},
};

enum { WAYS = sizeof ways / sizeof *ways };

KERNEL_INLINE void store_cells(const struct depthwise_line *line, const struct conv_store *given,
                               struct conv_store store, const vec *sums, struct place at, int lanes)
{
    store.values = given->values;
    store.gate = given->gate;
    ptrdiff_t to = at.target + at.channel;
    UNROLL
    for (int r = 0; r < CELLS; r++, to += line->target_step) {
        FORGET(to);
        FORGET(at.cells);
        if (r >= at.cells)
            break;
        store_vector(&store, STORE_ANY, to, sums[r], lanes);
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

KERNEL_INLINE vec through_activation(enum activation f, vec gradient, vec x)
{
    vec gate;
    if (activation_keeps_slopes(f))
        vec_activate_with_slope(f, x, &gate);
    else
        gate = f == ACTIVATION_RELU ? x : vec_activate(f, x);
    return vec_activation_gradient(f, gradient, gate);
}

KERNEL_INLINE void send_cells(const struct depthwise_line *line, enum activation f, float *gradient,
                              const vec *cells, struct place at, int lanes)
{
    const struct normalization *n = &line->norm->normalization;
    const float *x = n->x;
    vec center = vec_load_first(n->center + at.channel, lanes);
    vec scale = vec_load_first(n->scale + at.channel, lanes);
    vec offset = vec_load_first(n->offset + at.channel, lanes);
    vec sum = vec_zero(), product = vec_zero();
    ptrdiff_t to = at.target + at.channel, step = line->target_step;
    for (int r = 0; r < smaller(at.cells, CELLS); r++, to += step) {
        vec d = vec_load_first(x + to, lanes) - center;
        vec g = through_activation(f, cells[r], vec_fma(d, scale, offset));
        vec_store_first(gradient + to, g, lanes);
        sum += g;
        product = vec_fma(g, d, product);
    }
    float *sums = line->norm_sums + at.channel, *products = line->norm_products + at.channel;
    vec_store(sums, vec_load(sums) + sum);
    vec_store(products, vec_load(products) + product);
}

KERNEL_INLINE void multiply_tile(const struct depthwise_line *line, const float *weights,
                                 const struct conv_store *store, int way, struct place at,
                                 int lanes)
{
    lookahead_step(line->ahead);
    vec sums[CELLS], spilled[CELLS], bias = store_bias(store, at.channel, lanes);
    UNROLL
    for (int r = 0; r < CELLS; r++)
        sums[r] = bias;
    for (const struct depthwise_run *run = line->runs; run < line->runs + line->run_count; run++)
        WITH_TAPS(run->taps, multiply_run, line, run, at, weights, sums, lanes);
    UNROLL
    for (int i = 0; i < WAYS; i++) {
        if (way == i) {
            store_cells(line, store, ways[i], sums, at, lanes);
            return;
        }
    }
    UNROLL /* a copy, so that `sums` can live in registers */
        for (int r = 0; r < CELLS; r++) spilled[r] = sums[r];
    if (line->norm) {
        enum activation f = line->norm->activation;
        WITH_CONSTANT_FORWARD(f, send_cells(line, f, store->values, spilled, at, lanes));
        return;
    }
    store_any_cells(store, at.target + at.channel, line->target_step, spilled, at.cells, lanes);
}

void PER_SET(conv_depthwise)(const struct depthwise_line *given, const float *weights,
                             const struct conv_store *store)
{
    const struct depthwise_line line = *given;
    int way = line.norm ? WAYS : 0;
    while (way < WAYS && !store_does(store, ways[way]))
        way++;
    int end = line.first_channel + line.channels;
    for (int cell = 0; cell < line.cells; cell += CELLS) {
        struct place at = start_cells(&line, cell);
        for (; at.channel + VEC_WIDTH <= end; at.channel += VEC_WIDTH)
            multiply_tile(&line, weights, store, way, at, VEC_WIDTH);
        if (at.channel < end)
            multiply_tile(&line, weights, store, way, at, (end - at.channel) % VEC_WIDTH);
    }
}

KERNEL_INLINE void stage_tile(const struct depthwise_staging *s, struct normalization n,
                              enum activation f, ptrdiff_t pixel, size_t i, int lanes)
{
    lookahead_step(s->ahead);
    ptrdiff_t channel = s->first_channel + (ptrdiff_t)i;
    vec center = vec_load_first(n.center + channel, lanes);
    vec scale = vec_load_first(n.scale + channel, lanes);
    vec offset = vec_load_first(n.offset + channel, lanes);
    const float *from = n.x + s->first_input + pixel * s->input_step + channel;
    float *to = s->staged + pixel * s->staged_step + channel;
    for (ptrdiff_t left = smaller(CELLS, s->pixels - pixel); left > 0; left--) {
        vec d = vec_load_first(from, lanes) - center;
        vec_store(to, vec_activate(f, vec_fma(d, scale, offset)));
        from += s->input_step;
        to += s->staged_step;
    }
}

KERNEL_INLINE void stage_tiles(struct depthwise_staging s, enum activation f)
{
    const struct normalization n = s.norm->normalization;
    for (ptrdiff_t pixel = 0; pixel < s.pixels; pixel += CELLS)
        EACH_LANES((size_t)s.channels, stage_tile, &s, n, f, pixel);
}

void PER_SET(conv_depthwise_stage)(const struct depthwise_staging *staging)
{
    enum activation f = staging->norm->activation;
    WITH_CONSTANT_FORWARD(f, stage_tiles(*staging, f));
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
