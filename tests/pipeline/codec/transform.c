#include "pipeline/codec/transform.h"

#include <math.h>
#include <stdlib.h>

#include "base/random.h"
#include "tests/support/scratch.h"

static struct td_error err;

static struct samples picture_of(enum sample_type type, struct shape shape, const void *values)
{
    struct samples picture = {type, shape, NULL};
    picture.data = malloc(samples_size_bytes(&picture));
    cr_assert(picture.data);
    memcpy(picture.data, values, samples_size_bytes(&picture));
    return picture;
}

Test(transform, every_orientation)
{
    static const char *const upright[] = {"abcdef", "cbafed", "fedcba", "defabc",
                                          "adbecf", "daebfc", "fcebda", "cfbead"};
    for (int orientation = 1; orientation <= 8; orientation++) {
        struct samples picture = picture_of(SAMPLE_UINT8, shape_of_image(2, 3, 1), "abcdef");
        assert_ok(image_turn_upright(&picture, orientation, &err));
        cr_assert_eq(picture.shape.height, orientation <= 4 ? 2 : 3);
        cr_assert_arr_eq(picture.data, upright[orientation - 1], 6, "%d", orientation);
        free(picture.data);
    }
}

Test(transform, channels_of_16_bits)
{
    struct samples picture =
        picture_of(SAMPLE_UINT16, shape_of_image(1, 1, 3), (uint16_t[]){65535, 40000, 0});
    assert_ok(image_set_channels(&picture, 2, &err));
    cr_assert_arr_eq(picture.data, ((uint16_t[]){43075, 65535}), 4);
    assert_ok(image_set_channels(&picture, 3, &err));
    cr_assert_arr_eq(picture.data, ((uint16_t[]){43075, 43075, 43075}), 6);
    assert_fails(image_set_channels(&picture, 5, &err), TD_BAD_DATA,
                 "expected 5 channels, found 3");
    free(picture.data);
}

Test(transform, resizing_keeps_signs_and_values_beyond_one)
{
    struct shape shape = shape_of_image(2, 2, 1);
    struct samples pictures[] = {
        picture_of(SAMPLE_INT16, shape, (int16_t[]){-900, -100, -700, -300}),
        picture_of(SAMPLE_FLOAT32, shape, (float[]){-900, -100, -700, -300}),
        picture_of(SAMPLE_FLOAT64, shape, (double[]){-900, -100, -700, -300}),
    };
    for (size_t i = 0; i < COUNT_OF(pictures); i++) {
        assert_ok(image_resize(&pictures[i], 1, 1, &err));
        cr_assert_float_eq(sample_get(&pictures[i], 0), -500, 1e-3);
        free(pictures[i].data);
    }
}

Test(transform, resizing_keeps_a_ramp_at_any_sizes)
{
    for (uint64_t trial = 0; trial < 400; trial++) {
        int from = 1 + (int)random_below(1, trial, 3000),
            rows = 1 + (int)random_below(2, trial, 20);
        int to = 1 + (int)random_below(3, trial, trial % 2 ? 60 : 3000);
        if (trial == 0) { /* a pair at which stb_image_resize aborts */
            from = 269;
            to = 224;
        }
        struct samples picture = {SAMPLE_UINT8, shape_of_image(rows, from, 1), NULL};
        uint8_t *pixels = picture.data = malloc(samples_size_bytes(&picture));
        cr_assert(pixels);
        for (int i = 0; i < rows * from; i++)
            pixels[i] = (uint8_t)lrint((i % from + 0.5) / from * 255);
        assert_ok(image_resize(&picture, 2, to, &err));
        double worst = 0;
        for (int x = 1 + to / from; x < to - 1 - to / from; x++)
            worst = fmax(worst, fabs(sample_get(&picture, (size_t)x) - (x + 0.5) / to * 255));
        cr_assert_leq(worst, 1.5, "%d to %d is off by %g", from, to, worst);
        free(picture.data);
    }
}

Test(transform, half_floats)
{
    cr_assert(float_of_half(0x3c00) == 1 && float_of_half(0xfbff) == -65504);
    cr_assert(float_of_half(0x0001) == 0x1p-24f);
    cr_assert(isinf(float_of_half(0x7c00)) && isnan(float_of_half(0x7e00)));
}
