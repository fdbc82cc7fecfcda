#include "base/checksum.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>

#include "base/random.h"

uint32_t crc32c_extend(uint32_t crc, const void *data, size_t size)
{
    const size_t most = 1 << 30; /* ISA-L takes the length as an int */
    unsigned char *next = (unsigned char *)data;
    for (crc = ~crc; size > 0;) {
        size_t part = size < most ? size : most;
        crc = crc32_iscsi(next, (int)part, crc);
        next += part;
        size -= part;
    }
    return ~crc;
}

uint64_t hash_extend(uint64_t hash, const void *data, size_t size)
{
    return random_bits(crc64_ecma_refl(hash, data, size), size);
}
