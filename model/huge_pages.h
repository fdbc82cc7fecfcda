/* Tensors that span many small pages spend their time in the TLB and, at first, in page faults. */
#pragma once

#include <stdint.h>
#include <sys/mman.h>

/* Only for the huge pages that lie wholly inside, so that a block that is all used costs no more.
 * It is advice, which the kernel may refuse. */
static inline void prefer_huge_pages(void *block, size_t size_bytes)
{
    const size_t page = 2 << 20, before = -(uintptr_t)block % page;
    if (block && size_bytes >= before + page)
        madvise((char *)block + before, (size_bytes - before) / page * page, MADV_HUGEPAGE);
}
