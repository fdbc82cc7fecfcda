/* The inside of an engine, for networks, and for tests and benchmarks that pick its parts. */
#pragma once

#include "base/pool.h"
#include "model/kernels/kernels.h"

struct engine {
    const struct kernels *kernels;
    struct pool *pool;
};
