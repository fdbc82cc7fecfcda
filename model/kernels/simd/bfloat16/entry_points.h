/* What a set for bfloat16 has beyond simd/conv.h. Such a set is this folder, and those files of
 * simd/ that multiply or make factors, compiled with KERNEL_BFLOAT16 (see factors.h). */
#pragma once

#include "model/kernels/bfloat16.h"
#include "model/kernels/simd/conv.h"

void PER_SET(amx_multiply)(const struct conv_product *product);
void PER_SET(pair_rows)(float *to, ptrdiff_t to_row, struct matrix_view from, int rows,
                        int columns);
void PER_SET(pair_columns)(const struct pairing *pairing, const float *from);
void PER_SET(pair_matrices)(const struct pairing *pairing, const float *first, const float *second);
void PER_SET(pair_again)(const struct pairing *pairing, const float *from);
void PER_SET(pair_winograd_filters)(const struct small_filters *from, struct spectra to);
