#include "model/kernels/upsampling.h"
#include "model/kernels/simd/lanes.h"

KERNEL_INLINE vec blend(vec first, vec second, float weight)
{
    return vec_fma(second - first, vec_broadcast(weight), first);
}

KERNEL_INLINE void forward_lanes(const struct upsampling *u, const float *x, struct between row,
                                 struct between column, float *y, size_t i, int lanes)
{
    const size_t pixel = u->input.channels, line = u->input.width * pixel;
    const float *upper = x + row.first * line + i, *lower = x + row.second * line + i;
    const size_t left = column.first * pixel, right = column.second * pixel;
    vec v = vec_load_first(upper + left, lanes);
    if (u->blends)
        v = blend(blend(v, vec_load_first(upper + right, lanes), column.weight),
                  blend(vec_load_first(lower + left, lanes), vec_load_first(lower + right, lanes),
                        column.weight),
                  row.weight);
    vec_store_first(y + i, v, lanes);
}

static void forward(const struct upsampling *upsampling, const float *x, int output_row, float *y)
{
    const struct upsampling u = *upsampling;
    const size_t channels = u.input.channels;
    const struct between row = u.rows[output_row];
    for (int column = 0; column < u.output.width; column++, y += channels)
        EACH_LANES(channels, forward_lanes, &u, x, row, u.columns[column], y);
}

KERNEL_INLINE void add_lanes(const float *from, float weight, float *to, size_t i, int lanes)
{
    vec sum = vec_fma(vec_load_first(from + i, lanes), vec_broadcast(weight),
                      vec_load_first(to + i, lanes));
    vec_store_first(to + i, sum, lanes);
}

static void add_row(const struct upsampling *u, const float *dy, float weight, float *dx)
{
    const size_t channels = u->input.channels;
    for (int i = 0; i < u->output.width; i++, dy += channels) {
        const struct between column = u->columns[i];
        EACH_LANES(channels, add_lanes, dy, weight * (1 - column.weight),
                   dx + column.first * channels);
        if (column.weight > 0)
            EACH_LANES(channels, add_lanes, dy, weight * column.weight,
                       dx + column.second * channels);
    }
}

static void backward(const struct upsampling *u, const float *dy, int input_row, float *dx)
{
    const int factor = u->output.height / u->input.height;
    const size_t line = (size_t)u->output.width * u->output.channels;
    memset(dx, 0, sizeof *dx * u->input.width * u->input.channels);
    for (int y = input_row > 0 ? (input_row - 1) * factor : 0;
         y < u->output.height && u->rows[y].first <= input_row; y++) {
        const struct between row = u->rows[y];
        float weight = (row.first == input_row ? 1 - row.weight : 0) +
                       (row.second == input_row ? row.weight : 0);
        if (weight > 0)
            add_row(u, dy + y * line, weight, dx);
    }
}

const struct upsampling_kernels PER_SET(upsampling_kernels) = {.forward = forward,
                                                               .backward = backward};
