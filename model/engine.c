#include "model/engine.h"

#include <stdlib.h>

#include "model/network.h"

enum td_status engine_create(enum kernel_set kernels, int threads, struct engine **out,
                             struct td_error *err)
{
    static const char *const names[] = {
        [KERNELS_PORTABLE] = "portable",
        [KERNELS_AVX2] = "avx2",
        [KERNELS_AVX512] = "avx512",
        [KERNELS_NEON] = "neon",
    };
    const struct kernels *set =
        kernels == KERNELS_AUTO ? kernels_best() : kernels_find(names[kernels]);
    if (!set)
        return td_fail(err, TD_BAD_JOB,
                       "run.kernels = %s: this processor cannot run them; the best it has is %s",
                       names[kernels], kernels_best()->name);
    struct engine *engine = malloc(sizeof *engine);
    if (!engine)
        return td_no_memory(err);
    *engine = (struct engine){.kernels = set, .ample_bytes = 256 << 20};
    enum td_status status = pool_create(threads, &engine->pool, err);
    if (status == TD_OK)
        *out = engine;
    else
        free(engine);
    return status;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    pool_destroy(engine->pool);
    free(engine);
}

const char *engine_kernels_name(const struct engine *engine)
{
    return engine->kernels->name;
}

struct pool *engine_pool(const struct engine *engine)
{
    return engine->pool;
}
