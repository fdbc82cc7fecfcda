#include "model/kernels/simd/lanes.h"

KERNEL_INLINE void activate_runs(enum activation f, const float *x, float *y, struct strided runs)
{
    const size_t whole = whole_vectors(runs.width);
    const int rest = (int)(runs.width - whole);
    for (size_t row = 0; row < runs.rows; row++, x += runs.from_stride, y += runs.to_stride) {
        for (size_t i = 0; i < whole; i += VEC_WIDTH)
            vec_store(y + i, vec_activate(f, vec_load(x + i)));
        if (rest > 0)
            vec_store_first(y + whole, vec_activate(f, vec_load_first(x + whole, rest)), rest);
    }
}

static void activate(enum activation f, const float *x, float *y, struct strided runs)
{
    WITH_CONSTANT_FORWARD(f, activate_runs(f, x, y, runs));
}

KERNEL_INLINE void slope_lanes(enum activation f, float *x, float *slopes, size_t i, int lanes)
{
    vec slope, y = vec_activate_with_slope(f, vec_load_first(x + i, lanes), &slope);
    vec_store_first(x + i, y, lanes);
    vec_store_first(slopes + i, slope, lanes);
}

KERNEL_INLINE void slope_runs(enum activation f, float *x, float *slopes, struct strided runs)
{
    for (size_t row = 0; row < runs.rows; row++, x += runs.from_stride, slopes += runs.from_stride)
        EACH_LANES(runs.width, slope_lanes, f, x, slopes);
}

static void activate_with_slopes(enum activation f, float *x, float *slopes, struct strided runs)
{
    WITH_CONSTANT_SLOPED(f, slope_runs(f, x, slopes, runs));
}

KERNEL_INLINE void send_runs(const float *g, struct gradient_sink sink, size_t first,
                             struct strided runs)
{
    const size_t whole = whole_vectors(runs.width);
    const int rest = (int)(runs.width - whole);
    for (size_t row = 0; row < runs.rows; row++, g += runs.from_stride, first += runs.to_stride) {
        for (size_t i = 0; i < whole; i += VEC_WIDTH)
            sink_store(sink, first + i, vec_load(g + i), VEC_WIDTH);
        if (rest > 0)
            sink_store(sink, first + whole, vec_load_first(g + whole, rest), rest);
    }
}

static void send(const float *g, struct gradient_sink sink, size_t first, struct strided runs)
{
    WITH_CONSTANT_ACTIVATION(sink.through, send_runs(g, sink, first, runs));
}

KERNEL_INLINE void add_run(enum activation f, const float *a, const float *b, float *y,
                           size_t count)
{
    for (size_t i = 0; i < count; i += VEC_WIDTH) {
        int lanes = lanes_left(i, count);
        vec sum = vec_load_first(a + i, lanes) + vec_load_first(b + i, lanes);
        vec_store_first(y + i, vec_activate(f, sum), lanes);
    }
}

static void add(enum activation f, const float *a, const float *b, float *y, size_t count)
{
    WITH_CONSTANT_ACTIVATION(f, add_run(f, a, b, y, count));
}

KERNEL_INLINE void multiply_lanes(const float *x, const float *factors, struct gradient_sink sink,
                                  size_t first, size_t i, int lanes)
{
    sink_store(sink, first + i, vec_load_first(x + i, lanes) * vec_load_first(factors + i, lanes),
               lanes);
}

KERNEL_INLINE void multiply_rows(const float *x, const float *factors, struct gradient_sink sink,
                                 size_t first, size_t rows, size_t width)
{
    for (; rows > 0; rows--, x += width, first += width)
        EACH_LANES(width, multiply_lanes, x, factors, sink, first);
}

static void multiply(const float *x, const float *factors, struct gradient_sink sink, size_t first,
                     size_t rows, size_t width)
{
    WITH_CONSTANT_ACTIVATION(sink.through, multiply_rows(x, factors, sink, first, rows, width));
}

KERNEL_INLINE void product_lanes(const float *a, const float *b, float *sums, size_t i, int lanes)
{
    vec sum = vec_fma(vec_load_first(a + i, lanes), vec_load_first(b + i, lanes),
                      vec_load_first(sums + i, lanes));
    vec_store_first(sums + i, sum, lanes);
}

static void sum_products(const float *a, const float *b, float *sums, size_t rows, size_t width)
{
    memset(sums, 0, width * sizeof *sums);
    for (; rows > 0; rows--, a += width, b += width)
        EACH_LANES(width, product_lanes, a, b, sums);
}

static void total(const float *restrict x, double *restrict totals, size_t rows, size_t width)
{
    memset(totals, 0, width * sizeof *totals);
    for (; rows > 0; rows--, x += width) {
        size_t i = 0;
        for (; i < whole_vectors(width); i += VEC_WIDTH)
            for (int lane = 0; lane < VEC_WIDTH; lane++) /* a length that compilers vectorise */
                totals[i + lane] += x[i + lane];
        for (; i < width; i++)
            totals[i] += x[i];
    }
}

/* Counter-based, like base/random.h, but in 32 bits so that every set has the
 * multiplication: MurmurHash3's finaliser, with half of the key before each round. Results depend
 * on it, so it never changes. */
KERNEL_INLINE uvec random_lanes(uint64_t key, uvec position)
{
    uvec z = position * 0x9e3779b9u + (uint32_t)key;
    z = (z ^ z >> 16) * 0x85ebca6bu + (uint32_t)(key >> 32);
    z = (z ^ z >> 13) * 0xc2b2ae35u;
    return z ^ z >> 16;
}

static void dropout(const struct dropout_mask *mask, const float *x, struct gradient_sink sink,
                    size_t first, size_t end)
{
    const uint64_t key = mask->key;
    const int32_t threshold = (int32_t)(mask->keep_probability * (1 << 30));
    const vec scale = vec_broadcast((float)(1 / mask->keep_probability));
    uvec position = (uvec)vec_lanes() + (uint32_t)(mask->first_position + first);
    for (size_t i = first; i < end; i += VEC_WIDTH, position += VEC_WIDTH) {
        int lanes = lanes_left(i, end);
        ivec kept = (ivec)(random_lanes(key, position) >> 2) < threshold;
        /* A product, so that a dropped NaN stays one. */
        vec factor = vec_select(kept, scale, vec_zero());
        sink_store(sink, i, vec_load_first(x + i, lanes) * factor, lanes);
    }
}

static double sum_of_squares(const float *x, size_t count)
{
    enum { RUN = 32 * VEC_WIDTH }; /* short enough to sum in floats */
    double total = 0;
    for (size_t first = 0; first < count; first += RUN) {
        vec sum = vec_zero();
        for (size_t i = first; i < first + RUN && i < count; i += VEC_WIDTH) {
            vec v = vec_load_first(x + i, lanes_left(i, count));
            sum = vec_fma(v, v, sum);
        }
        total += vec_sum(sum);
    }
    return total;
}

const struct elementwise_kernels PER_SET(elementwise_kernels) = {
    .activate = activate,
    .activate_with_slopes = activate_with_slopes,
    .send = send,
    .add = add,
    .multiply = multiply,
    .sum_products = sum_products,
    .total = total,
    .dropout = dropout,
    .sum_of_squares = sum_of_squares,
};
