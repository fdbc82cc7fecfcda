/* The inside of an engine, for networks, and for tests and benchmarks that pick its parts. */
#pragma once

#include "base/pool.h"
#include "model/kernels/kernels.h"

struct engine {
    const struct kernels *kernels;
    struct pool *pool;
    /* A network that would need more for training makes its cheapest outputs again instead of
     * keeping them. That takes a few percent longer, and changes no bits. */
    size_t ample_bytes;
};
