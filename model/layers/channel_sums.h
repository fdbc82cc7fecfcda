/* Sums over pixels for each channel. Every task leaves a row of floats in the shared scratch, and
 * the rows are then added up in order, as doubles. */
#pragma once

#include "model/layers/common.h"

/* Enough that adding up the rows costs little beside making them. */
static inline size_t pixels_per_sum(size_t channels)
{
    enum { FEWEST = 32 };
    size_t pixels = 2 * items_per_task(channels);
    return pixels > FEWEST ? pixels : FEWEST;
}

static inline size_t channel_sums_bytes(size_t rows, size_t width)
{
    return width * (sizeof(double) + rows * sizeof(float));
}

static inline float *channel_sums(const struct pass *pass, size_t row, size_t width)
{
    return (void *)((char *)pass->shared_scratch + channel_sums_bytes(row, width));
}

/* A row holds the gradients of the layer's first `variables`, one after the other. */
static inline void store_channel_gradients(const struct layer *layer, const struct pass *pass,
                                           size_t rows, int variables)
{
    size_t channels = layer->shape.channels, width = variables * channels;
    double *totals = pass->shared_scratch;
    layer->kernels->elementwise->total(channel_sums(pass, 0, width), totals, rows, width);
    for (int i = 0; i < variables; i++)
        for (size_t c = 0; c < channels; c++)
            layer->variables[i].gradient[c] = (float)*totals++;
}
