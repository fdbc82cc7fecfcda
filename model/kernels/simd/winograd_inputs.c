/* Winograd's transforms of image patches into factors: along the columns, then along the rows. */
#include "model/kernels/factors.h"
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
            factors_store(to, out[j]);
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
            expand_patch(rows, c, p->pixel, patch, side, VEC_WIDTH, to.values + c / TERMS_IN_A_WORD,
                         to.point);
        if (c < p->channels)
            expand_patch(rows, c, p->pixel, patch, side, p->channels - c,
                         to.values + c / TERMS_IN_A_WORD, to.point);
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
