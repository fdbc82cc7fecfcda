#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "pipeline/codec/sound.h"
#include "tests/events/read_back.h"

TestSuite(summaries, .init = scratch_enter, .fini = read_back_leave);

#define assert_pixels(image, ...)                                                                  \
    do {                                                                                           \
        const uint8_t expected[] = {__VA_ARGS__};                                                  \
        struct samples got = image;                                                                \
        cr_assert_eq(shape_size(got.shape), sizeof expected);                                      \
        cr_assert_arr_eq(got.data, expected, sizeof expected);                                     \
    } while (0)

Test(summaries, statistics_keep_a_small_deviation_and_skip_what_is_not_finite)
{
    static float values[5000];
    for (int i = 0; i < 5000; i++)
        values[i] = i % 2 ? 1000.125f : 999.875f;
    values[4998] = NAN;
    values[4999] = INFINITY;
    struct event_point at = open_log(0);
    summary_variable(at, "w", values, 5000);
    summary_variable(at, "bad", values + 4998, 2);
    summary_histogram(at, "bad", values + 4998, 2);
    struct read_back found = close_and_read(at);
    cr_assert_eq(found.count, 2 + 5);
    cr_assert_eq(find_value(found, "w/mean")->simple_value, 1000);
    cr_assert_float_eq(find_value(found, "w/stddev")->simple_value, 0.125, 1e-6);
    cr_assert_eq(find_value(found, "w/min")->simple_value, 999.875f);
    cr_assert_eq(find_value(found, "w/max")->simple_value, 1000.125f);
    cr_assert_eq(find_value(found, "w/histogram")->histo->num, 4998);
}

Test(summaries, a_stated_range_gives_back_the_bytes_and_clips)
{
    struct event_point at = open_log(0);
    const float values[] = {-0.5f, 1 / 255.0f - 0.5f, 200 / 255.0f - 0.5f, 0.5f, -FLT_MAX, 7, NAN,
                            0};
    summary_images(at, "input", values, 2, shape_of_image(2, 2, 1), -0.5f, 0.5f);
    struct read_back found = close_and_read(at);
    assert_pixels(find_image(found, "input/image/0"), 0, 1, 200, 255);
    assert_pixels(find_image(found, "input/image/1"), 0, 255, 255, 128);
}

Test(summaries, without_a_range_each_image_scales_itself)
{
    struct event_point at = open_log(0);
    const float grey[] = {1, 2, -2, 1, 1e-7f, 0}, colour[] = {1, 0.5f, 0, 9, INFINITY, 9};
    summary_images(at, "grey", grey, 3, shape_of_image(1, 2, 1), 0, 0);
    summary_images(at, "colour", colour, 1, shape_of_image(1, 2, 3), 0, 0);
    struct read_back found = close_and_read(at);
    assert_pixels(find_image(found, "grey/image/0"), 127, 255);
    assert_pixels(find_image(found, "grey/image/1"), 1, 191);
    assert_pixels(find_image(found, "grey/image/2"), 0, 0);
    assert_pixels(find_image(found, "colour/image/0"), 255, 127, 0, 255, 0, 0);
}

Test(summaries, other_channel_counts_become_tiles)
{
    struct event_point at = open_log(0);
    const float values[] = {1, 2, 3, 4, 5, 11, 12, 13, 14, 15};
    summary_images(at, "five", values, 1, shape_of_image(1, 2, 5), 0, 255);
    summary_images(at, "two", values, 1, shape_of_image(2, 1, 2), 0, 255);
    struct read_back found = close_and_read(at);
    assert_pixels(find_image(found, "five/image/0"), 1, 11, 2, 12, 3, 13, 4, 14, 5, 15, 0, 0);
    assert_pixels(find_image(found, "two/image/0"), 1, 2, 3, 4);
}

Test(summaries, an_image_larger_than_the_queue_gets_through)
{
    static float values[1500 * 1500];
    struct event_point at = open_log(0);
    summary_scalar(at, "before", 1);
    summary_images(at, "large", values, 1, shape_of_image(1500, 1500, 1), 0, 1);
    summary_scalar(at, "after", 1);
    struct read_back found = close_and_read(at);
    cr_assert_eq(find_image(found, "large/image/0").shape.width, 1500);
    cr_assert(find_value(found, "before") && find_value(found, "after"));
}

Test(summaries, audio_maps_its_range_to_full_swing)
{
    struct event_point at = open_log(0);
    const float values[] = {0, 0.75f, 9, NAN}, expected[] = {-1, 0.5f, 1, 0};
    summary_audio(at, "input", values, 1, shape_of_image(1, 2, 2), 8000, 0, 1);
    const Events__Audio *audio = find_value(close_and_read(at), "input/audio/0")->audio;
    cr_assert(audio->length_frames == 2 && audio->num_channels == 2 && audio->sample_rate == 8000);
    struct td_error err;
    struct samples sound;
    int rate;
    ProtobufCBinaryData wav = audio->encoded_audio_string;
    assert_ok(sound_decode(wav.data, wav.len, &sound, &rate, &err));
    cr_assert_eq(rate, 8000);
    for (int i = 0; i < 4; i++)
        cr_assert_float_eq(((float *)sound.data)[i], expected[i], 1e-4);
    free(sound.data);
}

Test(summaries, text_cannot_leave_its_block)
{
    struct event_point at = open_log(0);
    summary_text(at, "job", "# a\n```\r<b>\xff\xc3\xa9");
    const Events__Value *value = find_value(close_and_read(at), "job");
    cr_assert_str_eq(value->metadata->plugin_data->plugin_name, "text");
    cr_assert_str_eq(value->tensor->string_val[0], "    # a\n    ```\\x0d<b>\\xff\xc3\xa9\n");
}

struct ink {
    int pixels;
    double x, y; /* its centre */
};

/* The blue of points or the orange of the curve, below the legend. */
static struct ink find_ink(struct samples plot, bool blue)
{
    struct ink ink = {0};
    for (int y = 40; y < plot.shape.height; y++)
        for (int x = 0; x < plot.shape.width; x++) {
            const uint8_t *pixel = (uint8_t *)plot.data + 3 * (y * plot.shape.width + x);
            if ((blue ? pixel[2] - pixel[0] : pixel[0] - pixel[2]) > 100)
                ink = (struct ink){ink.pixels + 1, ink.x + x, ink.y + y};
        }
    return (struct ink){ink.pixels, ink.x / ink.pixels, ink.y / ink.pixels};
}

Test(summaries, a_fit_below_the_points_is_drawn_below_them)
{
    struct event_point at = open_log(0);
    const float x[] = {0, 1, 2}, y[] = {10, 20, 30}, fit[] = {0, 10, 20};
    summary_plot(at, "fit", &(struct fit_plot){"x", "y", x, y, 3, x, fit, 3});
    struct samples plot = find_image(close_and_read(at), "fit");
    struct ink points = find_ink(plot, true), curve = find_ink(plot, false);
    cr_assert_float_eq(points.x, curve.x, 8);
    /* The axis spans 33 over 364 pixels. The dots differ by a few pixels each. */
    cr_assert_float_eq(curve.y - points.y, 10 * 364 / 33.0, 8);
}

Test(summaries, a_plot_survives_any_numbers)
{
    const float cases[][3] = {{0, 0, 0},
                              {NAN, NAN, NAN},
                              {-FLT_MAX, 0, FLT_MAX},
                              {1, INFINITY, 1.0000001f},
                              {0, FLT_TRUE_MIN, 0},
                              {-3e30f, -3e30f, NAN}};
    const int count = COUNT_OF(cases);
    struct event_point at = open_log(0);
    for (int i = 0; i < count; i++, at.step++) {
        const float *x = cases[i], *y = cases[(i + 1) % count], *fit = cases[(i + 2) % count];
        const char *label = "a label of far too many letters, \xc3\xa9\xff\n and then some";
        summary_plot(at, "fit", &(struct fit_plot){label, label + 30, x, y, 3, x, fit, 3});
        summary_plot(at, "same", &(struct fit_plot){"", "", x, x, 3, x, fit, 3});
    }
    summary_plot(at, "empty", &(struct fit_plot){.x_label = "", .y_label = ""});
    cr_assert_eq(close_and_read(at).count, 2 + 2 * count + 1);
}
