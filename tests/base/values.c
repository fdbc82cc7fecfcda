/* The small modules: bytes, text, and the numbers that stored runs depend on. */
#include "base/arena.h"
#include "base/buffer.h"
#include "base/byte_span.h"
#include "base/checksum.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/support/fault.h"
#include "tests/support/scratch.h"

Test(varint, is_taken_whole_or_not_at_all)
{
    static const struct {
        const char *bytes;
        uint64_t value;
    } cases[] = {
        {"\x7f", 127},
        {"\x80\x01", 128},
        {"\xac\x02", 300},
        {"\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01", UINT64_MAX},
    };
    uint64_t value;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const uint8_t *bytes = (const uint8_t *)cases[i].bytes;
        size_t size = strlen(cases[i].bytes);
        struct byte_span longer = {bytes, size + 1}, cut = {bytes, size - 1};
        cr_assert(take_varint(&longer, &value) && value == cases[i].value, "case %zu", i);
        cr_assert(longer.data == bytes + size && longer.size == 1, "case %zu", i);
        cr_assert(!take_varint(&cut, &value) && cut.data == bytes && cut.size == size - 1);
    }
    const uint8_t eleven[] = "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01";
    cr_assert_not(take_varint(&(struct byte_span){eleven, sizeof eleven}, &value));
}

/* The catalogued check values of CRC-32C and CRC-64/XZ, and SplitMix64's first outputs. */
Test(constants, checksums_and_random_numbers_never_change)
{
    cr_assert_eq(crc32c_extend(crc32c_extend(0, "1234", 4), "56789", 5), 0xe3069283);
    cr_assert_eq(hash_extend(0, "123456789", 9), random_bits(0x995dc9bbdf1939fa, 9));
    cr_assert_eq(random_bits(0, 0), 0xe220a8397b1dcdaf);
    cr_assert_eq(random_bits(0, 1), 0x6e789e6aa1b965f4);
}

Test(text, becomes_one_line_of_utf8_and_is_cut_between_characters)
{
    char out[32];
    cr_assert_str_eq(text_printable(out, sizeof out, "\u00e9\n\x1b\xff"), "\u00e9\\x0a\\x1b\\xff");
    cr_assert_str_eq(text_printable(out, 5, "a\u00e9\u00e9"), "a\u00e9");
    cr_assert_str_eq(text_printable(out, 5, "a\n"), "a");
    cr_assert_str_eq(text_bytes(out, 1023), "1023 B");
    cr_assert_str_eq(text_bytes(out, 3 << 19), "1.5 MiB");
}

Test(buffer, a_failed_allocation_sticks_until_it_is_cleared)
{
    struct td_error err;
    struct buffer text = {0};
    buffer_printf(&text, "%d", 12);
    fault_arm(FAULT_ALLOCATION, 1);
    buffer_printf(&text, "%1000s", "");
    cr_assert(fault_disarm());
    buffer_append(&text, "3", 1);
    assert_fails(buffer_status(&text, &err), TD_NO_MEMORY, "out of memory");
    cr_assert_str_eq(buffer_text(&text), "12");
    buffer_clear(&text);
    buffer_append(&text, "3", 1);
    assert_ok(buffer_status(&text, &err));
    cr_assert_str_eq(buffer_text(&text), "3");
    buffer_free(&text);
}

Test(arena, aligns_what_fills_a_cache_line_and_refuses_overflow)
{
    struct arena arena = {0};
    for (size_t count = 16; count < 32; count++) {
        const float *values = arena_alloc(&arena, count, sizeof *values);
        cr_assert((uintptr_t)values % 64 == 0 && values[count - 1] == 0);
    }
    cr_assert_not(arena.failed);
    cr_assert_null(arena_alloc(&arena, SIZE_MAX / 2 + 2, 2));
    cr_assert(arena.failed);
    arena_free(&arena);
}
