/* What a survey learns, and the label problems that it points out. */
#include "pipeline/survey.h"

#include <math.h>

#include "tests/pipeline/rig.h"

static struct survey_request request = {.options = &rig.options, .source = &rig.source};
static struct survey survey;
static struct buffer said;
static struct class_names names;

static void leave(void)
{
    survey_free(&survey);
    buffer_free(&said);
    rig_leave();
}

TestSuite(surveys, .init = rig_enter, .fini = leave);

static void note(void *context, const char *message)
{
    (void)context;
    buffer_printf(&said, "%s\n", message);
}

static void run_survey(void)
{
    survey_free(&survey);
    buffer_clear(&said);
    assert_ok(survey_run(&request, &survey, &err));
    survey_warn(&survey, &rig.options, &names, note, NULL);
}

/* The one warning, or none for NULL. */
static void expect_warning(const char *words)
{
    run_survey();
    const char *text = buffer_text(&said);
    cr_assert(occurrences(text, "\n") == (words != NULL) && (!words || strstr(text, words)),
              "expected \"%s\", found \"%s\"", words ? words : "", text);
}

static void add_labelled(int label, int count)
{
    for (int i = 0; i < count; i++)
        add_example(TEXT("x", "1234"), INT64S("label", label));
}

/* Evenly mixed. */
static void write_classes(const int *counts, int classes)
{
    enum { ROUNDS = 1000 };
    rig.options.classes = classes;
    for (int round = 0; round < ROUNDS; round++)
        for (int i = 0; i < classes; i++)
            add_labelled(i, counts[i] * (round + 1) / ROUNDS - counts[i] * round / ROUNDS);
    write_file("00", RECORD_PLAIN);
}

Test(surveys, count_classes_and_say_nothing_of_sound_data)
{
    write_numbered(3, 100, RECORD_GZIP);
    rig.options.min_after_dequeue = 100;
    expect_warning(NULL);
    cr_assert(survey.complete && survey.records == 300 && survey.class_counts[7] == 30);
    request.max_records = 300;
    expect_warning(NULL);
    cr_assert(survey.complete);
    request.max_records = 299;
    expect_warning(NULL);
    cr_assert(!survey.complete && survey.records == 299);
}

Test(surveys, measure_each_channel_after_the_range)
{
    rig.options.input = (struct tensor_options){.shape = shape_of_image(1, 2, 2), .range = {0, 1}};
    rig.options.target = (struct tensor_options){.shape = shape_of_vector(1), .range = {0, 1}};
    rig.options.classes = 0;
    add_example(RAW("x", uint8_t, 0, 51, 255, 51), FLOATS("label", 1e6f + 1));
    add_example(RAW("x", uint8_t, 255, 51, 0, 51), FLOATS("label", 1e6f - 1));
    write_file("00", RECORD_PLAIN);
    expect_warning(NULL);
    cr_assert_eq(survey.input_mean.count, 2);
    cr_assert_float_eq(survey.input_mean.values[0], 0.5, 1e-6);
    cr_assert_float_eq(survey.input_stddev.values[0], 0.5, 1e-6);
    cr_assert_float_eq(survey.input_mean.values[1], 0.2, 1e-6);
    cr_assert_eq(survey.input_stddev.values[1], 1, "a constant channel is left unscaled");
    cr_assert(survey.target_mean.values[0] == 1e6f && survey.target_stddev.values[0] == 1);
}

Test(surveys, report_every_bad_record_or_stop_at_the_first)
{
    write_numbered(1, 200, RECORD_PLAIN);
    damage("00", 20);
    damage("00", 150 * NUMBERED_RECORD_BYTES + 20);
    assert_fails(survey_run(&request, &survey, &err), TD_BAD_DATA, "record 0,");
    request.problem = note;
    run_survey();
    cr_assert(survey.records == 198 && survey.bad_records == 2);
    cr_assert_eq(occurrences(said.data, "checksum"), 2);
}

Test(surveys, find_data_sorted_by_class_unless_it_gets_mixed)
{
    rig.options.classes = 4;
    for (int label = 0; label < 4; label++)
        add_labelled(label, 200);
    write_file("0", RECORD_PLAIN);
    expect_warning("sorted by class");
    request.max_records = 150;
    expect_warning("the first 150 records hold only 1 of the 4 classes");
    request.max_records = 0;
    rig.options.min_after_dequeue = 1000;
    expect_warning(NULL);

    rig.options.min_after_dequeue = 10;
    for (int label = 0; label < 4; label++) {
        add_labelled(label, 200);
        write_file((char[]){(char)('0' + label), '\0'}, RECORD_PLAIN);
    }
    expect_warning(NULL);
    rig.options.shuffle = false;
    expect_warning("set shuffle = yes");
}

Test(surveys, find_labels_that_start_at_1)
{
    write_classes((int[]){0, 50, 50, 50}, 4);
    expect_warning("labels seem to start at 1");
}

Test(surveys, find_an_empty_tiny_or_dominant_class_by_its_name)
{
    names = (struct class_names){(const char *[]){"ant", "bee", "cat", "dog"}, 4};
    write_classes((int[]){50, 50, 0, 50}, 4);
    expect_warning("class cat is empty");
    write_classes((int[]){50, 3, 50, 50}, 4);
    expect_warning("class bee is tiny: it has only 3 of the 153");
    write_classes((int[]){950, 50}, 2);
    expect_warning("class ant is dominant: always answering it scores 95%");
}

Test(surveys, find_height_and_width_swapped_in_raw_records)
{
    for (int label = 0; label < 10; label++)
        add_example(TEXT("x", "123456"), INT64S("label", label), INT64S("image/height", 2),
                    INT64S("image/width", 3));
    write_file("00", RECORD_PLAIN);
    rig.options.input.shape = shape_of_image(2, 3, 1);
    expect_warning(NULL);
    rig.options.input.shape = shape_of_image(3, 2, 1);
    expect_warning("swapped: the job says 3x2x1, but by the records shape = 2x3x1");
}

static bool refuse(void *context, const char *activity, uint64_t done, uint64_t total)
{
    (void)context;
    (void)activity;
    return done < total / 2;
}

Test(surveys, can_be_cancelled)
{
    write_numbered(1, 500, RECORD_PLAIN);
    request.progress = &(struct progress){refuse, NULL};
    cr_assert_eq(survey_run(&request, &survey, &err), TD_CANCELLED);
}
