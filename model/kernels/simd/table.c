#include "model/kernels/kernels.h"
#include "model/kernels/pixel_loss.h"
#include "model/kernels/tile.h"

#define QUOTED(name) #name
#define NAME_OF(set) QUOTED(set)

extern const struct elementwise_kernels PER_SET(elementwise_kernels);
extern const struct loss_kernels PER_SET(loss_kernels);
extern const struct normalization_kernels PER_SET(normalization_kernels);
extern const struct pixel_loss_kernels PER_SET(pixel_loss_kernels);
extern const struct pooling_kernels PER_SET(pooling_kernels);
extern const struct product_kernels PER_SET(product_kernels);
extern const struct update_kernels PER_SET(update_kernels);
extern const struct upsampling_kernels PER_SET(upsampling_kernels);

extern const struct conv_kernels PER_SET(conv_kernels);

const struct kernels PER_SET(kernels) = {
    .name = NAME_OF(KERNEL_SET),
    .width = VEC_WIDTH,
    .tile_rows = TILE_ROWS,
    .tile_vectors = TILE_VECTORS,
    .elementwise = &PER_SET(elementwise_kernels),
    .loss = &PER_SET(loss_kernels),
    .normalization = &PER_SET(normalization_kernels),
    .pixel_loss = &PER_SET(pixel_loss_kernels),
    .pooling = &PER_SET(pooling_kernels),
    .product = &PER_SET(product_kernels),
    .update = &PER_SET(update_kernels),
    .upsampling = &PER_SET(upsampling_kernels),

    .conv = &PER_SET(conv_kernels),
};
