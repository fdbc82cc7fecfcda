#include "model/kernels/normalization.h"
#include "model/kernels/simd/lanes.h"

KERNEL_INLINE size_t row_width(const struct normalization *n, size_t row, size_t end)
{
    return end - row < n->period ? end - row : n->period;
}

KERNEL_INLINE vec centered(const struct normalization *n, size_t row, size_t i, int lanes)
{
    return vec_load_first(n->x + row + i, lanes) - vec_load_first(n->center + i, lanes);
}

static void sum(const struct normalization *normalization, const float *g, float *sums,
                float *products, size_t first, size_t end)
{
    const struct normalization n = *normalization;
    for (size_t row = first; row < end; row += n.period) {
        for (size_t i = 0, width = row_width(&n, row, end); i < width; i += VEC_WIDTH) {
            int lanes = lanes_left(i, width);
            vec d = centered(&n, row, i, lanes), term = g ? vec_load_first(g + row + i, lanes) : d;
            vec_store_first(sums + i, vec_load_first(sums + i, lanes) + term, lanes);
            vec_store_first(products + i, vec_fma(term, d, vec_load_first(products + i, lanes)),
                            lanes);
        }
    }
}

static void forward(const struct normalization *normalization, enum activation f, float *y,
                    size_t first, size_t end)
{
    const struct normalization n = *normalization;
    for (size_t row = first; row < end; row += n.period) {
        for (size_t i = 0, width = row_width(&n, row, end); i < width; i += VEC_WIDTH) {
            int lanes = lanes_left(i, width);
            vec v = vec_fma(centered(&n, row, i, lanes), vec_load_first(n.scale + i, lanes),
                            vec_load_first(n.offset + i, lanes));
            vec_store_first(y + row + i, vec_activate(f, v), lanes);
        }
    }
}

static void backward(const struct normalization *normalization, const float *dy,
                     struct gradient_sink dx, size_t first, size_t end)
{
    const struct normalization n = *normalization;
    for (size_t row = first; row < end; row += n.period) {
        for (size_t i = 0, width = row_width(&n, row, end); i < width; i += VEC_WIDTH) {
            int lanes = lanes_left(i, width);
            vec g = vec_fma(centered(&n, row, i, lanes), vec_load_first(n.slope + i, lanes),
                            vec_load_first(n.offset + i, lanes));
            g = vec_fma(vec_load_first(dy + row + i, lanes), vec_load_first(n.scale + i, lanes), g);
            sink_store(dx, row + i, g, lanes);
        }
    }
}

const struct normalization_kernels PER_SET(normalization_kernels) = {
    .sum = sum,
    .forward = forward,
    .backward = backward,
};
