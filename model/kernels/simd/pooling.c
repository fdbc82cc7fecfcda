#include "model/kernels/pooling.h"
#include "model/kernels/simd/lanes.h"

#define UNROLL_TWICE _Pragma("GCC unroll 2")

struct interval {
    int first, end;
};

/* The cells of the image under window `index` of one axis. */
KERNEL_INLINE struct interval cells_under(int index, int size, int stride, int padding, int cells)
{
    int first = index * stride - padding, end = first + size;
    return (struct interval){first > 0 ? first : 0, end < cells ? end : cells};
}

KERNEL_INLINE struct interval rows_under(const struct pooling *p, int y)
{
    return cells_under(y, p->size.height, p->stride.height, p->padding.height, p->input.height);
}

KERNEL_INLINE struct interval columns_under(const struct pooling *p, int x)
{
    return cells_under(x, p->size.width, p->stride.width, p->padding.width, p->input.width);
}

KERNEL_INLINE float cell_count(struct interval rows, struct interval columns)
{
    return (float)(rows.end - rows.first) * (float)(columns.end - columns.first);
}

KERNEL_INLINE vec window_mean(const struct pooling *p, const float *image, struct interval rows,
                              struct interval columns, int lanes)
{
    vec total = vec_zero();
    for (int y = rows.first; y < rows.end; y++) {
        vec sum = vec_zero(); /* by row, which keeps a large window accurate */
        for (int x = columns.first; x < columns.end; x++)
            sum +=
                vec_load_first(image + ((size_t)y * p->input.width + x) * p->input.channels, lanes);
        total += sum;
    }
    return total / cell_count(rows, columns);
}

KERNEL_INLINE vec window_max(const struct pooling *p, const float *image, struct interval rows,
                             struct interval columns, int lanes, ivec *winner)
{
    vec best = vec_broadcast(-__builtin_inff());
    *winner = (ivec){0} + (rows.first * p->input.width + columns.first);
    UNROLL_TWICE
    for (int y = 0; y < rows.end - rows.first; y++) {
        UNROLL_TWICE
        for (int x = 0; x < columns.end - columns.first; x++) {
            int cell = (rows.first + y) * p->input.width + columns.first + x;
            vec v = vec_load_first(image + (size_t)cell * p->input.channels, lanes);
            *winner = (ivec)vec_select(v > best, (vec)((ivec){0} + cell), (vec)*winner);
            /* NOLINTNEXTLINE(misc-redundant-expression): true of all but NaN */
            best = vec_select(v == v, vec_max(v, best), v);
        }
    }
    if (p->rectified)
        *winner |= ~(best > 0);
    return best;
}

/* Windows side by side, with every cell in one and no padding. */
static bool is_tiling(const struct pooling *p)
{
    return p->padding.height == 0 && p->padding.width == 0 && p->size.height == p->stride.height &&
           p->size.width == p->stride.width &&
           p->output.height * p->size.height == p->input.height &&
           p->output.width * p->size.width == p->input.width;
}

/* One vector of channels. `at` is its place in y. */
KERNEL_INLINE void pool_window(const struct pooling *p, const float *image, struct interval rows,
                               struct interval columns, float *y, size_t at, int lanes)
{
    ivec winner = {0};
    vec result = p->average ? window_mean(p, image, rows, columns, lanes)
                            : window_max(p, image, rows, columns, lanes, &winner);
    vec_store_first(y + at, result, lanes);
    if (p->winners)
        vec_store_first((float *)p->winners + at, (vec)winner, lanes);
}

KERNEL_INLINE void pool_pixel(const struct pooling *p, const float *image, struct interval rows,
                              struct interval columns, float *y, size_t at)
{
    size_t c = 0, channels = p->input.channels;
    for (; c + VEC_WIDTH <= channels; c += VEC_WIDTH)
        pool_window(p, image + c, rows, columns, y, at + c, VEC_WIDTH);
    if (c < channels)
        pool_window(p, image + c, rows, columns, y, at + c, (int)(channels - c));
}

static void forward(const struct pooling *pooling, const float *x, float *y,
                    size_t first_output_row, size_t end_output_row)
{
    const struct pooling p = *pooling;
    const size_t channels = p.input.channels;
    for (size_t row = first_output_row; row < end_output_row; row++) {
        const float *image = x + row / p.output.height * shape_size(p.input);
        struct interval rows = rows_under(&p, (int)(row % p.output.height));
        for (int column = 0; column < p.output.width; column++) {
            struct interval columns = columns_under(&p, column);
            size_t at = (row * p.output.width + column) * channels;
            /* The commonest window gets code without loops. */
            if (!p.average && rows.end - rows.first == 2 && columns.end - columns.first == 2)
                pool_pixel(&p, image, (struct interval){rows.first, rows.first + 2},
                           (struct interval){columns.first, columns.first + 2}, y, at);
            else
                pool_pixel(&p, image, rows, columns, y, at);
        }
    }
}

/* Moves `windows` on to those that cover `cell`, from those of an earlier cell. */
KERNEL_INLINE void windows_over(struct interval *windows, int cell, int size, int stride,
                                int padding, int count)
{
    while (windows->end < count && windows->end * stride <= cell + padding)
        windows->end++;
    while (windows->first < windows->end && windows->first * stride + size <= cell + padding)
        windows->first++;
}

/* What the windows over one cell send it. `first` is the example's and channel's place in dy. */
KERNEL_INLINE vec cell_gradient(const struct pooling *p, const float *dy, size_t first, int cell,
                                struct interval rows, struct interval columns, int lanes)
{
    vec sum = vec_zero();
    for (int y = rows.first; y < rows.end; y++) {
        for (int x = columns.first; x < columns.end; x++) {
            size_t at = first + ((size_t)y * p->output.width + x) * p->output.channels;
            vec g = vec_load_first(dy + at, lanes);
            if (p->average) {
                sum += g / cell_count(rows_under(p, y), columns_under(p, x));
            } else {
                ivec winner = (ivec)vec_load_first((const float *)p->winners + at, lanes);
                sum += vec_select(winner == cell, g, vec_zero());
            }
        }
    }
    return sum;
}

KERNEL_INLINE void gather_lanes(const struct pooling *p, const float *dy, size_t example, int cell,
                                struct interval rows, struct interval columns,
                                struct gradient_sink dx, size_t at, size_t c, int lanes)
{
    sink_store(dx, at + c, cell_gradient(p, dy, example + c, cell, rows, columns, lanes), lanes);
}

/* Each cell gathers from its windows, so overlapping windows need no order between tasks. */
KERNEL_INLINE void gather_row(struct pooling p, bool average, const float *dy,
                              struct gradient_sink dx, size_t row)
{
    p.average = average;
    const size_t channels = p.input.channels, example = row / p.input.height * shape_size(p.output);
    int y = (int)(row % p.input.height);
    struct interval rows = {0}, columns = {0};
    windows_over(&rows, y, p.size.height, p.stride.height, p.padding.height, p.output.height);
    for (int x = 0; x < p.input.width; x++) {
        windows_over(&columns, x, p.size.width, p.stride.width, p.padding.width, p.output.width);
        EACH_LANES(channels, gather_lanes, &p, dy, example, y * p.input.width + x, rows, columns,
                   dx, (row * p.input.width + x) * channels);
    }
}

/* One vector of channels of a window, at `from` in dy, to `count` cells in a row. */
KERNEL_INLINE void scatter_window(const struct pooling *p, const float *dy, size_t from,
                                  struct gradient_sink dx, size_t at, int cell, int count,
                                  int lanes)
{
    vec g = vec_load_first(dy + from, lanes);
    if (p->average) {
        g /= (float)p->size.height * (float)count;
        for (int x = 0; x < count; x++, at += p->input.channels)
            sink_store(dx, at, g, lanes);
        return;
    }
    ivec winner = (ivec)vec_load_first((const float *)p->winners + from, lanes) - cell;
    UNROLL_TWICE
    for (int x = 0; x < count; x++, at += p->input.channels)
        sink_store(dx, at, vec_select(winner == x, g, vec_zero()), lanes);
}

KERNEL_INLINE void scatter_row(const struct pooling *p, const float *dy, struct gradient_sink dx,
                               size_t row, int count)
{
    const size_t channels = p->input.channels;
    size_t from = row / p->size.height * p->output.width * channels;
    size_t at = row * p->input.width * channels;
    int cell = (int)(row % p->input.height) * p->input.width;
    for (int left = p->output.width; left > 0; left--, cell += count) {
        size_t c = 0;
        for (; c + VEC_WIDTH <= channels; c += VEC_WIDTH)
            scatter_window(p, dy, from + c, dx, at + c, cell, count, VEC_WIDTH);
        if (c < channels)
            scatter_window(p, dy, from + c, dx, at + c, cell, count, (int)(channels - c));
        from += channels;
        at += count * channels;
    }
}

/* Where windows tile the image, each can write to its own cells. */
static void backward(const struct pooling *pooling, const float *dy, struct gradient_sink dx,
                     size_t first_input_row, size_t end_input_row)
{
    const struct pooling p = *pooling;
    const struct gradient_sink plain = {.gradient = dx.gradient};
    bool tiles = is_tiling(pooling);
    bool plain_maximum = !p.average && !dx.accumulate && dx.through == ACTIVATION_NONE;
    for (size_t row = first_input_row; row < end_input_row; row++) {
        if (!tiles && plain_maximum)
            gather_row(p, false, dy, plain, row);
        else if (!tiles)
            gather_row(p, p.average, dy, dx, row);
        else if (plain_maximum && p.size.width == 2)
            scatter_row(&p, dy, plain, row, 2);
        else
            WITH_CONSTANT_ACTIVATION(dx.through, scatter_row(&p, dy, dx, row, p.size.width));
    }
}

const struct pooling_kernels PER_SET(pooling_kernels) = {.forward = forward, .backward = backward};
