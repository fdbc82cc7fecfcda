#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "tests/model/kernels/conv/cases.h"
#include "tests/model/kernels/sets/sets.h"

TestSuite(convolution, .init = start_pools, .fini = stop_pools);

static void check_shape(const struct trial_shape *shape)
{
    struct trial trial;
    trial_create(&trial, shape);
    struct conv_choice choices[MOST_CHOICES];
    int count = list_choices(&trial, choices);
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++)
        for (int i = 0; i < count; i++)
            trial_check(&trial, *set, choices[i], pools[0]);
    trial_destroy(&trial);
}

static void check_random_shapes(int count, int square_kernel)
{
    for (int i = 0; i < count; i++) {
        struct trial_shape shape = random_shape(square_kernel * 1000 + i, square_kernel);
        check_shape(&shape);
    }
}

Test(convolution, any_kernel_stride_and_padding)
{
    check_random_shapes(144, 0);
}

Test(convolution, kernels_of_3x3)
{
    check_random_shapes(72, 3);
}

Test(convolution, kernels_of_5x5)
{
    check_random_shapes(36, 5);
}

Test(convolution, dilation_and_explicit_padding)
{
    for (int seed = 0; seed < 120; seed++) {
        struct trial_shape shape = random_shape(seed, (const int[]){0, 3, 0, 5, 0}[seed % 5]);
        if (seed % 2 && shape.padding != PADDING_VALID) {
            shape.padding = PADDING_VALID;
            shape.height += shape.kernel.height - 1;
            shape.width += shape.kernel.width - 1;
        }
        spread_out(&shape, &(struct dice){.key = random_bits(seed, 2)});
        check_shape(&shape);
    }
}

Test(convolution, groups_and_depth_multipliers)
{
    static const int sizes[] = {1, 1, 2, 3, 4, 8, 9, 17, 26};
    for (int seed = 0; seed < 60; seed++) {
        struct trial_shape shape = random_shape(seed, seed % 3 ? 0 : 3);
        struct dice dice = {.key = random_bits(seed, 3)};
        shape.groups = roll(&dice, 2, 5);
        shape.channels = shape.groups * sizes[roll(&dice, 0, 6)];
        shape.small_channels = shape.groups * sizes[roll(&dice, 0, COUNT_OF(sizes) - 1)];
        spread_out(&shape, &dice);
        check_shape(&shape);
    }
}

Test(convolution, depthwise)
{
    for (int seed = 0; seed < 152; seed++) {
        struct trial_shape shape = random_shape(seed, (const int[]){0, 3, 0, 5, 0, 7, 0}[seed % 7]);
        struct dice dice = {.key = random_bits(seed, 4)};
        shape.groups = larger(2, larger(shape.channels, shape.small_channels));
        shape.channels = shape.small_channels = shape.groups;
        shape.width += roll(&dice, 0, 14);
        if (seed % 3 == 0)
            spread_out(&shape, &dice);
        struct trial trial;
        trial_create(&trial, &shape);
        for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
            struct conv_request request = trial_request(&trial, *set);
            cr_assert_eq(conv_choose(&request).forward, CONV_DEPTHWISE);
            trial_check(&trial, *set, conv_choose(&request), pools[0]);
        }
        trial_destroy(&trial);
    }
}

Test(convolution, with_a_max_pool)
{
    for (int seed = 0; seed < 114; seed++) {
        struct trial_shape shape = random_pooled_shape(seed);
        check_shape(&shape);
    }
}

Test(convolution, the_first_of_equal_cells_wins_and_a_nan_beats_any_number)
{
    const float cells[][WINDOW_CELLS] = {{1, 1, 1, 1},   {0, 1, 1, 1},   {0, 0, 1, 1},
                                         {0, 0, 0, 1},   {NAN, 1, 2, 3}, {3, NAN, 2, 1},
                                         {1, 3, NAN, 2}, {1, 2, 3, NAN}};
    struct trial trial;
    trial_create(&trial, &(struct trial_shape){COUNT_OF(cells),
                                               0,
                                               2,
                                               2,
                                               1,
                                               1,
                                               {1, 1},
                                               {1, 1},
                                               .pools = true,
                                               .activation = ACTIVATION_RELU});
    memcpy(trial.input.values, cells, sizeof cells);
    trial.weights.values[0] = 1;
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
        trial_run(&trial, *set, (struct conv_choice){CONV_DIRECT, .backward = CONV_WINNERS},
                  pools[0]);
        cr_assert_arr_eq(trial.found_winners.values, ((int32_t[]){0, 1, 2, 3}), sizeof(int32_t[4]));
        for (size_t i = 4; i < COUNT_OF(cells); i++)
            cr_assert(isnan(trial.results[POOLED].values[i]), "%s, window %zu", (*set)->name, i);
    }
    trial_destroy(&trial);
}

Test(convolution, work_that_is_cut_into_pieces)
{
    for (size_t i = 0; i < large_shape_count; i++)
        check_shape(&large_shapes[i]);
}

Test(convolution, images_of_many_bands_on_many_threads)
{
    for (int seed = 0; seed < 60; seed++) {
        struct trial_shape shape = seed % 4 ? random_shape(seed, (const int[]){0, 3, 5}[seed % 3])
                                            : random_pooled_shape(seed);
        struct dice dice = {.key = random_bits(seed, 1)};
        int pairs = 20000 / (shape.channels * shape.small_channels + 20);
        int down = roll(&dice, 1, 30);
        shape.height += 2 * down;
        shape.width += 2 * roll(&dice, 0, smaller(80, pairs / down));
        struct trial trial;
        trial_create(&trial, &shape);
        struct conv_choice choices[MOST_CHOICES];
        for (int i = list_choices(&trial, choices) - 1; i >= 0; i--)
            trial_check(&trial, kernels_best(), choices[i], pools[seed % COUNT_OF(pools)]);
        trial_destroy(&trial);
    }
}

Test(convolution, bits_depend_on_neither_threads_nor_batch)
{
    for (size_t i = 0; i < large_shape_count; i++) {
        struct trial trial;
        trial_create(&trial, &large_shapes[i]);
        struct conv_choice choices[MOST_CHOICES];
        for (int j = list_choices(&trial, choices) - 1; j >= 0; j--) {
            check_threads(&trial, choices[j]);
            if (trial.shape.batch > 1)
                check_last_example(&trial, choices[j]);
        }
        trial_destroy(&trial);
    }
}

/* The choice between them looks at the batch, which an example's bits must not depend on. */
Test(convolution, both_winograd_algorithms_give_the_same_outputs)
{
    struct trial trial;
    trial_create(&trial, &(struct trial_shape){2, 2, 5, 6, 150, 37, {3, 3}, {1, 1}, .bias = true});
    struct tensor output = trial.results[OUTPUT];
    float first[2 * 5 * 6 * 37];
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
        trial_run(&trial, *set, (struct conv_choice){.forward = CONV_WINOGRAD}, pools[0]);
        memcpy(first, output.values, sizeof first);
        trial_run(&trial, *set, (struct conv_choice){.forward = CONV_WINOGRAD_LARGE}, pools[0]);
        cr_assert_arr_eq(first, output.values, sizeof first, "%s", (*set)->name);
    }
    trial_destroy(&trial);
}

/* The loss whose gradient at the output is the trial's. */
static double loss(struct trial *trial, struct conv_choice choice)
{
    trial_run(trial, kernels_best(), choice, pools[0]);
    double sum = 0;
    for (size_t i = 0; i < trial->output_gradient.count; i++)
        sum += (double)trial->results[OUTPUT].values[i] * trial->output_gradient.values[i];
    return sum;
}

static void check_slope(struct trial *trial, struct conv_choice choice, struct tensor variable,
                        enum result gradient)
{
    size_t at = random_below(trial->shape.seed, gradient, variable.count);
    float value = variable.values[at];
    variable.values[at] = value + 1; /* the loss is linear, so a long step is exact */
    double above = loss(trial, choice);
    variable.values[at] = value;
    double slope = above - loss(trial, choice);
    cr_assert_float_eq(trial->results[gradient].values[at], slope, 1e-3, "seed %d, gradient %d",
                       (int)trial->shape.seed, gradient);
}

Test(convolution, gradients_match_finite_differences)
{
    for (int seed = 0; seed < 30; seed++) {
        struct trial_shape shape = random_shape(seed, (const int[]){0, 3, 5}[seed % 3]);
        shape.activation = shape.through = ACTIVATION_NONE;
        shape.accumulate = shape.frozen = shape.first_layer = false;
        shape.bias = true;
        struct trial trial;
        trial_create(&trial, &shape);
        struct conv_choice choices[MOST_CHOICES];
        for (int i = list_choices(&trial, choices) - 1; i >= 0; i--) {
            check_slope(&trial, choices[i], trial.input, INPUT_GRADIENT);
            check_slope(&trial, choices[i], trial.weights, WEIGHT_GRADIENT);
            check_slope(&trial, choices[i], trial.biases, BIAS_GRADIENT);
        }
        trial_destroy(&trial);
    }
}

Test(convolution, the_chosen_algorithms_can_compute_the_layer)
{
    for (int seed = 0; seed < 90; seed++) {
        struct trial_shape shape = seed % 4
                                       ? random_shape(seed + 500, (const int[]){0, 3, 5}[seed % 3])
                                       : random_pooled_shape(seed + 500);
        struct trial trial;
        trial_create(&trial, &shape);
        struct conv_request request = trial_request(&trial, kernels_best());
        trial_check(&trial, kernels_best(), conv_choose(&request), pools[0]);
        trial_destroy(&trial);
    }
}
