#include "model/kernels/bfloat16.h"

#include <stddef.h>

const struct bfloat16_kernels *bfloat16_kernels_best(const struct kernels *kernels, bool amx)
{
    (void)kernels, (void)amx;
    return NULL;
}
