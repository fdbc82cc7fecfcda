#include "model/kernels/bfloat16.h"

#ifdef __x86_64__

#include <cpuid.h>
#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "model/kernels/conv/self_check.h"

extern const struct kernels kernels_avx512;
extern const struct bfloat16_kernels bfloat16_vectors_avx512_bf16, bfloat16_tiles_avx512_bf16;

static bool has_amx(void)
{
    enum { AMX_BF16 = 1 << 22, AMX_TILE = 1 << 24 };
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (edx & AMX_BF16) && (edx & AMX_TILE);
}

/* Linux ends a process that touches a tile without having asked. The answer holds for all its
 * threads. Headers from before Linux 5.16 lack the names. */
static bool may_use_tiles(void)
{
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    if (syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0)
        return true;
    log_warning("Not using AMX, which the operating system does not allow: %s", strerror(errno));
    return false;
}

const struct bfloat16_kernels *bfloat16_kernels_best(const struct kernels *kernels, bool amx)
{
    if (kernels != &kernels_avx512 || !__builtin_cpu_supports("avx512bf16"))
        return NULL;
    if (amx && has_amx() && may_use_tiles() &&
        conv_self_check(kernels, &bfloat16_tiles_avx512_bf16))
        return &bfloat16_tiles_avx512_bf16;
    if (conv_self_check(kernels, &bfloat16_vectors_avx512_bf16))
        return &bfloat16_vectors_avx512_bf16;
    return NULL;
}

#else

const struct bfloat16_kernels *bfloat16_kernels_best(const struct kernels *kernels, bool amx)
{
    (void)kernels, (void)amx;
    return NULL;
}

#endif
