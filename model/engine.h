/* The inside of an engine, for networks, and for tests and benchmarks that pick its parts. */
#pragma once

#include "base/pool.h"
#include "model/kernels/kernels.h"
#include "model/options.h"

struct engine {
    const struct kernels *kernels;
    struct pool *pool;
    /* A network that would need more for training makes its cheapest outputs again instead of
     * keeping them. That takes a few percent longer, and changes no bits. */
    size_t ample_bytes;

    bool may_use_amx, sought_bfloat16;
    const struct bfloat16_kernels *bfloat16;
};

/* What a network of this precision gives its layers: NULL for float32, or if the CPU has none. */
const struct bfloat16_kernels *engine_bfloat16(struct engine *engine, enum precision precision);
