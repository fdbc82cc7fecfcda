/* Transposes a matrix in squares of four by four: shuffles across a wider vector cost more than
 * they save. */
#pragma once

#include "model/kernels/simd/lanes.h"

typedef float quad __attribute__((vector_size(4 * sizeof(float)), aligned(sizeof(float))));

KERNEL_INLINE void transpose_square(const float *from, size_t from_stride, float *to,
                                    size_t to_stride)
{
    quad a = *(const quad *)from, b = *(const quad *)(from + from_stride);
    quad c = *(const quad *)(from + 2 * from_stride), d = *(const quad *)(from + 3 * from_stride);
    quad ab_low = {a[0], b[0], a[1], b[1]}, ab_high = {a[2], b[2], a[3], b[3]};
    quad cd_low = {c[0], d[0], c[1], d[1]}, cd_high = {c[2], d[2], c[3], d[3]};
    *(quad *)to = (quad){ab_low[0], ab_low[1], cd_low[0], cd_low[1]};
    *(quad *)(to + to_stride) = (quad){ab_low[2], ab_low[3], cd_low[2], cd_low[3]};
    *(quad *)(to + 2 * to_stride) = (quad){ab_high[0], ab_high[1], cd_high[0], cd_high[1]};
    *(quad *)(to + 3 * to_stride) = (quad){ab_high[2], ab_high[3], cd_high[2], cd_high[3]};
}

/* As product_kernels.transpose. Runs are taken in bands, so that whole cache lines are written. */
static inline void transpose(const float *from, float *to, struct strided runs)
{
    enum { BAND = 16 };
    const size_t rows = runs.rows / 4 * 4, width = runs.width / 4 * 4;
    const size_t from_stride = runs.from_stride, to_stride = runs.to_stride;
    for (size_t band = 0; band < rows; band += BAND) {
        size_t end = band + BAND < rows ? band + BAND : rows;
        for (size_t j = 0; j < width; j += 4)
            for (size_t i = band; i < end; i += 4)
                transpose_square(from + i * from_stride + j, from_stride, to + j * to_stride + i,
                                 to_stride);
    }
    for (size_t i = width < runs.width ? 0 : rows; i < runs.rows; i++)
        for (size_t j = i < rows ? width : 0; j < runs.width; j++)
            to[j * to_stride + i] = from[i * from_stride + j];
}
