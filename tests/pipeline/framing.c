/* The rules of the TFRecord format. */
#include <zlib.h>

#include "base/checksum.h"
#include "base/files.h"
#include "tests/pipeline/rig.h"

static struct record_reader *reader;
static struct record record;

static void leave(void)
{
    record_reader_close(reader);
    rig_leave();
}

TestSuite(framing, .init = rig_enter, .fini = leave);

static void open_records(enum record_compression compression)
{
    write_file("file", compression);
    record_reader_close(reader);
    assert_ok(record_reader_open("file", &reader, &err));
}

static enum td_status read_next(void)
{
    return record_reader_next(reader, &record, &err);
}

static void expect_record(const char *text)
{
    assert_ok(read_next());
    cr_assert(record.size == strlen(text) && memcmp(record.data, text, record.size) == 0);
}

static void add_texts(const char *first, const char *second)
{
    record_append(&rig.records, first, strlen(first));
    record_append(&rig.records, second, strlen(second));
}

Test(framing, the_checksum_is_a_masked_crc32c)
{
    cr_assert_eq(crc32c_extend(0, "123456789", 9), 0xe3069283);
    cr_assert_eq(crc32c_masked("123456789", 9), 0xc78ab0e5);
}

Test(framing, a_record_is_length_checksum_data_checksum)
{
    record_append(&rig.records, "abc", 3);
    cr_assert_eq(rig.records.size, 19);
    cr_assert_arr_eq(rig.records.data,
                     "\3\0\0\0\0\0\0\0\xb0\x99\x49\x0e\x61\x62\x63\x6e\x57\xf1\x21", 19);
}

Test(framing, empty_records_and_empty_files_are_valid)
{
    for (int compression = RECORD_PLAIN; compression <= RECORD_ZLIB; compression++) {
        open_records(compression);
        cr_assert_eq(read_next(), TD_END, "%s", err.message);
        add_texts("", "a");
        open_records(compression);
        expect_record("");
        expect_record("a");
        cr_assert_eq(read_next(), TD_END);
    }
}

Test(framing, gzip_and_zlib_wrap_the_whole_file_and_offsets_count_uncompressed_bytes)
{
    for (int compression = RECORD_PLAIN; compression <= RECORD_ZLIB; compression++) {
        add_texts("abc", "de");
        open_records(compression);
        cr_assert_eq((int)record_reader_compression(reader), compression);
        expect_record("abc");
        expect_record("de");
        cr_assert_eq(record.offset, 19);
    }
}

Test(framing, zlib_is_recognised_at_every_level_and_size)
{
    static uint8_t zeros[70000], packed[2 * sizeof zeros];
    for (int i = 0; i < 20; i++) {
        size_t size = i < 10 ? 1 : sizeof zeros;
        uLongf packed_size = sizeof packed;
        record_append(&rig.records, zeros, size);
        compress2(packed, &packed_size, (Bytef *)rig.records.data, rig.records.size, i % 10);
        buffer_clear(&rig.records);
        buffer_append(&rig.records, packed, packed_size);
        open_records(RECORD_PLAIN);
        assert_ok(read_next());
        cr_assert_eq(record.size, size);
    }
}

Test(framing, a_plain_file_can_begin_like_a_compressed_one)
{
    static const char zeros[0x088b1f];
    const size_t sizes[] = {0x088b1f, 0x9c78, 0x0178};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        record_append(&rig.records, zeros, sizes[i]);
        open_records(RECORD_PLAIN);
        assert_ok(read_next());
        cr_assert_eq(record.size, sizes[i]);
    }
}

Test(framing, a_damaged_length_that_begins_like_zlib_costs_one_record)
{
    static const char zeros[0x0178];
    record_append(&rig.records, zeros, sizeof zeros);
    add_texts("a", "b");
    rig.records.data[5] = 1;
    open_records(RECORD_PLAIN);
    assert_fails(read_next(), TD_BAD_DATA, "length checksum");
    assert_ok(record_reader_skip_damage(reader, &err));
    expect_record("a");
}

Test(framing, concatenated_gzip_members_are_read_through)
{
    add_texts("abc", "de");
    struct buffer members[3] = {0};
    buffer_append(&members[0], rig.records.data, 14);
    buffer_append(&members[2], rig.records.data + 14, rig.records.size - 14);
    buffer_clear(&rig.records);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        compress_buffer(&members[i], RECORD_GZIP);
        buffer_append(&rig.records, members[i].data, members[i].size);
        buffer_free(&members[i]);
    }
    open_records(RECORD_PLAIN);
    expect_record("abc");
    expect_record("de");
    cr_assert_eq(read_next(), TD_END);
}

Test(framing, a_bad_checksum_is_reported_on_every_retry)
{
    add_texts("abc", "de");
    rig.records.data[19 + 12] ^= 1;
    open_records(RECORD_PLAIN);
    expect_record("abc");
    for (int i = 0; i < 3; i++)
        assert_fails(read_next(), TD_BAD_DATA, "file: record 1, offset 19: data checksum mismatch");
}

Test(framing, a_cut_body_is_an_error)
{
    add_texts("abc", "de");
    rig.records.size -= 5;
    open_records(RECORD_PLAIN);
    expect_record("abc");
    assert_fails(read_next(), TD_BAD_DATA, "truncated record, expected 18 bytes, found 13");
}

Test(framing, unlike_tensorflow_a_file_cut_inside_a_header_does_not_end_silently)
{
    add_texts("abc", "de");
    rig.records.size = 19 + 5;
    open_records(RECORD_PLAIN);
    expect_record("abc");
    assert_fails(read_next(), TD_BAD_DATA, "truncated header, expected 12 bytes, found 5");
}

Test(framing, unlike_tensorflow_a_gzip_file_without_its_trailer_does_not_end_silently)
{
    add_texts("abc", "de");
    compress_buffer(&rig.records, RECORD_GZIP);
    rig.records.size -= 8;
    open_records(RECORD_PLAIN);
    expect_record("abc");
    expect_record("de");
    assert_fails(read_next(), TD_BAD_DATA, "damaged gzip stream: the file is cut short");
}

Test(framing, a_record_over_the_limit_is_refused_before_it_is_read)
{
    record_format_header(buffer_extend(&rig.records, RECORD_HEADER_BYTES), RECORD_MAX_BYTES + 1);
    open_records(RECORD_PLAIN);
    assert_fails(read_next(), TD_BAD_DATA, "over the limit of 256 MiB");
}

Test(framing, records_of_any_size_are_found_again_by_position)
{
    enum { COUNT = 12 };
    static uint8_t bytes[3 << 20];
    const size_t sizes[COUNT] = {1, 4067, 0, 4096, 70000, 3, sizeof bytes, 5, 65536, 9, 2 << 20, 1};
    for (int compression = RECORD_PLAIN; compression <= RECORD_GZIP; compression++) {
        struct record_position positions[COUNT];
        for (int i = 0; i < COUNT; i++)
            record_append(&rig.records, bytes, sizes[i]);
        open_records(compression);
        for (int i = 0; i < COUNT; i++) {
            positions[i] = record_reader_tell(reader);
            assert_ok(read_next());
            record_reader_trim(reader);
        }
        for (int i = 0; i < COUNT; i++) {
            assert_ok(record_reader_seek(reader, positions[i * 5 % COUNT], &err));
            assert_ok(read_next());
            cr_assert_eq(record.size, sizes[i * 5 % COUNT]);
        }
    }
}
