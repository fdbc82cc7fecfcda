/* Winograd's transform of filters, and its adjoint for their gradients. */
#include "model/kernels/simd/conv.h"
#include "model/kernels/simd/winograd_filter.h"

void PER_SET(winograd_filter)(const struct small_filters *from, struct spectra to)
{
    for (int t = 0; t < from->count; t++) {
        for (int c = 0; c < from->channels; c += VEC_WIDTH) {
            const float *filter = from->values + t * from->row + c;
            if (from->side == 3)
                expand_filter(filter, from->tap, 3, to.values + t * to.row + c, to.point);
            else
                expand_filter(filter, from->tap, 5, to.values + t * to.row + c, to.point);
        }
    }
}

KERNEL_INLINE void collect_filter(const float *from, ptrdiff_t point, int side, float *to,
                                  ptrdiff_t tap)
{
    vec rows[SIDE][SIDE], points[SIDE], out[SIDE];
    UNROLL
    for (int i = 0; i < SIDE; i++) {
        UNROLL
        for (int j = 0; j < SIDE; j++, from += point)
            points[j] = vec_load(from);
        divide_by_distances(points);
        collect(points, side, rows[i]);
    }
    UNROLL
    for (int x = 0; x < side; x++) {
        UNROLL
        for (int i = 0; i < SIDE; i++)
            points[i] = rows[i][x];
        divide_by_distances(points);
        collect(points, side, out);
        UNROLL
        for (int y = 0; y < side; y++)
            vec_store(to + (y * side + x) * tap, out[y]);
    }
}

void PER_SET(winograd_filter_adjoint)(struct spectra from, const struct small_filters *to)
{
    for (int t = 0; t < to->count; t++) {
        for (int c = 0; c < to->channels; c += VEC_WIDTH) {
            const float *points = from.values + t * from.row + c;
            if (to->side == 3)
                collect_filter(points, from.point, 3, to->values + t * to->row + c, to->tap);
            else
                collect_filter(points, from.point, 5, to->values + t * to->row + c, to->tap);
        }
    }
}
