#include "tests/model/kernels/sets/sets.h"

#include "base/status.h"

extern const struct kernels kernels_avx512_shape, kernels_neon_shape;

const struct kernels *const *test_kernel_sets(void)
{
    static const char *const names[] = {"portable", "avx2", "avx512", "neon"};
    static const struct kernels *sets[COUNT_OF(names) + 3];
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (kernels_find(names[i]))
            sets[count++] = kernels_find(names[i]);
    sets[count++] = &kernels_avx512_shape;
    sets[count++] = &kernels_neon_shape;
    return sets;
}
