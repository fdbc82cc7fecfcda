#include "model/kernels/normalization.h"
#include "model/kernels/simd/lanes.h"

/* Calls `step(..., row, i, lanes)` for each vector of the rows from `first` to `end`. */
#define EACH_VECTOR(period, first, end, step, ...)                                                 \
    for (size_t row = (first); row < (end); row += (period)) {                                     \
        size_t width = (end)-row < (period) ? (end)-row : (period);                                \
        EACH_LANES(width, step, __VA_ARGS__, row);                                                 \
    }

KERNEL_INLINE vec centered(const struct normalization *n, size_t row, size_t i, int lanes)
{
    return vec_load_first(n->x + row + i, lanes) - vec_load_first(n->center + i, lanes);
}

KERNEL_INLINE void sum_lanes(const struct normalization *n, const float *g, float *sums,
                             float *products, size_t row, size_t i, int lanes)
{
    vec d = centered(n, row, i, lanes), term = g ? vec_load_first(g + row + i, lanes) : d;
    vec_store_first(sums + i, vec_load_first(sums + i, lanes) + term, lanes);
    vec_store_first(products + i, vec_fma(term, d, vec_load_first(products + i, lanes)), lanes);
}

static void sum(const struct normalization *normalization, const float *g, float *sums,
                float *products, size_t first, size_t end)
{
    const struct normalization n = *normalization;
    EACH_VECTOR(n.period, first, end, sum_lanes, &n, g, sums, products)
}

KERNEL_INLINE vec normalized(const struct normalization *n, size_t row, size_t i, int lanes)
{
    return vec_fma(centered(n, row, i, lanes), vec_load_first(n->scale + i, lanes),
                   vec_load_first(n->offset + i, lanes));
}

KERNEL_INLINE void through_lanes(const struct normalization *n, enum activation f, float *g,
                                 float *sums, float *products, size_t row, size_t i, int lanes)
{
    vec slope;
    vec_activate_with_slope(f, normalized(n, row, i, lanes), &slope);
    vec_store_first(g + row + i, vec_load_first(g + row + i, lanes) * slope, lanes);
    sum_lanes(n, g, sums, products, row, i, lanes);
}

KERNEL_INLINE void through_rows(struct normalization n, enum activation f, float *g, float *sums,
                                float *products, size_t first, size_t end)
{
    EACH_VECTOR(n.period, first, end, through_lanes, &n, f, g, sums, products)
}

static void sum_through(const struct normalization *n, enum activation f, float *g, float *sums,
                        float *products, size_t first, size_t end)
{
    WITH_CONSTANT_SLOPED(f, through_rows(*n, f, g, sums, products, first, end));
}

KERNEL_INLINE void forward_lanes(const struct normalization *n, enum activation f, float *y,
                                 size_t row, size_t i, int lanes)
{
    vec_store_first(y + row + i, vec_activate(f, normalized(n, row, i, lanes)), lanes);
}

KERNEL_INLINE void forward_rows(struct normalization n, enum activation f, float *y, size_t first,
                                size_t end)
{
    EACH_VECTOR(n.period, first, end, forward_lanes, &n, f, y)
}

static void forward(const struct normalization *n, enum activation f, float *y, size_t first,
                    size_t end)
{
    WITH_CONSTANT_FORWARD(f, forward_rows(*n, f, y, first, end));
}

KERNEL_INLINE void backward_lanes(const struct normalization *n, const float *dy,
                                  struct gradient_sink dx, size_t row, size_t i, int lanes)
{
    vec g = vec_fma(centered(n, row, i, lanes), vec_load_first(n->slope + i, lanes),
                    vec_load_first(n->offset + i, lanes));
    g = vec_fma(vec_load_first(dy + row + i, lanes), vec_load_first(n->scale + i, lanes), g);
    sink_store(dx, row + i, g, lanes);
}

KERNEL_INLINE void backward_rows(struct normalization n, const float *dy, struct gradient_sink dx,
                                 size_t first, size_t end)
{
    EACH_VECTOR(n.period, first, end, backward_lanes, &n, dy, dx)
}

static void backward(const struct normalization *n, const float *dy, struct gradient_sink dx,
                     size_t first, size_t end)
{
    WITH_CONSTANT_ACTIVATION(dx.through, backward_rows(*n, dy, dx, first, end));
}

KERNEL_INLINE void add_lanes(const float *x, vec *sum, size_t i, int lanes)
{
    *sum += vec_load_first(x + i, lanes);
}

KERNEL_INLINE void square_lanes(const float *x, float mean, vec *sum, size_t i, int lanes)
{
    vec d = vec_load_first(x + i, lanes) - mean;
    if (lanes < VEC_WIDTH)
        d = vec_select(vec_lanes() < lanes, d, vec_zero());
    *sum = vec_fma(d, d, *sum);
}

KERNEL_INLINE vec standardized(const float *x, struct pixel_statistics s, size_t i, int lanes)
{
    return (vec_load_first(x + i, lanes) - s.mean) * s.inverse_deviation;
}

KERNEL_INLINE void pixel_lanes(const struct layer_normalization *n, size_t at,
                               struct pixel_statistics s, float *y, size_t i, int lanes)
{
    vec v = vec_fma(standardized(n->x + at, s, i, lanes), vec_load_first(n->gamma + i, lanes),
                    vec_load_first(n->beta + i, lanes));
    vec_store_first(y + at + i, v, lanes);
}

/* Each step for a pixel waits for the one before, so several pixels take each step together. */
enum { PIXELS_TOGETHER = 8 };

static void layer_forward(const struct layer_normalization *normalization, float *y, size_t first,
                          size_t end)
{
    const struct layer_normalization n = *normalization;
    const float share = 1 / (float)n.channels;
    for (; first < end; first += PIXELS_TOGETHER) {
        struct pixel_statistics s[PIXELS_TOGETHER];
        size_t count = end - first < PIXELS_TOGETHER ? end - first : PIXELS_TOGETHER;
        for (size_t p = 0; p < count; p++) {
            vec sum = vec_zero();
            EACH_LANES(n.channels, add_lanes, n.x + (first + p) * n.channels, &sum);
            s[p].mean = vec_sum(sum) * share;
        }
        for (size_t p = 0; p < count; p++) {
            vec sum = vec_zero();
            EACH_LANES(n.channels, square_lanes, n.x + (first + p) * n.channels, s[p].mean, &sum);
            s[p].inverse_deviation = 1 / __builtin_sqrtf(vec_sum(sum) * share + n.epsilon);
        }
        for (size_t p = 0; p < count; p++) {
            EACH_LANES(n.channels, pixel_lanes, &n, (first + p) * n.channels, s[p], y);
            if (n.statistics)
                n.statistics[first + p] = s[p];
        }
    }
}

/* With g = dy * gamma, adds g to means[0] and g times the standardized input to means[1]. */
KERNEL_INLINE void gather_lanes(const struct layer_normalization *n, size_t at,
                                struct pixel_statistics s, const float *dy, float *sums,
                                vec means[2], size_t i, int lanes)
{
    vec d = vec_load_first(dy + at + i, lanes), product = d * standardized(n->x + at, s, i, lanes);
    vec gamma = vec_load_first(n->gamma + i, lanes);
    means[0] = vec_fma(d, gamma, means[0]);
    means[1] = vec_fma(product, gamma, means[1]);
    vec_store_first(sums + i, vec_load_first(sums + i, lanes) + product, lanes);
    sums += n->channels;
    vec_store_first(sums + i, vec_load_first(sums + i, lanes) + d, lanes);
}

KERNEL_INLINE void spread_lanes(const struct layer_normalization *n, size_t at,
                                struct pixel_statistics s, const float *dy, struct gradient_sink dx,
                                float offset, float slope, size_t i, int lanes)
{
    vec g =
        vec_fma(standardized(n->x + at, s, i, lanes), vec_broadcast(slope), vec_broadcast(offset));
    g = vec_fma(vec_load_first(dy + at + i, lanes), vec_load_first(n->gamma + i, lanes), g);
    sink_store(dx, at + i, g * s.inverse_deviation, lanes);
}

/* dx = (g - mean(g) - z * mean(g * z)) / deviation, where z is the standardized input. */
KERNEL_INLINE void layer_backward_pixels(struct layer_normalization n, const float *dy,
                                         struct gradient_sink dx, float *sums, size_t first,
                                         size_t end)
{
    const float share = -1 / (float)n.channels;
    for (; first < end; first += PIXELS_TOGETHER) {
        float offsets[PIXELS_TOGETHER], slopes[PIXELS_TOGETHER];
        size_t count = end - first < PIXELS_TOGETHER ? end - first : PIXELS_TOGETHER;
        for (size_t p = 0; p < count; p++) {
            const struct pixel_statistics s = n.statistics[first + p];
            vec means[2] = {vec_zero(), vec_zero()};
            EACH_LANES(n.channels, gather_lanes, &n, (first + p) * n.channels, s, dy, sums, means);
            offsets[p] = vec_sum(means[0]) * share;
            slopes[p] = vec_sum(means[1]) * share;
        }
        for (size_t p = 0; dx.gradient && p < count; p++) {
            const struct pixel_statistics s = n.statistics[first + p];
            EACH_LANES(n.channels, spread_lanes, &n, (first + p) * n.channels, s, dy, dx,
                       offsets[p], slopes[p]);
        }
    }
}

static void layer_backward(const struct layer_normalization *n, const float *dy,
                           struct gradient_sink dx, float *sums, size_t first, size_t end)
{
    WITH_CONSTANT_ACTIVATION(dx.through, layer_backward_pixels(*n, dy, dx, sums, first, end));
}

const struct normalization_kernels PER_SET(normalization_kernels) = {
    .sum = sum,
    .sum_through = sum_through,
    .forward = forward,
    .backward = backward,
    .layer_forward = layer_forward,
    .layer_backward = layer_backward,
};
