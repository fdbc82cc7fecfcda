#include "tests/model/kernels/conv/cases.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#include "base/random.h"

struct pool *pools[3];

void start_pools(void)
{
    struct td_error err;
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        cr_assert_eq(pool_create((const int[]){1, 2, 9}[i], &pools[i], &err), TD_OK);
}

void stop_pools(void)
{
    for (size_t i = 0; i < COUNT_OF(pools); i++)
        pool_destroy(pools[i]);
}

int list_choices(const struct trial *trial, struct conv_choice *choices)
{
    bool strided = trial->shape.stride.height > 1 || trial->shape.stride.width > 1;
    int count = 0;
    choices[count++] = (struct conv_choice){CONV_DIRECT, CONV_DIRECT,
                                            .gradient_of_adjoint = trial->forward.transposed};
    if (depthwise_applies(&trial->forward))
        choices[count++] = (struct conv_choice){CONV_DEPTHWISE, .backward = CONV_DEPTHWISE};
    if (direct_can_be_thin(&trial->forward))
        choices[count++] = (struct conv_choice){
            CONV_THIN, CONV_THIN, .gradient_of_adjoint = trial->forward.transposed || !strided};
    if (winograd_applies(&trial->forward))
        choices[count++] = (struct conv_choice){CONV_WINOGRAD, .backward = CONV_WINOGRAD};
    struct correlation adjoint = correlation_adjoint(&trial->forward);
    if (winograd_large_applies(&adjoint, !trial->shape.frozen))
        choices[count++] =
            (struct conv_choice){CONV_WINOGRAD_LARGE, .backward = CONV_WINOGRAD_LARGE};
    for (int i = 0; i < count && trial->shape.pools; i++)
        choices[i].backward = CONV_WINNERS;
    return count;
}

int roll(struct dice *dice, int low, int high)
{
    return low + (int)random_below(dice->key, dice->throws++, high - low + 1);
}

struct trial_shape random_shape(uint64_t seed, int square_kernel)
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

void spread_out(struct trial_shape *s, struct dice *dice)
{
    if (roll(dice, 0, 1))
        s->dilation = (struct extent){roll(dice, 1, 3), roll(dice, 1, 4)};
    if (s->padding == PADDING_VALID) {
        s->height += (s->kernel.height - 1) * larger(0, s->dilation.height - 1);
        s->width += (s->kernel.width - 1) * larger(0, s->dilation.width - 1);
        s->margin = (struct extent){roll(dice, 0, 4), roll(dice, 0, 7)};
    }
}

struct trial_shape random_pooled_shape(uint64_t seed)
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

const struct trial_shape large_shapes[] = {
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

const size_t large_shape_count = COUNT_OF(large_shapes);

void check_threads(struct trial *trial, struct conv_choice choice)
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

void check_last_example(struct trial *trial, struct conv_choice choice)
{
    struct trial_shape shape = trial->shape;
    shape.batch = shape.max_batch = 1;
    struct trial single;
    trial_create(&single, &shape);
    single.bfloat16 = trial->bfloat16;
    memcpy(single.input.values, trial->input.values + trial->input.count - single.input.count,
           single.input.count * sizeof(float));
    trial_run(trial, kernels_best(), choice, pools[0]);
    trial_run(&single, kernels_best(), choice, pools[0]);
    struct tensor all = trial->results[OUTPUT], last = single.results[OUTPUT];
    cr_assert_arr_eq(all.values + all.count - last.count, last.values, last.count * sizeof(float));
    trial_destroy(&single);
}
