#include <criterion/criterion.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"
#include "tests/model/kernels/conv/trial.h"
#include "tests/model/kernels/sets/sets.h"

static struct pool *pools[3]; /* of 1, 2 and 9 threads: more threads cut the work more finely */

static void start_pools(void)
{
    struct td_error err;
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        cr_assert_eq(pool_create((const int[]){1, 2, 9}[i], &pools[i], &err), TD_OK);
}

static void stop_pools(void)
{
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        pool_destroy(pools[i]);
}

TestSuite(convolution, .init = start_pools, .fini = stop_pools);

/* Between them, every algorithm that can compute the layer. Returns how many. */
static int list_choices(const struct trial *trial, struct conv_choice *choices)
{
    bool strided = trial->shape.stride.height > 1 || trial->shape.stride.width > 1;
    int count = 0;
    choices[count++] = (struct conv_choice){CONV_DIRECT, CONV_DIRECT, trial->forward.transposed};
    if (depthwise_applies(&trial->forward))
        choices[count++] = (struct conv_choice){CONV_DEPTHWISE, CONV_DEPTHWISE, false};
    if (direct_can_be_thin(&trial->forward))
        choices[count++] =
            (struct conv_choice){CONV_THIN, CONV_THIN, trial->forward.transposed || !strided};
    if (winograd_applies(&trial->forward))
        choices[count++] = (struct conv_choice){CONV_WINOGRAD, CONV_WINOGRAD, false};
    struct correlation adjoint = correlation_adjoint(&trial->forward);
    if (winograd_large_applies(&adjoint, !trial->shape.frozen))
        choices[count++] = (struct conv_choice){CONV_WINOGRAD_LARGE, CONV_WINOGRAD_LARGE, false};
    for (int i = 0; i < count && trial->shape.pools; i++)
        choices[i].backward = CONV_WINNERS;
    return count;
}

enum { MOST_CHOICES = 4 };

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

struct dice {
    uint64_t key, throws;
};

static int roll(struct dice *dice, int low, int high)
{
    return low + (int)random_below(dice->key, dice->throws++, high - low + 1);
}

static struct trial_shape random_shape(uint64_t seed, int square_kernel)
{
    static const int edges[] = {1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 32, 33, 48, 63, 64, 65, 72};
    struct dice dice = {.key = random_bits(seed, 0)};
    struct trial_shape s = {
        .seed = seed, .kernel = {square_kernel, square_kernel}, .stride = {1, 1}};
    if (!square_kernel) {
        s.kernel.height = roll(&dice, 1, 5);
        s.kernel.width = roll(&dice, 1, 9);
        s.stride.height = roll(&dice, 1, 3);
        s.stride.width = roll(&dice, 0, 1) ? s.stride.height : roll(&dice, 1, 4);
    }
    s.padding = roll(&dice, 0, 2) ? PADDING_SAME : PADDING_VALID;
    s.height = roll(&dice, 1, 7) + (s.padding == PADDING_VALID ? s.kernel.height - 1 : 0);
    s.width = roll(&dice, 1, 9) + (s.padding == PADDING_VALID ? s.kernel.width - 1 : 0);
    s.batch = roll(&dice, 1, 3);
    s.max_batch = roll(&dice, 1, 6);
    int many = edges[seed % COUNT_OF(edges)], few = edges[roll(&dice, 0, many > 17 ? 5 : 10)];
    s.channels = seed / COUNT_OF(edges) % 2 ? many : few;
    s.small_channels = many + few - s.channels;
    s.transposed = roll(&dice, 0, 1);
    s.bias = roll(&dice, 0, 3);
    s.accumulate = !roll(&dice, 0, 3);
    s.frozen = !roll(&dice, 0, 7);
    s.first_layer = !s.frozen && !roll(&dice, 0, 7);
    s.activation =
        roll(&dice, ACTIVATION_NONE, roll(&dice, 0, 1) ? ACTIVATION_RELU : ACTIVATION_COUNT - 1);
    s.through =
        roll(&dice, ACTIVATION_NONE, roll(&dice, 0, 1) ? ACTIVATION_RELU : ACTIVATION_COUNT - 1);
    return s;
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

/* Any dilation, and any padding: also so much that some outputs meet no input. */
static void spread_out(struct trial_shape *s, struct dice *dice)
{
    if (roll(dice, 0, 1))
        s->dilation = (struct extent){roll(dice, 1, 3), roll(dice, 1, 4)};
    if (s->padding == PADDING_VALID) {
        s->height += (s->kernel.height - 1) * larger(0, s->dilation.height - 1);
        s->width += (s->kernel.width - 1) * larger(0, s->dilation.width - 1);
        s->margin = (struct extent){roll(dice, 0, 4), roll(dice, 0, 7)};
    }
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

static struct trial_shape random_pooled_shape(uint64_t seed)
{
    struct trial_shape s = random_shape(seed, (const int[]){0, 3, 5}[seed % 3]);
    s.pools = true;
    if (activation_keeps_slopes(s.activation))
        s.activation = ACTIVATION_NONE;
    s.transposed = false;
    s.stride = (struct extent){1, 1};
    s.height += (s.height - (s.padding == PADDING_VALID ? s.kernel.height - 1 : 0)) % 2;
    s.width += (s.width - (s.padding == PADDING_VALID ? s.kernel.width - 1 : 0)) % 2;
    return s;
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
        trial_run(&trial, *set, (struct conv_choice){CONV_DIRECT, CONV_WINNERS, false}, pools[0]);
        cr_assert_arr_eq(trial.found_winners.values, ((int32_t[]){0, 1, 2, 3}), sizeof(int32_t[4]));
        for (size_t i = 4; i < COUNT_OF(cells); i++)
            cr_assert(isnan(trial.results[POOLED].values[i]), "%s, window %zu", (*set)->name, i);
    }
    trial_destroy(&trial);
}

/* Each has several of something that small shapes have one of. */
static const struct trial_shape large_shapes[] = {
    /* parts and blocks */
    {5, 8, 21, 26, 16, 17, {3, 3}, {1, 1}, .bias = true, .activation = ACTIVATION_RELU},
    {3, 3, 14, 15, 9, 16, {5, 5}, {1, 1}, .bias = true, .through = ACTIVATION_RELU},
    /* slices of the channels */
    {1, 1, 5, 6, 70, 133, {3, 3}, {1, 1}, .bias = true},
    {1, 1, 3, 2, 401, 67, {1, 1}, {1, 1}, .transposed = true},
    /* strips and bands */
    {2, 2, 1, 1001, 2, 9, {1, 9}, {1, 2}, .bias = true},
    {1, 1, 37, 141, 3, 8, {5, 5}, {2, 2}, .transposed = true, .bias = true},
    {2, 2, 30, 67, 5, 1, {3, 3}, {1, 1}, PADDING_VALID, .accumulate = true},
    {2, 2, 9, 70, 64, 40, {1, 1}, {1, 1}, .bias = true},
    /* regions, groups and parts of a pool's gradient */
    {2, 2, 50, 132, 3, 5, {3, 3}, {1, 1}, .pools = true, .bias = true},
    {1, 1, 53, 51, 9, 3, {4, 2}, {1, 1}, PADDING_VALID, .pools = true, .accumulate = true},
    {2, 2, 4, 6, 17, 131, {3, 3}, {1, 1}, .pools = true, .through = ACTIVATION_RELU},
    {1, 1, 2, 4, 210, 9, {1, 1}, {1, 1}, .pools = true},
    /* parts and slices, with groups */
    {3, 3, 13, 16, 261, 261, {3, 5}, {1, 2}, .bias = true, .groups = 261},
    {4, 5, 20, 23, 20, 20, {7, 7}, {1, 1}, .bias = true, .accumulate = true, .groups = 20},
    {2, 2, 19, 24, 96, 50, {3, 3}, {2, 1}, .bias = true, .groups = 2, .dilation = {2, 2}},
    /* images in a band */
    {300, 300, 1, 2, 7, 20, {3, 3}, {1, 1}, .bias = true},
};

Test(convolution, work_that_is_cut_into_pieces)
{
    for (size_t i = 0; i < COUNT_OF(large_shapes); i++)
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

static void check_threads(struct trial *trial, struct conv_choice choice)
{
    float *alone[RESULT_COUNT];
    trial_run(trial, kernels_best(), choice, pools[0]);
    for (int r = 0; r < RESULT_COUNT; r++) {
        size_t bytes = trial->results[r].count * sizeof(float);
        alone[r] = malloc(bytes);
        if (!alone[r])
            abort();
        memcpy(alone[r], trial->results[r].values, bytes);
    }
    for (size_t i = 1; i < COUNT_OF(pools); i++) {
        trial_run(trial, kernels_best(), choice, pools[i]);
        for (int r = 0; r < RESULT_COUNT; r++)
            cr_assert_arr_eq(alone[r], trial->results[r].values,
                             trial->results[r].count * sizeof(float));
    }
    for (int r = 0; r < RESULT_COUNT; r++)
        free(alone[r]);
}

/* Runs the last example by itself. */
static void check_last_example(struct trial *trial, struct conv_choice choice)
{
    struct trial_shape shape = trial->shape;
    shape.batch = shape.max_batch = 1;
    struct trial single;
    trial_create(&single, &shape);
    memcpy(single.input.values, trial->input.values + trial->input.count - single.input.count,
           single.input.count * sizeof(float));
    trial_run(trial, kernels_best(), choice, pools[0]);
    trial_run(&single, kernels_best(), choice, pools[0]);
    struct tensor all = trial->results[OUTPUT], last = single.results[OUTPUT];
    cr_assert_arr_eq(all.values + all.count - last.count, last.values, last.count * sizeof(float));
    trial_destroy(&single);
}

Test(convolution, bits_depend_on_neither_threads_nor_batch)
{
    for (size_t i = 0; i < COUNT_OF(large_shapes); i++) {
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
