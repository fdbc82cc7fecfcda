/* Checksums and hashes. Their values are stored in files, so they never change. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Continues a CRC-32C (Castagnoli); start from 0. */
uint32_t crc32c_extend(uint32_t crc, const void *data, size_t size);

/* The form in which TensorFlow stores a CRC. */
static inline uint32_t crc32c_mask(uint32_t crc)
{
    return (crc >> 15 | crc << 17) + 0xa282ead8u;
}

static inline uint32_t crc32c_masked(const void *data, size_t size)
{
    return crc32c_mask(crc32c_extend(0, data, size));
}

/* Continues a well-mixed 64-bit hash, for fingerprints and for choosing by name; start from 0. */
uint64_t hash_extend(uint64_t hash, const void *data, size_t size);
