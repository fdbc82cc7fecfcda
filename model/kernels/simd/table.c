#include "model/kernels/kernels.h"
#include "model/kernels/tile.h"

#define QUOTED(name) #name
#define NAME_OF(set) QUOTED(set)

const struct kernels PER_SET(kernels) = {
    .name = NAME_OF(KERNEL_SET),
    .width = VEC_WIDTH,
    .tile_rows = TILE_ROWS,
    .tile_vectors = TILE_VECTORS,
};
