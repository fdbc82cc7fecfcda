/* Borrowed bytes, and taking pieces off their front. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct byte_span {
    const uint8_t *data;
    size_t size;
};

enum { MAX_VARINT_BYTES = 10 };

/* As in protobuf and LevelDB: seven bits to a byte, the lowest first. If it is cut short or too
 * long, the result is false and `rest` stays as it was. */
static inline __attribute__((always_inline)) bool take_varint(struct byte_span *rest, uint64_t *out)
{
    if (__builtin_expect(rest->size > 0 && rest->data[0] < 0x80, true)) {
        *out = rest->data[0];
        *rest = (struct byte_span){rest->data + 1, rest->size - 1};
        return true;
    }
    *out = 0;
    for (size_t i = 0; i < rest->size && i < MAX_VARINT_BYTES; i++) {
        uint8_t byte = rest->data[i];
        *out |= (uint64_t)(byte & 0x7f) << 7 * i;
        if (byte < 0x80) {
            *rest = (struct byte_span){rest->data + i + 1, rest->size - i - 1};
            return true;
        }
    }
    return false;
}
