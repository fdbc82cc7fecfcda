#include "session/shortfall.h"

#include <string.h>

#include "base/random.h"
#include "tests/support/scratch.h"

static struct td_error words;
static struct job job;

/* Of two classes, each with its examples and how many of them were right. */
static struct evaluation tallied(struct class_tally tallies[2])
{
    double examples = tallies[0].examples + tallies[1].examples;
    struct evaluation out = {
        .examples = (int64_t)examples, .main = METRIC_ACCURACY, .classes = 2, .tallies = tallies};
    out.figures[METRIC_ACCURACY] = (tallies[0].correct + tallies[1].correct) / examples;
    out.figures[METRIC_BALANCED_ACCURACY] =
        (tallies[0].correct / tallies[0].examples + tallies[1].correct / tallies[1].examples) / 2;
    return out;
}

#define RESULT(right0, of0, right1, of1)                                                           \
    ((struct evaluation[]){                                                                        \
        tallied((struct class_tally[]){{of0, .correct = (right0)}, {of1, .correct = (right1)}})})

static bool learned_nothing(const struct evaluation *result)
{
    struct class_names names = {(const char *[]){"bad", "good\n"}, 2};
    return shortfall_of_learning(&job, &names, result, "test", &words);
}

Test(shortfall, a_lead_over_the_commonest_class_must_be_more_than_chance)
{
    cr_assert(learned_nothing(RESULT(0, 30, 70, 70)));
    cr_assert(strstr(words.message, "100 test examples is 0.700, and \"good\\x0a\" alone"));
    cr_assert(learned_nothing(RESULT(255, 500, 255, 500)));
    cr_assert_not(learned_nothing(RESULT(25500, 50000, 25500, 50000)));
    cr_assert_not(learned_nothing(RESULT(2, 2, 38, 38)), "perfect, though chance could do it");
    cr_assert_not(learned_nothing(RESULT(1, 4, 2, 4)), "too few to tell");
    cr_assert_not(learned_nothing(RESULT(0, 0, 50, 50)), "one class");
}

Test(shortfall, accuracy_may_be_given_up_for_rare_classes_that_are_then_found)
{
    cr_assert(learned_nothing(RESULT(9, 10, 170, 190)));
    job.model.class_weights.balanced = true;
    cr_assert_not(learned_nothing(RESULT(9, 10, 170, 190)));
    cr_assert(learned_nothing(RESULT(3, 10, 170, 190)));
}

Test(shortfall, a_gap_must_be_large_and_sure)
{
    cr_assert(
        shortfall_of_generalizing(&job, RESULT(99, 99, 99, 99), RESULT(35, 50, 35, 50), &words));
    cr_assert(strstr(words.message, "accuracy 1.000 against 0.700"));
    cr_assert_not(
        shortfall_of_generalizing(&job, RESULT(99, 99, 99, 99), RESULT(3, 5, 4, 5), &words));
    cr_assert_not(shortfall_of_generalizing(&job, RESULT(500, 500, 500, 500),
                                            RESULT(900, 999, 900, 999), &words));
    /* A sample from sorted data holds mostly the class that is easy everywhere. */
    cr_assert_not(shortfall_of_generalizing(&job, RESULT(990, 990, 2, 10),
                                            RESULT(500, 500, 100, 500), &words));
}

static double successes(uint64_t key, int trials)
{
    int count = 0;
    for (int i = 0; i < trials; i++)
        count += random_below(key, (uint64_t)i, 10) < 6;
    return count;
}

Test(shortfall, samples_of_one_distribution_seldom_differ)
{
    int alarms = 0;
    for (uint64_t i = 0; i < 2000; i++) {
        int size = 3 + (int)(i % 40);
        double right[4];
        for (uint64_t k = 0; k < 4; k++)
            right[k] = successes(random_bits(7, 4 * i + k), k < 2 ? 100 : size);
        alarms += shortfall_of_generalizing(&job, RESULT(right[0], 100, right[1], 100),
                                            RESULT(right[2], size, right[3], size), &words);
    }
    cr_assert_leq(alarms, 10);
}

Test(shortfall, losses_differ_unless_both_are_tiny_or_one_example_makes_the_difference)
{
    struct evaluation training = {.figures = {0.01}, .loss_error = 0.001};
    struct evaluation held_out = {.figures = {0.2}, .loss_error = 0.02, .constant_loss = 1};
    cr_assert(shortfall_of_generalizing(&job, &training, &held_out, &words));
    held_out.constant_loss = 100;
    cr_assert_not(shortfall_of_generalizing(&job, &training, &held_out, &words));
    held_out.constant_loss = 1;
    held_out.loss_error = 0.19;
    cr_assert_not(shortfall_of_generalizing(&job, &training, &held_out, &words));
}

Test(shortfall, a_pretrained_network_is_advised_only_to_a_job_without_one)
{
    struct layer_options layer = {0};
    job.model.layers = &layer;
    job.model.layer_count = 1;
    for (int has_one = 0; has_one < 2; has_one++) {
        layer.type = has_one ? LAYER_PRETRAINED : LAYER_DENSE;
        cr_assert(learned_nothing(RESULT(0, 30, 70, 70)));
        cr_assert_eq(strstr(words.message, "pretrained") == NULL, has_one);
        cr_assert(shortfall_of_generalizing(&job, RESULT(99, 99, 99, 99), RESULT(35, 50, 35, 50),
                                            &words));
        cr_assert_eq(strstr(words.message, "pretrained") == NULL, has_one);
    }
    job.model = (struct model_options){0};
}
