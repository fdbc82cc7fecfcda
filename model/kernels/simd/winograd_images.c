/* Winograd's transform of sums into squares of an image: along the rows, then along the columns. */
#include "model/kernels/simd/conv.h"
#include "model/kernels/simd/winograd_points.h"

enum { SIDE = WINOGRAD_SIDE };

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
            case STORE_ADD_RELU:
                store_square(store, STORE_ADD_RELU, p, patch, side, channel, cells);
                break;
            case STORE_THROUGH_SLOPE:
            case STORE_HARD_SWISH:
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
