/* The forms that a feature can take in a record, and how its values are scaled. */
#include <math.h>

#include "pipeline/codec/image.h"
#include "pipeline/scaling.h"
#include "tests/pipeline/rig.h"
#include "tests/support/tiff_page.h"

RIG_SUITE(encodings);

#define LABEL INT64S("label", 0)

static void read_added_example(void)
{
    write_file("00", RECORD_PLAIN);
    rig.options.batch_size = 1;
    start();
    assert_ok(next());
}

static void check_values(const float *values, const double *expected, size_t count)
{
    for (size_t i = 0; i < count; i++)
        cr_assert_float_eq(values[i], expected[i], 1e-4, "value %zu is %g, not %g", i, values[i],
                           expected[i]);
}

#define expect_values(values, ...)                                                                 \
    check_values(values, (double[]){__VA_ARGS__}, COUNT_OF(((double[]){__VA_ARGS__})))
#define expect_input(...) (read_added_example(), expect_values(rig.batch.inputs, __VA_ARGS__))

static void add_picture(struct samples picture, bool tiff)
{
    struct buffer bytes = {0};
    if (tiff)
        encode_tiff(&picture, 1, &bytes);
    else
        assert_ok(image_encode_png(&picture, PNG_EFFORT_FAST, &bytes, &err));
    add_example(BYTES("x", bytes.data, bytes.size), LABEL);
    buffer_free(&bytes);
}

Test(encodings, raw_integers_map_their_full_scale_onto_the_range)
{
    rig.options.input.range = (struct value_range){-1, 1};
    const struct feature_value values[] = {
        [SAMPLE_UINT8] = RAW("x", uint8_t, 0, 51, 255, 0),
        [SAMPLE_INT8] = RAW("x", int8_t, 0, 0, 127, -127),
        [SAMPLE_UINT16] = RAW("x", uint16_t, 0, 13107, 65535, 0),
        [SAMPLE_INT16] = RAW("x", int16_t, 0, 0, 32767, -32767),
        [SAMPLE_UINT32] = RAW("x", uint32_t, 0, UINT32_MAX / 5, UINT32_MAX, 0),
        [SAMPLE_INT32] = RAW("x", int32_t, 0, 0, INT32_MAX, -INT32_MAX),
        [SAMPLE_INT64] = RAW("x", int64_t, 0, 0, INT64_MAX, -INT64_MAX),
    };
    for (size_t type = 0; type < COUNT_OF(values); type++) {
        bool is_signed = sample_type_info(type).name[0] == 'i';
        rig.options.input.raw_type = type;
        add_example(values[type], LABEL);
        expect_input(-1, is_signed ? -1 : -0.6, 1, is_signed ? -3 : -1);
    }
}

Test(encodings, floats_and_lists_are_scaled_only_with_a_full_scale)
{
    const struct feature_value values[] = {
        RAW("x", uint16_t, 0, 0x3c00, 0xc000, 0x4400), RAW("x", float, 0, 1, -2, 4),
        RAW("x", double, 0, 1, -2, 4), FLOATS("x", 0, 1, -2, 4), INT64S("x", 0, 1, -2, 4)};
    rig.options.input.range = (struct value_range){1, 3};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        rig.options.input.raw_type = i < 3 ? SAMPLE_FLOAT16 + i : SAMPLE_UINT8;
        rig.options.input.full_scale = 0;
        add_example(values[i], LABEL);
        expect_input(0, 1, -2, 4);
        rig.options.input.full_scale = 4;
        add_example(values[i], LABEL);
        expect_input(1, 1.5, 0, 3);
    }
}

Test(encodings, twelve_bits_in_sixteen)
{
    rig.options.input = (struct tensor_options){.shape = shape_of_vector(2),
                                                .raw_type = SAMPLE_UINT16,
                                                .full_scale = 4095,
                                                .range = {0, 1}};
    add_example(RAW("x", uint16_t, 819, 4095), LABEL);
    expect_input(0.2, 1);
}

Test(encodings, mean_and_stddev_apply_per_channel_after_the_range)
{
    enum { PIXELS = 200 }; /* more than the scaling's tables hold */
    uint8_t pixels[PIXELS * 3];
    memset(pixels, 255, sizeof pixels);
    rig.options.input = (struct tensor_options){.shape = shape_of_image(1, PIXELS, 3),
                                                .range = {0, 2},
                                                .mean = {3, false, {0, 1, 3}},
                                                .stddev = {1, false, {0.5f}}};
    add_example(BYTES("x", pixels, sizeof pixels), LABEL);
    read_added_example();
    for (size_t i = 0; i < PIXELS; i++)
        expect_values(rig.batch.inputs + 3 * i, 4, 2, -2);
}

Test(encodings, scaling_is_undone_for_every_type)
{
    struct tensor_options tensor = {.full_scale = 100,
                                    .range = {-1, 1},
                                    .mean = {2, false, {0.5f, -1}},
                                    .stddev = {1, false, {2}}};
    const float scaled[] = {-0.75f, 1, -0.25f, 0.25f};
    for (enum sample_type type = 0; type < SAMPLE_TYPE_COUNT; type++) {
        struct scaling scaling;
        double stored[4];
        float again[4];
        scaling_init(&scaling, &tensor, type);
        scaling_undo(&scaling, scaled, 4, stored);
        cr_assert_float_eq(sample_get(&(struct samples){.type = type, .data = stored}, 3), 25,
                           1e-3);
        scaling_apply(&scaling, stored, 4, again);
        expect_values(again, -0.75, 1, -0.25, 0.25);
    }
    struct scaling scaling;
    uint8_t clipped[3];
    scaling_init(&scaling, &tensor, SAMPLE_UINT8);
    scaling_undo(&scaling, (float[]){-100, 100, NAN}, 3, clipped);
    cr_assert_arr_eq(clipped, "\0\xff\0", 3);
}

Test(encodings, pictures_keep_their_depth)
{
    rig.options.input.range.high = 1;
    struct shape shape = shape_of_image(2, 2, 1);
    for (int tiff = 0; tiff < 2; tiff++) {
        add_picture((struct samples){SAMPLE_UINT16, shape, (uint16_t[]){0, 40000, 65535, 300}},
                    tiff);
        expect_input(0, 0.61036, 1, 0.00458);
    }
    add_picture((struct samples){SAMPLE_FLOAT32, shape, (float[]){0, -1, 2.5f, 3}}, true);
    expect_input(0, -1, 2.5, 3);
}

Test(encodings, one_batch_can_mix_depths)
{
    rig.options.input.range.high = 1;
    rig.options.shuffle = false;
    rig.options.batch_size = 2;
    add_picture((struct samples){SAMPLE_UINT16, shape_of_image(2, 2, 1), (uint16_t[4]){65535}},
                false);
    add_example(RAW("x", uint8_t, 255, 0, 0, 51), LABEL);
    write_file("00", RECORD_PLAIN);
    start();
    assert_ok(next());
    expect_values(rig.batch.inputs, 1, 0, 0, 0, 1, 0, 0, 0.2);
}

Test(encodings, pictures_get_the_channels_of_the_shape)
{
    rig.options.input.shape = shape_of_image(1, 1, 3);
    add_picture((struct samples){SAMPLE_UINT8, shape_of_image(1, 1, 4), (uint8_t[]){1, 2, 3, 4}},
                false);
    expect_input(1, 2, 3);
    add_picture((struct samples){SAMPLE_UINT8, shape_of_image(1, 1, 1), (uint8_t[]){9}}, false);
    expect_input(9, 9, 9);
}

Test(encodings, raw_pixels_may_begin_like_a_picture)
{
    rig.options.input.shape = shape_of_vector(12);
    add_example(TEXT("x", "\x89PNG\r\n\x1a\n\1\2\3\4"), LABEL);
    expect_input(0x89, 'P', 'N', 'G');
}

Test(encodings, a_picture_of_another_size_needs_a_fit)
{
    uint8_t pixels[4 * 6];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = i / 6 < 2 ? 40 : 200;
    struct samples picture = {SAMPLE_UINT8, shape_of_image(4, 6, 1), pixels};
    add_picture(picture, false);
    write_file("00", RECORD_PLAIN);
    assert_fails(outcome(), TD_BAD_DATA,
                 "expected 2x2x1, found 4x6x1; shape = 4x6x1, fit = resize or fit = crop");
    rig.options.input.shape = shape_of_image(6, 4, 1);
    assert_fails(outcome(), TD_BAD_DATA, "height and width are swapped");
    rig.options.input.shape = shape_of_image(5, 5, 1);
    rig.options.fit = FIT_CROP;
    assert_fails(outcome(), TD_BAD_DATA, "expected at least 5x5x1");

    rig.options.fit = FIT_RESIZE;
    rig.options.input.shape = shape_of_image(1, 2, 1);
    add_picture(picture, false);
    expect_input(120, 120);
}

Test(encodings, labels_are_numbers_or_one_hot_in_lists_or_bytes)
{
    rig.options.classes = 3;
    rig.source.target_feature = "image/class/label";
#define KEY "image/class/label"
    const struct feature_value twos[] = {
        INT64S(KEY, 2),           FLOATS(KEY, 2),           INT64S(KEY, 0, 0, 1),
        FLOATS(KEY, 0, 0, 1),     RAW(KEY, uint8_t, 2),     RAW(KEY, int32_t, 2),
        RAW(KEY, int64_t, 2),     RAW(KEY, float, 0, 0, 1), RAW(KEY, uint8_t, 0, 0, 1),
        RAW(KEY, double, 0, 0, 1)};
    for (size_t i = 0; i < COUNT_OF(twos); i++) {
        add_example(TEXT("x", "1234"), twos[i]);
        read_added_example();
        cr_assert_eq(rig.batch.labels[0], 2, "form %zu", i);
        cr_assert_null(rig.batch.targets);
    }
}

Test(encodings, a_target_has_a_scaling_of_its_own)
{
    rig.options.classes = 0;
    rig.options.target = (struct tensor_options){
        .shape = shape_of_vector(2), .range = {0, 1}, .mean = {1, false, {10}}};
    add_example(RAW("x", uint8_t, 1, 2, 3, 4), FLOATS("label", 11, 12.5f));
    expect_input(1, 2, 3, 4);
    expect_values(rig.batch.targets, 1, 2.5);
    cr_assert_null(rig.batch.labels);
}

Test(encodings, the_range_of_sound_has_a_negative_half)
{
    struct tensor_options tensor = {.range = {0, 1}, .stddev = {1, false, {0.5f}}};
    cr_assert_eq(scaling_range(&tensor, 0).low, 0);
    tensor.sample_rate = 8000;
    cr_assert(scaling_range(&tensor, 0).low == -2 && scaling_range(&tensor, 0).high == 2);
}
