#include "tests/model/kernels/sets/sets.h"

#include "base/status.h"

extern const struct kernels kernels_avx512_shape, kernels_neon_shape;
extern const struct bfloat16_kernels bfloat16_vectors_bf16_model, bfloat16_tiles_bf16_model;

/* The tile shapes are slow, and tests run them on one thread, where there are no races to find. The
 * build that is emulated is there for its own CPU's sets. */
const struct kernels *const *test_kernel_sets(void)
{
    static const char *const names[] = {"portable", "avx2", "avx512", "neon"};
    static const struct kernels *sets[COUNT_OF(names) + 3];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (kernels_find(names[i]))
            sets[count++] = kernels_find(names[i]);
#if !defined(__SANITIZE_THREAD__) && !defined(EMULATED)
    sets[count++] = &kernels_avx512_shape;
    sets[count++] = &kernels_neon_shape;
#endif
    return sets;
}

const struct bfloat16_set *test_bfloat16_sets(void)
{
    static struct bfloat16_set sets[BFLOAT16_MODELS + 3];
    const struct kernels *best = kernels_best();
    const struct kernels *wide = best->width == 16 ? best : &kernels_avx512_shape;
    size_t count = 0;
    sets[count++] = (struct bfloat16_set){wide, &bfloat16_vectors_bf16_model};
    sets[count++] = (struct bfloat16_set){wide, &bfloat16_tiles_bf16_model};
    for (int amx = 0; amx < 2; amx++) {
        const struct bfloat16_kernels *real = bfloat16_kernels_best(best, amx);
        if (real && real != sets[count - 1].bfloat16)
            sets[count++] = (struct bfloat16_set){best, real};
    }
    return sets;
}
