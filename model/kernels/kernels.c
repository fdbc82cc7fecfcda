#include "model/kernels/kernels.h"

#include <string.h>

#include "base/status.h"

extern const struct kernels kernels_portable, kernels_avx2, kernels_avx512, kernels_neon;

static bool always(void)
{
    return true;
}

#ifdef __x86_64__
/* __builtin_cpu_supports also asks whether the operating system saves the registers. */
static bool has_avx2(void)
{
    return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
}

static bool has_avx512(void)
{
    return has_avx2() && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
           __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw");
}
#endif

/* Best first. */
static const struct {
    const struct kernels *kernels;
    bool (*supported)(void);
} sets[] = {
#if defined(__x86_64__)
    {&kernels_avx512, has_avx512},
    {&kernels_avx2, has_avx2},
#elif defined(__aarch64__)
    {&kernels_neon, always},
#endif
    {&kernels_portable, always},
};

const struct kernels *kernels_best(void)
{
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sets[i].supported())
            return sets[i].kernels;
    return &kernels_portable;
}

const struct kernels *kernels_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (strcmp(sets[i].kernels->name, name) == 0 && sets[i].supported())
            return sets[i].kernels;
    return NULL;
}
