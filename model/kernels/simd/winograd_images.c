/* Winograd's transforms of image patches: along the columns, then along the rows. */
#include "model/kernels/simd/conv.h"
#include "model/kernels/simd/winograd_points.h"

enum { SIDE = WINOGRAD_SIDE };

/* B^T for a whole patch, A for the smaller square that it yields. */
KERNEL_INLINE void expand(const vec *cells, int side, vec *out)
{
    if (side == SIDE)
        transform_inputs(cells, out);
    else
        evaluate(cells, side, out);
}

/* rows[i] + at is row i's first cell within the image. */
KERNEL_INLINE void expand_patch(const float *const *rows, ptrdiff_t at, ptrdiff_t pixel,
                                struct patch patch, int side, int lanes, float *to, ptrdiff_t point)
{
    vec columns[SIDE][SIDE], cells[SIDE], out[SIDE];
    UNROLL
    for (int j = 0; j < side; j++) {
        if (j >= patch.left && j < patch.right) {
            UNROLL
            for (int i = 0; i < side; i++)
                cells[i] = vec_load_first(rows[i] + at, lanes);
            expand(cells, side, columns[j]);
            at += pixel;
        } else {
            UNROLL
            for (int i = 0; i < SIDE; i++)
                columns[j][i] = vec_zero();
        }
    }
    UNROLL
    for (int i = 0; i < SIDE; i++) {
        UNROLL
        for (int j = 0; j < side; j++)
            cells[j] = columns[j][i];
        expand(cells, side, out);
        UNROLL
        for (int j = 0; j < SIDE; j++, to += point)
            vec_store(to, out[j]);
    }
}

KERNEL_INLINE void expand_patches(const float *image, const struct patches *p, int side,
                                  const float *zeros, struct spectra to)
{
    for (int t = 0; t < p->count; t++, to.values += to.row) {
        struct patch patch = p->items[t];
        ptrdiff_t corner = patch.offset + patch.left * p->pixel + p->first_channel;
        const float *rows[SIDE];
        UNROLL
        for (int i = 0; i < side; i++)
            rows[i] = i >= patch.top && i < patch.bottom ? image + (corner + i * p->row) : zeros;
        int c = 0;
        for (; c + VEC_WIDTH <= p->channels; c += VEC_WIDTH)
            expand_patch(rows, c, p->pixel, patch, side, VEC_WIDTH, to.values + c, to.point);
        if (c < p->channels)
            expand_patch(rows, c, p->pixel, patch, side, p->channels - c, to.values + c, to.point);
    }
}

void PER_SET(winograd_input)(const float *image, const struct patches *patches, const float *zeros,
                             struct spectra to)
{
    expand_patches(image, patches, SIDE, zeros, to);
}

void PER_SET(winograd_output_adjoint)(const float *image, const struct patches *patches,
                                      const float *zeros, struct spectra to)
{
    if (patches->side == 4)
        expand_patches(image, patches, 4, zeros, to);
    else
        expand_patches(image, patches, 2, zeros, to);
}

KERNEL_INLINE void store_square(const struct conv_store *store, enum store_kind kind,
                                const struct patches *p, struct patch patch, int side, int channel,
                                const vec *cells)
{
    ptrdiff_t at = patch.offset + channel;
    UNROLL
    for (int i = 0; i < side; i++, at += p->row) {
        if (i >= patch.bottom)
            break;
        UNROLL
        for (int j = 0; j < side; j++)
            if (j < patch.right)
                store_vector(store, kind, at + j * p->pixel, cells[i * side + j], VEC_WIDTH);
    }
}

static __attribute__((noinline)) void store_any_square(const struct conv_store *store,
                                                       const struct patches *p, struct patch patch,
                                                       int channel, int lanes, vec *cells)
{
    struct conv_store unbiased = *store;
    unbiased.bias = NULL;
    ptrdiff_t pixels[4 * 4];
    int count = 0;
    for (int i = 0; i < patch.bottom; i++) {
        for (int j = 0; j < patch.right; j++) {
            pixels[count] = patch.offset + i * p->row + j * p->pixel;
            cells[count++] = cells[i * p->side + j];
        }
    }
    PER_SET(conv_store)
    (&unbiased, pixels, count, channel, smaller(lanes, VEC_WIDTH), (const float *)cells, VEC_WIDTH);
}

KERNEL_INLINE void collect_square(const float *from, ptrdiff_t point, int side, vec bias,
                                  vec *cells)
{
    vec rows[SIDE][SIDE], points[SIDE], out[SIDE];
    UNROLL
    for (int i = 0; i < SIDE; i++) {
        UNROLL
        for (int j = 0; j < SIDE; j++, from += point)
            points[j] = vec_load(from);
        collect(points, side, rows[i]);
    }
    UNROLL
    for (int j = 0; j < side; j++) {
        UNROLL
        for (int i = 0; i < SIDE; i++)
            points[i] = rows[i][j];
        collect(points, side, out);
        UNROLL
        for (int i = 0; i < side; i++)
            cells[i * side + j] = out[i] + bias;
    }
}

KERNEL_INLINE void collect_squares(struct spectra from, const struct patches *p, int side,
                                   const struct conv_store *store)
{
    for (int t = 0; t < p->count; t++, from.values += from.row) {
        struct patch patch = p->items[t];
        for (int c = 0; c < p->channels; c += VEC_WIDTH) {
            int channel = p->first_channel + c, lanes = p->channels - c;
            vec cells[4 * 4], spilled[4 * 4];
            collect_square(from.values + c, from.point, side, store_bias(store, channel, lanes),
                           cells);
            switch (store_kind_of(store, lanes)) {
            case STORE_LINEAR:
                store_square(store, STORE_LINEAR, p, patch, side, channel, cells);
                break;
            case STORE_RELU:
                store_square(store, STORE_RELU, p, patch, side, channel, cells);
                break;
            case STORE_THROUGH_RELU:
                store_square(store, STORE_THROUGH_RELU, p, patch, side, channel, cells);
                break;
            case STORE_ADD:
                store_square(store, STORE_ADD, p, patch, side, channel, cells);
                break;
            case STORE_THROUGH_SLOPE:
            case STORE_ANY:
                /* a copy, so that `cells` can live in registers */
                UNROLL
                for (int i = 0; i < side * side; i++)
                    spilled[i] = cells[i];
                store_any_square(store, p, patch, channel, lanes, spilled);
                break;
            }
        }
    }
}

/* The patches are those of the pooled output. */
KERNEL_INLINE void pool_squares(struct spectra from, const struct patches *p, int side,
                                struct conv_store store)
{
    for (int t = 0; t < p->count; t++, from.values += from.row) {
        struct patch patch = p->items[t];
        for (int c = 0; c < p->channels; c += VEC_WIDTH) {
            int channel = p->first_channel + c, lanes = p->channels - c;
            vec cells[4 * 4], bias = store_bias(&store, channel, lanes);
            collect_square(from.values + c, from.point, side, -vec_zero(), cells);
            for (int i = 0; i < patch.bottom; i++) {
                for (int j = 0; j < patch.right; j++) {
                    const vec *corner = &cells[2 * (i * side + j)];
                    vec window[] = {corner[0], corner[1], corner[side], corner[side + 1]};
                    store_window(&store, patch.offset + i * p->row + j * p->pixel + channel, window,
                                 bias, lanes);
                }
            }
        }
    }
}

void PER_SET(winograd_output)(struct spectra from, const struct patches *patches,
                              const struct conv_store *store)
{
    if (store->pools && patches->side == 4)
        pool_squares(from, patches, 4, *store);
    else if (store->pools)
        pool_squares(from, patches, 2, *store);
    else if (patches->side == 4)
        collect_squares(from, patches, 4, store);
    else
        collect_squares(from, patches, 2, store);
}
