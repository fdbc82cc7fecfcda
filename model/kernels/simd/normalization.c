#include "model/kernels/normalization.h"
#include "model/kernels/simd/lanes.h"

/* Calls `step(..., row, i, lanes)` for each vector of the rows from `first` to `end`. */
#define EACH_VECTOR(period, first, end, step, ...)                                                 \
    for (size_t row = (first); row < (end); row += (period)) {                                     \
        size_t width = (end)-row < (period) ? (end)-row : (period), i = 0;                         \
        for (; i < whole_vectors(width); i += VEC_WIDTH)                                           \
            step(__VA_ARGS__, row, i, VEC_WIDTH);                                                  \
        if (i < width)                                                                             \
            step(__VA_ARGS__, row, i, (int)(width - i));                                           \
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

KERNEL_INLINE void forward_lanes(const struct normalization *n, enum activation f, float *y,
                                 size_t row, size_t i, int lanes)
{
    vec v = vec_fma(centered(n, row, i, lanes), vec_load_first(n->scale + i, lanes),
                    vec_load_first(n->offset + i, lanes));
    vec_store_first(y + row + i, vec_activate(f, v), lanes);
}

KERNEL_INLINE void forward_rows(struct normalization n, enum activation f, float *y, size_t first,
                                size_t end)
{
    EACH_VECTOR(n.period, first, end, forward_lanes, &n, f, y)
}

static void forward(const struct normalization *n, enum activation f, float *y, size_t first,
                    size_t end)
{
    WITH_CONSTANT_ACTIVATION(f, forward_rows(*n, f, y, first, end));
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

const struct normalization_kernels PER_SET(normalization_kernels) = {
    .sum = sum,
    .forward = forward,
    .backward = backward,
};
