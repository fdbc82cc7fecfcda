/* What cannot be seen from outside; tests/e2e/test_augment.py checks the values themselves. */
#include <stdlib.h>

#include "base/checksum.h"
#include "base/random.h"
#include "pipeline/fit.h"
#include "pipeline/render.h"
#include "tests/support/scratch.h"

enum { HEIGHT = 21, WIDTH = 70, PIXELS = HEIGHT * WIDTH, EXAMPLES = 20 };

static struct pipeline_options job_for(int channels)
{
    struct tensor_options tensor = {.shape = shape_of_image(HEIGHT, WIDTH, channels),
                                    .range = {0, 255}};
    return (struct pipeline_options){
        .input = tensor,
        .target = tensor,
        .seed = 1,
        .augment = {.flip = FLIP_BOTH, .shift = 2, .rotate = 180, .zoom = 0.3},
    };
}

Test(augment, the_bits_are_the_same_on_every_cpu)
{
    static uint8_t pixels[PIXELS * 3];
    static float out[PIXELS * 3];
    for (size_t i = 0; i < sizeof pixels; i++)
        pixels[i] = (uint8_t)random_bits(1, i);
    struct pipeline_options job = job_for(3);
    job.augment.brightness = job.augment.contrast = job.augment.saturation = 0.4;
    job.augment.blur = MAX_BLUR_PIXELS;
    struct scaling scaling;
    scaling_init(&scaling, &job.input, SAMPLE_UINT8);
    struct buffer scratch = {0};
    uint64_t hash = 0;
    for (int i = 0; i < EXAMPLES; i++) {
        struct changes changes = augment_choose(&job, i);
        render_change(&(struct samples){SAMPLE_UINT8, job.input.shape, pixels}, &changes.input,
                      &scaling, &scratch, out);
        hash = hash_extend(hash, out, sizeof out);
    }
    cr_assert_eq(hash, 0x8ed09c2b36b65cb7u, "%#llx", (unsigned long long)hash);
    buffer_free(&scratch);
}

/* Blocks of 7 by 7 pixels, of 10 and 200 in turn. */
static void fill_mask(uint8_t *mask)
{
    for (int i = 0; i < PIXELS; i++)
        mask[i] = (i / WIDTH / 7 + i % WIDTH / 7) % 2 ? 200 : 10;
}

Test(augment, a_mask_moves_with_its_picture_and_is_never_blended)
{
    static uint8_t mask[PIXELS], moved[PIXELS];
    static float blended[PIXELS];
    fill_mask(mask);
    struct pipeline_options job = job_for(1);
    struct samples in = {SAMPLE_UINT8, job.input.shape, mask};
    struct scaling scaling;
    scaling_init(&scaling, &job.input, SAMPLE_UINT8);
    struct buffer scratch = {0};
    for (int example = 0; example < EXAMPLES; example++) {
        struct changes changes = augment_choose(&job, example);
        render_change(&in, &changes.input, &scaling, &scratch, blended);
        augment_place(&in, &changes.target.placement, moved);
        for (int i = 0; i < PIXELS; i++) {
            bool pure = blended[i] == 0 || blended[i] == 10 || blended[i] == 200;
            if (pure ? (float)moved[i] != blended[i]
                     : moved[i] != 0 && moved[i] != 10 && moved[i] != 200)
                cr_assert_fail("example %d, pixel %d: %d for %g", example, i, moved[i], blended[i]);
        }
    }
    buffer_free(&scratch);
}

Test(augment, a_mask_is_fitted_by_its_nearest_pixels)
{
    static const struct {
        enum fit fit;
        uint8_t expected[15];
    } cases[] = {
        {FIT_RESIZE, {200, 200, 200, 200, 200, 10, 10, 10, 10, 10, 200, 200, 200, 200, 200}},
        {FIT_PAD, {200, 200, 200, 200, 200, 200, 200, 200, 200, 200, 0, 0, 0, 0, 0}},
        {FIT_CENTER_CROP, {200, 10, 200, 10, 200, 10, 200, 10, 200, 10, 200, 10, 200, 10, 200}},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct td_error err;
        struct samples mask = {SAMPLE_UINT8, shape_of_image(HEIGHT, WIDTH, 1), malloc(PIXELS)};
        cr_assert(mask.data);
        fill_mask(mask.data);
        assert_ok(fit_samples(
            &mask, (struct fitting){shape_of_image(3, 5, 1), cases[i].fit, true, 1}, &err));
        cr_assert_arr_eq(mask.data, cases[i].expected, 15, "case %zu", i);
        free(mask.data);
    }
}
