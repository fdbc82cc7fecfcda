#include "model/engine.h"

#include <stdlib.h>

#include "model/kernels/bfloat16.h"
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
    *engine = (struct engine){
        .kernels = set, .ample_bytes = 256 << 20, .may_use_amx = kernels == KERNELS_AUTO};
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

const struct bfloat16_kernels *engine_bfloat16(struct engine *engine, enum precision precision)
{
    if (precision != PRECISION_BFLOAT16)
        return NULL;
    if (!engine->sought_bfloat16)
        engine->bfloat16 = bfloat16_kernels_best(engine->kernels, engine->may_use_amx);
    engine->sought_bfloat16 = true;
    return engine->bfloat16;
}

const char *engine_bfloat16_name(struct engine *engine)
{
    const struct bfloat16_kernels *kernels = engine_bfloat16(engine, PRECISION_BFLOAT16);
    return kernels ? kernels->name : NULL;
}

struct pool *engine_pool(const struct engine *engine)
{
    return engine->pool;
}
