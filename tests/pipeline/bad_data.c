/* What is wrong with data ends the input with its cause, or is skipped and counted. */
#include <math.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tests/pipeline/rig.h"

RIG_SUITE(bad_data);

#define GOOD_X RAW("x", uint8_t, 0, 0, 255, 7)
#define GOOD_LABEL INT64S("label", 0)

/* Puts the record that was added after three good ones. */
static void expect_refusal(const char *words)
{
    struct buffer bad = rig.records;
    rig.records = (struct buffer){0};
    add_numbered(0, 3);
    buffer_append(&rig.records, bad.data, bad.size);
    buffer_free(&bad);
    write_file("00", RECORD_PLAIN);
    assert_fails(outcome(), TD_BAD_DATA, words);
    cr_assert(strstr(err.message, "00: record 3, offset 147: "), "%s", err.message);
}

Test(bad_data, a_missing_feature_lists_those_present)
{
    add_example(TEXT("image", "abcd"), FLOATS("y", 1, 2), GOOD_LABEL);
    expect_refusal(
        "feature x: missing; features present: image (4 bytes), y (2 float), label (1 int64)");
    add_example(GOOD_X);
    expect_refusal("feature label: missing; features present: x (4 bytes)");
    record_append(&rig.records, "", 0);
    expect_refusal("feature x: missing; features present: none");
}

Test(bad_data, a_record_that_is_no_example)
{
    record_append(&rig.records, "hello, world", 12);
    expect_refusal("not a tf.train.Example");
}

Test(bad_data, a_list_that_is_empty_or_of_the_wrong_length_or_type)
{
    add_example({"x", FEATURE_FLOAT, NULL, 0}, GOOD_LABEL);
    expect_refusal("expected 4 values (2x2x1), found 0 float");
    add_example(INT64S("x", 1, 2, 3), GOOD_LABEL);
    expect_refusal("expected 4 values (2x2x1), found 3 int64");
    add_example(GOOD_X, INT64S("label", 1, 2));
    expect_refusal("one-hot label of 10 values, found 2 int64");
    add_example(GOOD_X, {"label", FEATURE_INT64, NULL, 0});
    expect_refusal("found 0 int64");
    add_example(GOOD_X, TEXT("label", "cat"));
    expect_refusal("found the text \"cat\"");
    add_example(GOOD_X, TEXT("label", "7"));
    expect_refusal("found the text \"7\"");
}

Test(bad_data, a_byte_count_that_fits_another_type_or_shape_names_the_setting)
{
    static const char zeros[64];
    add_example(BYTES("x", zeros, 5), GOOD_LABEL);
    expect_refusal("expected 4 bytes (2x2x1 of uint8), found 5; features");
    add_example(BYTES("x", zeros, 8), GOOD_LABEL);
    expect_refusal("raw_type = uint16");
    add_example(BYTES("x", zeros, 16), GOOD_LABEL);
    expect_refusal("raw_type = float32");
    add_example(BYTES("x", zeros, 12), GOOD_LABEL);
    expect_refusal("shape = 2x2x3 would read it");
    add_example(BYTES("x", zeros, 49), GOOD_LABEL);
    expect_refusal("shape = 7x7x1 would read it");
}

Test(bad_data, a_label_out_of_range)
{
    add_example(GOOD_X, INT64S("label", 10));
    expect_refusal(
        "label 10 is out of range: expected 0 to 9 (classes = 10); if the labels start at 1");
    add_example(GOOD_X, INT64S("label", -1));
    expect_refusal("label -1 is out of range");
    add_example(GOOD_X, INT64S("label", 1ll << 32));
    expect_refusal("label 4294967296 is out of range");
    add_example(GOOD_X, FLOATS("label", 1.5f));
    expect_refusal("label 1.5 is not a whole number");
    add_example(GOOD_X, FLOATS("label", NAN));
    expect_refusal("is not a whole number");
    add_example(GOOD_X, FLOATS("label", 0, 1, 0, 1, 0, 0, 0, 0, 0, 0));
    expect_refusal("one-hot label, found 2 ones");
}

Test(bad_data, values_that_are_not_finite)
{
    add_example(FLOATS("x", 1, 2, NAN, 4), GOOD_LABEL);
    expect_refusal("feature x: expected numbers, found NaN");
    add_example(RAW("x", double, 1, 2, 3, 1e300), TEXT("x/type", "float64"), GOOD_LABEL);
    expect_refusal("infinity");
    add_example(RAW("x", uint16_t, 0, 0, 0, 0xfc00), TEXT("x/type", "float16"), GOOD_LABEL);
    expect_refusal("infinity");
}

Test(bad_data, no_files_no_records_or_less_than_a_batch)
{
    rig.options.num_epochs = 0;
    assert_fails(outcome(), TD_BAD_DATA, "data: no record files");
    write_numbered(2, 0, RECORD_PLAIN);
    assert_fails(outcome(), TD_BAD_DATA, "data: no records");
    write_numbered(2, 2, RECORD_PLAIN);
    assert_fails(outcome(), TD_BAD_DATA, "4 examples, fewer than one batch of 5");
}

Test(bad_data, a_file_that_is_missing_or_no_regular_file)
{
    write_numbered(2, 20, RECORD_PLAIN);
    unlink("01");
    assert_fails(outcome(), TD_BAD_DATA, "01: No such file");
    cr_assert_eq(mkfifo("01", 0666), 0);
    assert_fails(outcome(), TD_BAD_DATA, "01: not a regular file");
}

Test(bad_data, a_file_that_is_not_what_its_name_says)
{
    const char *const cases[][2] = {
        {"\x89PNG\r\n\x1a\n and so on", "a PNG image"},
        {"x,y\n1,2\n3,4\n5,6\n", "text"},
        {"<html>404</html>", "a web page"},
        {"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        buffer_printf(&rig.records, "%s", cases[i / 2][0]);
        write_file("a.tfrecords", i % 2 ? RECORD_GZIP : RECORD_PLAIN);
        assert_fails(outcome(), TD_BAD_DATA, "a.tfrecords: not a TFRecord file");
        cr_assert(strstr(err.message, cases[i / 2][1]), "%s", err.message);
    }
}

Test(bad_data, stops_the_job_at_a_batch_that_prefetch_does_not_move)
{
    write_numbered(1, 100, RECORD_PLAIN);
    damage("00", 62 * NUMBERED_RECORD_BYTES + 20);
    for (int i = 0; i < 6; i++) {
        struct drawn drawn = {0};
        rig.options.num_threads = 1 + i;
        rig.options.capacity = 11 + 40 * i;
        start();
        cr_assert_eq(draw_rest(&drawn), TD_BAD_DATA);
        cr_assert_eq(drawn.batches, 10);
    }
}

enum { RECORDS = 5 };

/* Draws a file of RECORDS numbered records in order, after `bytes` have replaced it. */
static enum td_status draw_from(const char *bytes, size_t size, enum on_error on_error,
                                struct drawn *drawn)
{
    overwrite("00", bytes, size);
    rig.options.data.on_error = on_error;
    drawn->count = 0;
    start();
    enum td_status st = draw_rest(drawn);
    for (int i = 0; i < drawn->count; i++)
        cr_assert(drawn->numbers[i] < RECORDS &&
                  (i == 0 || drawn->numbers[i] > drawn->numbers[i - 1]));
    return st;
}

static struct buffer small_file(enum record_compression compression)
{
    rig.request.mode = PIPELINE_EVALUATE;
    rig.options.batch_size = 1;
    write_numbered(1, RECORDS, compression);
    add_numbered(0, RECORDS);
    compress_buffer(&rig.records, compression);
    struct buffer file = rig.records;
    rig.records = (struct buffer){0};
    return file;
}

Test(bad_data, a_file_cut_at_any_offset_gives_its_whole_records_and_then_an_error)
{
    static struct drawn drawn;
    for (int compression = RECORD_PLAIN; compression <= RECORD_ZLIB; compression++) {
        struct buffer file = small_file(compression);
        for (size_t size = 1; size < file.size; size++) {
            bool clean = compression == RECORD_PLAIN && size % NUMBERED_RECORD_BYTES == 0;
            cr_assert_eq(draw_from(file.data, size, ON_ERROR_STOP, &drawn),
                         clean ? TD_END : TD_BAD_DATA, "%d, cut to %zu", compression, size);
            int whole = drawn.count;
            cr_assert(compression != RECORD_PLAIN || whole == (int)size / NUMBERED_RECORD_BYTES);
            cr_assert_eq(draw_from(file.data, size, ON_ERROR_SKIP, &drawn),
                         whole > 0 ? TD_END : TD_BAD_DATA);
            cr_assert_eq(drawn.count, whole);
            cr_assert_eq(pipeline_stats(rig.pipeline).skipped_records, clean ? 0 : 1);
        }
        buffer_free(&file);
    }
}

Test(bad_data, a_plain_file_changed_at_any_offset_loses_that_record_alone)
{
    static struct drawn drawn;
    struct buffer file = small_file(RECORD_PLAIN);
    for (size_t offset = 0; offset < file.size; offset++) {
        int lost = (int)offset / NUMBERED_RECORD_BYTES;
        file.data[offset] ^= (char)(1 << offset % 8);
        cr_assert_eq(draw_from(file.data, file.size, ON_ERROR_STOP, &drawn), TD_BAD_DATA);
        cr_assert_eq(drawn.count, lost);
        cr_assert_eq(draw_from(file.data, file.size, ON_ERROR_SKIP, &drawn), TD_END);
        cr_assert(drawn.count == RECORDS - 1 && !times_drawn(&drawn, lost), "offset %zu", offset);
        cr_assert_eq(pipeline_stats(rig.pipeline).skipped_records, 1);
        file.data[offset] ^= (char)(1 << offset % 8);
    }
    buffer_free(&file);
}

Test(bad_data, a_compressed_file_changed_at_any_offset_loses_nothing_in_silence)
{
    static struct drawn drawn;
    for (int compression = RECORD_GZIP; compression <= RECORD_ZLIB; compression++) {
        struct buffer file = small_file(compression);
        for (size_t offset = 0; offset < file.size; offset++) {
            file.data[offset] ^= (char)(1 << offset % 8);
            enum td_status st = draw_from(file.data, file.size, ON_ERROR_STOP, &drawn);
            cr_assert_eq(st, st == TD_END && drawn.count == RECORDS ? TD_END : TD_BAD_DATA);
            draw_from(file.data, file.size, ON_ERROR_SKIP, &drawn);
            cr_assert(st == TD_END || pipeline_stats(rig.pipeline).skipped_records > 0);
            file.data[offset] ^= (char)(1 << offset % 8);
        }
        buffer_free(&file);
    }
}

Test(bad_data, bytes_lost_from_a_record_cost_that_record_alone)
{
    static struct drawn drawn;
    struct buffer file = small_file(RECORD_PLAIN);
    memmove(file.data + 70, file.data + 79, file.size - 79);
    cr_assert_eq(draw_from(file.data, file.size - 9, ON_ERROR_SKIP, &drawn), TD_END);
    cr_assert(drawn.count == RECORDS - 1 && !times_drawn(&drawn, 1));
    buffer_free(&file);
}

Test(bad_data, each_skipped_record_is_counted_and_named_once_in_a_run)
{
    rig.encoded = true;
    add_numbered(0, 10);
    add_example(GOOD_X, INT64S("label", 10));
    add_numbered(10, 1);
    size_t last = rig.records.size;
    add_numbered(11, 1);
    size_t picture =
        (size_t)((char *)memmem(rig.records.data + last, 200, "IDAT", 4) - rig.records.data);
    rig.records.data[picture + 6] ^= 1; /* under a sound checksum, so that only decoding tells */
    rig.records.size -= RECORD_FOOTER_BYTES;
    record_end(&rig.records, last);
    add_numbered(12, 9);
    write_file("00", RECORD_PLAIN);
    add_numbered(100, 5);
    write_file("01", RECORD_PLAIN);
    unlink("01");

    rig.options.data.on_error = ON_ERROR_SKIP;
    rig.options.fit = FIT_CROP;
    rig.options.crops = 2;
    rig.options.num_epochs = 3;
    capture_log();
    struct drawn drawn = draw_all();
    const char *log = captured_log();
    cr_assert_eq(drawn.count, 20 * 2 * 3);
    cr_assert_eq(pipeline_stats(rig.pipeline).skipped_records, 3);
    cr_assert_eq(occurrences(log, "\n"), 3, "%s", log);
    cr_assert(strstr(log, "00: record 10,") && strstr(log, "00: record 12,") &&
                  strstr(log, "01: No such file"),
              "%s", log);
}

Test(bad_data, a_source_with_nothing_readable_is_an_error_even_when_skipping)
{
    write_numbered(2, 10, RECORD_PLAIN);
    rig.source.input_feature = "image";
    rig.options.data.on_error = ON_ERROR_SKIP;
    rig.options.num_epochs = 0;
    assert_fails(outcome(), TD_BAD_DATA, "data: no readable records: ");
    cr_assert(strstr(err.message, "feature image: missing"), "%s", err.message);
}
