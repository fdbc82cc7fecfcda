/* The inside of an engine, for networks, and for tests and benchmarks that pick its parts. */
#pragma once

#include "model/kernels/kernels.h"
#include "model/kernels/pool.h"

struct engine {
    const struct kernels *kernels;
    struct pool *pool;
};
