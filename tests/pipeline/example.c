/* The rules of tf.train.Example: the scan accepts what a protobuf library or TensorFlow does. */
#include "pipeline/record/example_layout.h"
#include "tests/pipeline/rig.h"

RIG_SUITE(example);

/* An Example with the one feature "k", whose Feature message is given; `size` is that of the
 * message, from which the three lengths around it follow. */
#define EXAMPLE(size, ...) 0x0a, (size) + 7, 0x0a, (size) + 5, 0x0a, 1, 'k', 0x12, size, __VA_ARGS__
#define INT64_LIST(size, ...) 0x1a, size, __VA_ARGS__
#define SEVEN INT64_LIST(2, 0x08, 7)

static struct feature found;

static enum td_status find_in(const uint8_t *record, size_t size)
{
    struct byte_span key = {(const uint8_t *)"k", 1};
    return example_find((struct byte_span){record, size}, &key, 1, &found, &err);
}

static void check_int64s(const uint8_t *record, size_t size, const char *expected)
{
    assert_ok(find_in(record, size));
    cr_assert_eq(found.kind, FEATURE_INT64);
    int64_t values[8];
    feature_copy_int64s(&found, values);
    struct buffer text = {0};
    for (size_t i = 0; i < found.count; i++)
        buffer_printf(&text, "%s%lld", i ? " " : "", (long long)values[i]);
    cr_assert_str_eq(buffer_text(&text), expected);
    buffer_free(&text);
}

#define RECORD(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

Test(example, int64_lists_are_read_packed_or_unpacked)
{
    check_int64s(RECORD(EXAMPLE(7, INT64_LIST(5, 0x0a, 3, 1, 0xac, 2))), "1 300");
    check_int64s(RECORD(EXAMPLE(7, INT64_LIST(5, 0x08, 1, 0x08, 0xac, 2))), "1 300");
}

Test(example, runs_and_unpacked_values_are_joined)
{
    check_int64s(RECORD(EXAMPLE(11, INT64_LIST(9, 0x0a, 2, 1, 2, 0x0a, 1, 3, 0x08, 4))), "1 2 3 4");
    const uint8_t floats[] = {
        EXAMPLE(13, 0x12, 11, 0x0a, 4, 0, 0, 0x80, 0x3f, 0x0d, 0, 0, 0, 0xc0)};
    float values[2];
    assert_ok(find_in(floats, sizeof floats));
    cr_assert_eq(found.count, 2);
    feature_copy_floats(&found, values);
    cr_assert(values[0] == 1 && values[1] == -2);
}

Test(example, of_duplicate_keys_the_last_wins)
{
    check_int64s(RECORD(0x0a, 22, 0x0a, 9, 0x0a, 1, 'k', 0x12, 4, INT64_LIST(2, 0x08, 1), 0x0a, 9,
                        0x0a, 1, 'k', 0x12, 4, SEVEN),
                 "7");
}

Test(example, of_two_concatenated_examples_the_last_wins)
{
    check_int64s(RECORD(EXAMPLE(4, INT64_LIST(2, 0x08, 1)), EXAMPLE(4, SEVEN)), "7");
}

Test(example, a_value_may_come_before_its_key)
{
    check_int64s(RECORD(0x0a, 11, 0x0a, 9, 0x12, 4, SEVEN, 0x0a, 1, 'k'), "7");
}

Test(example, an_unknown_field_in_example_is_skipped)
{
    check_int64s(RECORD(0x10, 5, EXAMPLE(4, SEVEN), 0x1d, 1, 2, 3, 4, 0x22, 1, 0), "7");
}

Test(example, an_unknown_field_in_features_is_skipped)
{
    check_int64s(RECORD(0x0a, 13, 0x10, 5, 0x0a, 9, 0x0a, 1, 'k', 0x12, 4, SEVEN), "7");
}

Test(example, no_key_no_kind_and_no_bytes_are_all_an_absent_feature)
{
    assert_ok(find_in(RECORD(0x0a, 11, 0x0a, 9, 0x0a, 1, 'j', 0x12, 4, SEVEN)));
    cr_assert_eq(found.kind, FEATURE_ABSENT);
    assert_ok(find_in(RECORD(0x0a, 7, 0x0a, 5, 0x0a, 1, 'k', 0x12, 0)));
    cr_assert_eq(found.kind, FEATURE_ABSENT);
    assert_ok(find_in((const uint8_t *)"", 0));
    cr_assert_eq(found.kind, FEATURE_ABSENT);
}

Test(example, an_empty_list_is_present)
{
    check_int64s(RECORD(EXAMPLE(2, 0x1a, 0)), "");
}

Test(example, a_negative_int64_is_a_varint_of_10_bytes)
{
    check_int64s(RECORD(EXAMPLE(13, INT64_LIST(11, 0x08, 0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff,
                                               0xff, 0xff, 1))),
                 "-2");
}

Test(example, keys_are_looked_up_by_name_in_any_order)
{
    add_example(INT64S("label", 0), TEXT("xx", "other"), RAW("x", uint8_t, 0, 0, 255, 7));
    add_example(RAW("x", uint8_t, 1, 0, 254, 7), INT64S("Label", 5), INT64S("label", 1));
    write_file("00", RECORD_PLAIN);
    rig.options.batch_size = 2;
    cr_assert_eq(draw_all().count, 2);
}

Test(example, a_list_is_written_as_one_packed_run)
{
    add_example(INT64S("k", 1, 300));
    const uint8_t expected[] = {EXAMPLE(7, INT64_LIST(5, 0x0a, 3, 1, 0xac, 2))};
    cr_assert_eq(rig.records.size, sizeof expected + RECORD_FRAME_BYTES);
    cr_assert_arr_eq(rig.records.data + RECORD_HEADER_BYTES, expected, sizeof expected);
}

Test(example, one_that_is_cut_anywhere_is_refused)
{
    const uint8_t record[] = {EXAMPLE(7, INT64_LIST(5, 0x0a, 3, 1, 0xac, 2))};
    for (size_t size = 1; size < sizeof record; size++)
        assert_fails(find_in(record, size), TD_BAD_DATA, "not a tf.train.Example");
}

static bool same_feature(const struct feature *a, const struct feature *b)
{
    return a->kind == b->kind && a->count == b->count && a->list.data == b->list.data &&
           a->list.size == b->list.size &&
           (a->count == 0 || (a->first.data == b->first.data && a->first.size == b->first.size));
}

Test(example, a_remembered_layout_finds_what_a_scan_does_whichever_bit_changes)
{
    enum { KEYS = 5 };
    struct byte_span keys[KEYS];
    for (int i = 0; i < KEYS; i++)
        keys[i] = (struct byte_span){(const uint8_t *)&"abcde"[i], 1};
    add_example(INT64S("c", 300, 1), TEXT("other", "xy"), TEXT("a", "pixels"), FLOATS("b", 1, 2),
                {"d", FEATURE_INT64, NULL, 0}, INT64S("f", 4));
    uint8_t *bytes = (uint8_t *)rig.records.data + RECORD_HEADER_BYTES;
    struct byte_span record = {bytes, rig.records.size - RECORD_FRAME_BYTES};
    struct example_layout layout = {0};
    for (size_t bit = 0; bit < 8 * record.size; bit++) {
        struct feature recalled[KEYS], scanned[KEYS];
        assert_ok(example_layout_find(&layout, record, keys, KEYS, recalled, &err));
        cr_assert_eq(layout.record_size, record.size);
        bytes[bit / 8] ^= 1 << bit % 8;
        enum td_status st = example_find(record, keys, KEYS, scanned, &err);
        cr_assert_eq(example_layout_find(&layout, record, keys, KEYS, recalled, &err), st);
        for (int i = 0; i < KEYS && st == TD_OK; i++)
            cr_assert(same_feature(&recalled[i], &scanned[i]), "bit %zu, key %d", bit, i);
        bytes[bit / 8] ^= 1 << bit % 8;
    }
}
