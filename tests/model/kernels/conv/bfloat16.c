#include <criterion/criterion.h>
#include <math.h>
#include <string.h>
#ifdef __x86_64__
#include <sys/syscall.h>
#include <unistd.h>
#endif

#include "base/log.h"
#include "base/random.h"
#include "model/kernels/conv/self_check.h"
#include "tests/model/kernels/conv/cases.h"
#include "tests/model/kernels/sets/sets.h"

static const struct bfloat16_set *sets;

static void start(void)
{
    start_pools();
    sets = test_bfloat16_sets();
}

TestSuite(bfloat16, .init = start, .fini = stop_pools);

static bool is_winograd(enum conv_algorithm algorithm)
{
    return algorithm == CONV_WINOGRAD || algorithm == CONV_WINOGRAD_LARGE;
}

/* Those of list_choices that the trial's kernels can run in bfloat16. */
static int list_rounding_choices(const struct trial *trial, struct conv_choice *choices)
{
    int count = 0;
    for (int i = 0, all = list_choices(trial, choices); i < all; i++) {
        struct conv_choice c = choices[i];
        if (trial->shape.pools && trial->shape.seed % 3 != 1)
            c.backward = c.forward;
        if (c.forward == CONV_DIRECT ||
            (is_winograd(c.forward) && trial->bfloat16->conv.winograd_multiply))
            choices[count++] = (struct conv_choice){c.forward,
                                                    c.backward,
                                                    c.gradient_of_adjoint,
                                                    {true, c.backward != CONV_WINNERS, true}};
    }
    const struct trial_shape *s = &trial->shape;
    if (s->stride.height == 1 && s->stride.width == 1 && s->seed % 2)
        choices[0].gradient_of_adjoint = true;
    return count;
}

/* Direct sums of these factors are as exact as in float32. A hard swish's slope jumps, so that it
 * can be far off where Winograd's sum is a little off. */
static void create_rounded(struct trial *trial, struct trial_shape shape)
{
    shape.rounded = true;
    if (shape.activation == ACTIVATION_HARD_SWISH && shape.kernel.height == shape.kernel.width)
        shape.activation = ACTIVATION_SILU;
    trial_create(trial, &shape);
}

static void check_shape(struct trial_shape shape, int first_set)
{
    struct trial trial;
    create_rounded(&trial, shape);
    for (const struct bfloat16_set *set = sets + first_set; set->bfloat16; set++) {
        trial.bfloat16 = set->bfloat16;
        struct conv_choice choices[MOST_CHOICES];
        for (int i = list_rounding_choices(&trial, choices) - 1; i >= 0; i--)
            trial_check(&trial, set->kernels, choices[i], pools[shape.seed % COUNT_OF(pools)]);
    }
    trial_destroy(&trial);
}

Test(bfloat16, any_shape)
{
    for (int seed = 0; seed < 114; seed++) {
        struct trial_shape shape = seed % 7
                                       ? random_shape(seed, (const int[]){0, 3, 0, 5, 0}[seed % 5])
                                       : random_pooled_shape(seed);
        struct dice dice = {.key = random_bits(seed, 2)};
        if (!shape.pools && seed % 3 == 0)
            spread_out(&shape, &dice);
        if (!shape.pools && seed % 8 == 0) {
            shape.groups = roll(&dice, 2, 3);
            shape.channels *= shape.groups;
            shape.small_channels *= shape.groups;
        }
        check_shape(shape, 0);
    }
}

/* AMX reads these in place, wholly or in part. */
Test(bfloat16, long_rows_of_many_channels)
{
    check_shape((struct trial_shape){2, 2, 2, 37, 64, 80, {1, 1}, {1, 1}, .bias = true}, 0);
    check_shape((struct trial_shape){3, 3, 3, 35, 40, 17, {3, 3}, {2, 2}, .bias = true}, 0);
}

/* The models are slow, so they get only the shapes with few products. */
Test(bfloat16, work_that_is_cut_into_pieces)
{
    for (size_t i = 0; i < large_shape_count; i++) {
        const struct trial_shape *s = &large_shapes[i];
        double taps = (double)s->batch * s->height * s->width * s->kernel.height * s->kernel.width;
        if (s->groups < s->channels)
            check_shape(*s, taps * s->channels < 4e5 ? 0 : BFLOAT16_MODELS);
    }
}

Test(bfloat16, bits_depend_on_neither_threads_nor_batch)
{
    if (!sets[BFLOAT16_MODELS].bfloat16)
        cr_skip_test("this CPU has no instructions for bfloat16");
    for (size_t i = 0; i < large_shape_count; i++) {
        struct trial trial;
        trial_create(&trial, &large_shapes[i]);
        for (int set = BFLOAT16_MODELS; sets[set].bfloat16; set++) {
            trial.bfloat16 = sets[set].bfloat16;
            struct conv_choice choices[MOST_CHOICES];
            for (int j = list_rounding_choices(&trial, choices) - 1; j >= 0; j--) {
                check_threads(&trial, choices[j]);
                check_last_example(&trial, choices[j]);
            }
        }
        trial_destroy(&trial);
    }
}

static const struct conv_choice direct = {CONV_DIRECT, CONV_DIRECT, .bfloat16 = {true, true, true}};

static void assert_same(const struct trial *a, const struct trial *b, enum result result)
{
    cr_assert_arr_eq(a->results[result].values, b->results[result].values,
                     a->results[result].count * sizeof(float), "%s, result %d", a->bfloat16->name,
                     result);
}

static void assert_same_products(const struct trial *a, const struct trial *b)
{
    assert_same(a, b, OUTPUT);
    assert_same(a, b, INPUT_GRADIENT);
    assert_same(a, b, WEIGHT_GRADIENT);
}

Test(bfloat16, factors_are_rounded_to_the_nearest)
{
    struct trial_shape shape = {3, 3, 4, 5, 37, 21, {3, 2}, {1, 1}, .bias = true};
    struct trial exact, rounded;
    trial_create(&exact, &shape);
    shape.rounded = true;
    trial_create(&rounded, &shape);
    const float ties[][2] = {{1 + 0x1p-8f, 1}, {1 + 0x3p-8f, 1 + 0x1p-6f}};
    for (int i = 0; i < 2; i++) {
        exact.input.values[i] = ties[i][0];
        rounded.input.values[i] = ties[i][1];
    }
    for (const struct bfloat16_set *set = sets; set->bfloat16; set++) {
        exact.bfloat16 = rounded.bfloat16 = set->bfloat16;
        trial_run(&exact, set->kernels, direct, pools[0]);
        trial_run(&rounded, set->kernels, direct, pools[0]);
        assert_same_products(&exact, &rounded);
    }
    trial_destroy(&exact);
    trial_destroy(&rounded);
}

/* The root of the mean squared error, over that of the exact values. */
static double typical_error(const struct trial *trial, enum result result)
{
    double errors = 0, values = 0;
    for (size_t i = 0; i < trial->results[result].count; i++) {
        errors += pow(trial->results[result].values[i] - trial->expected[result][i], 2);
        values += pow(trial->expected[result][i], 2);
    }
    return sqrt(errors / values);
}

Test(bfloat16, typical_errors_are_those_of_the_manual)
{
    const struct conv_choice winograd = {CONV_WINOGRAD, CONV_WINOGRAD, .bfloat16 = {true, true}};
    static const enum result results[] = {OUTPUT, INPUT_GRADIENT, WEIGHT_GRADIENT};
    for (int run = 0; run < 4; run++) {
        struct trial trial;
        int taps = run < 2 ? 3 : 5;
        trial_create(&trial,
                     &(struct trial_shape){2, 2, 12, 12, 16, 16, {taps, taps}, {1, 1}, .seed = 1});
        trial.bfloat16 = sets[0].bfloat16;
        trial_run(&trial, sets[0].kernels, run % 2 ? winograd : direct, pools[0]);
        for (size_t i = 0; i < COUNT_OF(results); i++) {
            cr_assert_lt(typical_error(&trial, results[i]), run % 2 ? 0.015 : 0.003,
                         "run %d, result %d", run, results[i]);
        }
        trial_destroy(&trial);
    }
}

Test(bfloat16, a_nan_reaches_its_own_outputs_and_no_others)
{
    struct trial trial;
    trial_create(&trial, &(struct trial_shape){2, 2, 3, 7, 5, 18, {1, 1}, {1, 1}, .bias = true});
    const uint32_t all_ones = UINT32_MAX; /* rounding it as a number would give zero */
    memcpy(&trial.input.values[5 * 20], &all_ones, sizeof all_ones);
    for (const struct bfloat16_set *set = sets; set->bfloat16; set++) {
        trial.bfloat16 = set->bfloat16;
        trial_run(&trial, set->kernels, direct, pools[0]);
        for (size_t i = 0; i < trial.results[OUTPUT].count; i++)
            cr_assert_eq(!isnan(trial.results[OUTPUT].values[i]), i / 18 != 20);
    }
    trial_destroy(&trial);
}

Test(bfloat16, both_winograd_algorithms_give_the_same_outputs)
{
    struct trial_shape shape = {2, 2, 5, 6, 151, 37, {3, 3}, {1, 1}, .bias = true};
    struct trial small, large;
    trial_create(&small, &shape);
    trial_create(&large, &shape);
    for (const struct bfloat16_set *set = sets; set->bfloat16; set++) {
        if (!set->bfloat16->conv.winograd_multiply)
            continue;
        small.bfloat16 = large.bfloat16 = set->bfloat16;
        trial_run(&small, set->kernels,
                  (struct conv_choice){CONV_WINOGRAD, .bfloat16.forward = true}, pools[0]);
        trial_run(&large, set->kernels,
                  (struct conv_choice){CONV_WINOGRAD_LARGE, .bfloat16.forward = true}, pools[0]);
        assert_same(&small, &large, OUTPUT);
    }
    trial_destroy(&small);
    trial_destroy(&large);
}

Test(bfloat16, the_chosen_algorithms_can_compute_the_layer)
{
    int rounding = 0;
    for (int seed = 0; seed < 40; seed++) {
        struct trial_shape shape = seed % 4
                                       ? random_shape(seed + 500, (const int[]){0, 3, 5}[seed % 3])
                                       : random_pooled_shape(seed + 500);
        struct trial trial;
        create_rounded(&trial, shape);
        for (const struct bfloat16_set *set = sets; set->bfloat16; set++) {
            trial.bfloat16 = set->bfloat16;
            struct conv_request request = trial_request(&trial, set->kernels);
            rounding += conv_choose(&request).bfloat16.forward;
            trial_check(&trial, set->kernels, conv_choose(&request), pools[0]);
        }
        trial_destroy(&trial);
    }
    cr_assert_gt(rounding, 0);
}

static void multiply_without_last_word(const struct conv_product *product)
{
    struct conv_product shorter = *product;
    shorter.depth--;
    sets[0].bfloat16->conv.multiply(&shorter);
}

Test(bfloat16, the_check_at_the_start_passes_right_kernels_and_fails_wrong_ones)
{
    struct bfloat16_kernels wrong = *sets[0].bfloat16;
    wrong.conv.multiply = multiply_without_last_word;
    for (const struct bfloat16_set *set = sets; set->bfloat16; set++)
        cr_assert(conv_self_check(set->kernels, set->bfloat16), "%s", set->bfloat16->name);
    log_set_level(LOG_LEVEL_SILENT);
    cr_assert_not(conv_self_check(sets[0].kernels, &wrong));
}

Test(bfloat16, a_cpu_gets_the_kernels_that_it_has)
{
    cr_assert_null(bfloat16_kernels_best(kernels_find("portable"), true));
#ifdef __x86_64__
    if (kernels_find("avx512") && __builtin_cpu_supports("avx512bf16"))
        cr_assert_str_eq(bfloat16_kernels_best(kernels_find("avx512"), false)->name,
                         "AVX-512 BF16");
#endif
}

/* The other tests take only the kernels that pass the check at the start, so without this one,
 * wrong kernels for AMX would fail none. */
Test(bfloat16, amx_is_used_where_linux_allows_it)
{
    bool allowed = false;
#ifdef __x86_64__
    enum { GET_PERMISSIONS = 0x1022, REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    uint64_t permissions = 0;
    allowed = __builtin_cpu_supports("avx512bf16") &&
              syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0 &&
              syscall(SYS_arch_prctl, GET_PERMISSIONS, &permissions) == 0 &&
              permissions >> TILE_DATA & 1;
#endif
    if (!allowed)
        cr_skip_test("this CPU has no AMX, or Linux does not allow it");
    const struct bfloat16_kernels *best = bfloat16_kernels_best(kernels_best(), true);
    cr_assert_not_null(best);
    cr_assert_str_eq(best->name, "AMX");
}
