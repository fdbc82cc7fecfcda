/* Crops, augmentation and noise. Each pixel of a test picture holds its own coordinates. */
#include <math.h>

#include "base/checksum.h"
#include "pipeline/noise.h"
#include "tests/pipeline/rig.h"

enum { SIDE = 4, PIXELS = SIDE * SIDE };

/* As (1 + row) * 16 + column, so that no pixel is 0. Doubling repeats each pixel four times. */
static void fill_picture(uint8_t *pixels, int height, int width, int scale)
{
    for (int y = 0; y < height * scale; y++)
        for (int x = 0; x < width * scale; x++)
            *pixels++ = (uint8_t)((1 + y / scale) * 16 + x / scale);
}

static void write_pairs(int count, int height, int width, int target_scale)
{
    uint8_t input[256], target[4 * 256];
    fill_picture(input, height, width, 1);
    fill_picture(target, height, width, target_scale);
    size_t size = (size_t)height * (size_t)width, scale = (size_t)target_scale;
    for (int i = 0; i < count; i++)
        add_example(
            BYTES("x", input, size), INT64S("x/shape", height, width),
            BYTES("label", target, size * scale * scale),
            INT64S("label/shape", (int64_t)height * target_scale, (int64_t)width * target_scale));
    write_file("00", RECORD_PLAIN);
    rig.options.target.shape = shape_of_image(SIDE * target_scale, SIDE * target_scale, 1);
}

static void enter(void)
{
    rig_enter();
    rig.options.classes = 0;
    rig.options.input.shape = shape_of_image(SIDE, SIDE, 1);
    rig.options.batch_size = 1;
}

TestSuite(pictures, .init = enter, .fini = rig_leave);

/* Checks that the target shows what the input does, and returns how many inputs differ. */
static int count_variants(int target_scale)
{
    uint64_t seen[256];
    int count = 0, side = SIDE * target_scale;
    for (start(); next() == TD_OK;) {
        for (int i = 0; i < side * side; i++)
            if (rig.batch.targets[i] !=
                rig.batch.inputs[i / side / target_scale * SIDE + i % side / target_scale])
                cr_assert_fail("the target differs from the input");
        seen[count] = hash_extend(0, rig.batch.inputs, PIXELS * sizeof(float));
        int first = 0;
        while (seen[first] != seen[count])
            first++;
        count += first == count;
        cr_assert_lt(count, (int)COUNT_OF(seen));
    }
    cr_assert_eq(next(), TD_END, "%s", err.message);
    return count;
}

Test(pictures, training_takes_every_window_alike_from_input_and_target)
{
    rig.options.fit = FIT_CROP;
    rig.options.crops = 7;
    for (int scale = 1; scale <= 2; scale++) {
        write_pairs(30, 6, 7, scale);
        cr_assert_eq(count_variants(scale), 3 * 4);
        cr_assert_eq(pipeline_stats(rig.pipeline).examples, 30 * 7);
    }
    start();
    assert_ok(next());
    for (int i = 0; i < PIXELS; i++)
        cr_assert_eq((int)(rig.batch.inputs[i] - rig.batch.inputs[0]), i / SIDE * 16 + i % SIDE);
}

Test(pictures, a_smaller_target_is_centred_in_the_window)
{
    rig.options.fit = FIT_CROP;
    write_pairs(20, 9, 9, 1);
    rig.options.target.shape = shape_of_image(2, 2, 1);
    start();
    for (int i = 0; i < 20; i++) {
        assert_ok(next());
        cr_assert_eq(rig.batch.targets[0], rig.batch.inputs[SIDE + 1]);
    }
}

Test(pictures, a_pair_out_of_proportion_cannot_be_cropped)
{
    rig.options.fit = FIT_CROP;
    write_pairs(1, 6, 6, 2);
    rig.options.target.shape = rig.options.input.shape;
    assert_fails(outcome(), TD_BAD_DATA, "cannot crop an input of 6x6x1 and a target of 12x12x1");
}

Test(pictures, evaluation_takes_the_centre_or_the_whole_and_moves_nothing)
{
    rig.options.fit = FIT_CROP;
    rig.options.crops = 7;
    rig.options.augment = (struct augment_options){.flip = FLIP_BOTH,
                                                   .rotate90 = true,
                                                   .shift = 2,
                                                   .rotate = 30,
                                                   .brightness = 0.5,
                                                   .blur = 1};
    rig.request.mode = PIPELINE_EVALUATE;
    write_pairs(10, 6, 8, 1);
    cr_assert_eq(count_variants(1), 1);
    cr_assert_eq(pipeline_stats(rig.pipeline).examples, 10);
    start();
    assert_ok(next());
    cr_assert_eq(rig.batch.inputs[0], 2 * 16 + 2);

    rig.request.whole_images = true;
    start();
    assert_ok(next());
    cr_assert(shape_equal(rig.batch.input_shape, shape_of_image(6, 8, 1)));
    cr_assert(shape_equal(rig.batch.target_shape, rig.batch.input_shape));
    cr_assert(rig.batch.inputs[47] == 6 * 16 + 7 && rig.batch.targets[47] == 6 * 16 + 7);
}

Test(pictures, a_whole_picture_may_be_smaller_than_the_window_but_not_than_its_border)
{
    rig.options.fit = FIT_CROP;
    write_pairs(1, 2, 8, 1);
    assert_fails(outcome(), TD_BAD_DATA, "expected at least 4x4x1");
    rig.request.mode = PIPELINE_EVALUATE;
    rig.request.whole_images = true;
    start();
    assert_ok(next());
    cr_assert(shape_equal(rig.batch.target_shape, shape_of_image(2, 8, 1)));
    cr_assert_eq(rig.batch.inputs[15], 2 * 16 + 7);
    rig.options.target.shape = shape_of_image(2, 2, 1);
    assert_fails(outcome(), TD_BAD_DATA, "cannot crop");
}

Test(pictures, each_augmentation_gives_its_variants_alike_on_input_and_target)
{
    const struct {
        struct augment_options augment;
        int variants;
    } cases[] = {
        {{.flip = FLIP_HORIZONTAL}, 2},
        {{.flip = FLIP_VERTICAL}, 2},
        {{.flip = FLIP_BOTH}, 4},
        {{.rotate90 = true}, 4},
        {{.shift = 1}, 9},
        {{.flip = FLIP_HORIZONTAL, .rotate90 = true}, 8},
    };
    for (int scale = 1; scale <= 2; scale++) {
        write_pairs(100, SIDE, SIDE, scale);
        for (size_t i = 0; i < COUNT_OF(cases); i++) {
            rig.options.augment = cases[i].augment;
            cr_assert_eq(count_variants(scale), cases[i].variants, "case %zu", i);
        }
    }
}

Test(pictures, flips_mirror_the_axis_they_name_and_turns_mirror_none)
{
    write_pairs(30, SIDE, SIDE, 1);
    const struct augment_options cases[] = {
        {.flip = FLIP_HORIZONTAL}, {.flip = FLIP_VERTICAL}, {.rotate90 = true}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        rig.options.augment = cases[i];
        start();
        for (int j = 0; j < 30; j++) {
            assert_ok(next());
            const float *x = rig.batch.inputs;
            int right = (int)(x[1] - x[0]), down = (int)(x[SIDE] - x[0]);
            if (cases[i].rotate90)
                cr_assert_eq(down, abs(right) == 1 ? 16 * right : -right / 16);
            else
                cr_assert(cases[i].flip == FLIP_HORIZONTAL ? down == 16 : right == 1);
        }
    }
}

static uint64_t hash_of_run(bool resuming)
{
    uint64_t hash = 0;
    for (start(); next() == TD_OK;) {
        size_t size = (size_t)rig.batch.size * PIXELS * sizeof(float);
        hash = hash_extend(hash_extend(hash, rig.batch.inputs, size), rig.batch.targets, size);
        if (resuming) {
            save();
            resume();
        }
    }
    cr_assert_eq(next(), TD_END, "%s", err.message);
    return hash;
}

static void augment_fully(void)
{
    write_pairs(10, 9, 9, 1);
    rig.options.fit = FIT_CROP;
    rig.options.crops = 3;
    rig.options.batch_size = 4;
    rig.options.num_epochs = 2;
    rig.options.augment =
        (struct augment_options){.flip = FLIP_BOTH, .rotate90 = true, .shift = 1, .noise = 25};
}

Test(pictures, all_of_it_repeats_across_a_resume)
{
    augment_fully();
    cr_assert_eq(hash_of_run(true), hash_of_run(false));
}

Test(pictures, all_of_it_is_the_same_when_threads_share_a_batch)
{
    augment_fully();
    rig.options.batch_size = 1000; /* several tasks, the last one short */
    rig.options.num_epochs = 200;
    rig.options.allow_smaller_final_batch = true;
    uint64_t alone = hash_of_run(false);
    cr_assert_neq(alone, 0);
    assert_ok(pool_create(3, &rig.request.threads, &err));
    cr_assert_eq(hash_of_run(false), alone);
    pool_destroy(rig.request.threads);
}

/* The same on every CPU, and in every release. */
Test(pictures, all_of_it_has_the_bits_that_were_released)
{
    augment_fully();
    uint64_t hash = hash_of_run(false);
    cr_assert_eq(hash, 0x1c776cc13018b2adu, "0x%llxu", (unsigned long long)hash);
}

Test(pictures, a_rank_sees_what_a_single_process_would)
{
    augment_fully();
    float whole[4 * PIXELS];
    start();
    assert_ok(next());
    memcpy(whole, rig.batch.inputs, sizeof whole);
    rig.request.ranks = 2;
    rig.request.rank = 1;
    start();
    assert_ok(next());
    cr_assert_arr_eq(rig.batch.inputs, whole + COUNT_OF(whole) / 2, sizeof whole / 2);
}

Test(pictures, noise_is_on_the_input_only_and_the_same_at_each_evaluation)
{
    write_pairs(2, SIDE, SIDE, 1);
    rig.options.target_is_input = true;
    rig.options.augment.noise = 50;
    rig.request.mode = PIPELINE_EVALUATE;
    uint64_t hash = hash_of_run(false);
    rig.options.num_threads = 1;
    cr_assert_eq(hash_of_run(false), hash);

    rig.options.batch_size = 2;
    start();
    assert_ok(next());
    int negative = 0;
    for (int i = 0; i < PIXELS; i++) {
        cr_assert_eq((int)rig.batch.targets[i], (1 + i / SIDE) * 16 + i % SIDE);
        cr_assert_neq(rig.batch.inputs[i], rig.batch.inputs[PIXELS + i]);
        negative += rig.batch.inputs[i] < 0;
    }
    cr_assert_gt(negative, 0, "it is not clipped");
}

Test(pictures, noise_is_normal_with_its_deviation_in_255ths_of_the_full_scale)
{
    enum { CHANNELS = 3, COUNT = 200000, MOST_LAG = 64 };
    static float values[COUNT * CHANNELS];
    rig.options.input.range = (struct value_range){-1, 1};
    rig.options.input.stddev = (struct channel_values){CHANNELS, false, {1, 2, 0.5f}};
    rig.options.augment.noise = 25.5;
    noise_add(&rig.options, 1, values, COUNT_OF(values));
    for (size_t i = 0; i < COUNT_OF(values); i++)
        values[i] *= rig.options.input.stddev.values[i % CHANNELS] / 0.2f;

    for (size_t channel = 0; channel < CHANNELS; channel++) {
        for (int halves = -7; halves <= 7; halves++) {
            double below = 0, expected = erfc(-halves / 2.0 / M_SQRT2) / 2;
            for (size_t i = channel; i < COUNT_OF(values); i += CHANNELS)
                below += values[i] < halves / 2.0;
            cr_assert_float_eq(below / COUNT, expected,
                               4 * sqrt(expected * (1 - expected) / COUNT));
        }
    }
    for (size_t lag = 1; lag <= MOST_LAG; lag++) {
        double sum = 0;
        for (size_t i = 0; i < COUNT; i++)
            sum += values[i] * values[i + lag];
        cr_assert_lt(fabs(sum), 4 * sqrt(COUNT), "lag %zu", lag);
    }
}
