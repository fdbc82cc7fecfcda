/* Every layer on every set of kernels: outputs against the reference, and gradients against the
 * reference's finite differences. */
#include "base/random.h"
#include "model/layers/layer.h"
#include "tests/model/kernels/sets/sets.h"
#include "tests/model/reference.h"

enum { PROBES_PER_VARIABLE = 6 };

struct seen {
    struct reference *reference;
    float *outputs[RIG_MAX_LAYERS];
};

static void keep(void *context, int layer, bool pre, const float *values, size_t count)
{
    struct seen *seen = context;
    struct rig *rig = seen->reference->rig;
    if (!pre)
        seen->outputs[layer] =
            memcpy(arena_alloc(&rig->arena, count, sizeof *values), values, count * sizeof *values);
    if (pre == (rig->layers[layer].activation != ACTIVATION_NONE))
        for (size_t i = 0; i < count; i++)
            seen->reference->kept[layer][i] = values[i] != 0;
}

static void assert_near(const struct rig *rig, const char *what, size_t index, double ours,
                        double expected, double tolerance)
{
    if (!(fabs(ours - expected) <= tolerance))
        cr_assert_fail("%s, seed %d, batch of %d x %s: %s[%zu] is %.9g, not %.9g",
                       rig->engine->kernels->name, (int)rig->options.seed, rig->batch.size,
                       shape_format(rig->batch.input_shape).text, what, index, ours, expected);
}

static void check_output(const struct reference *reference, int layer, const float *values)
{
    const struct rig *rig = reference->rig;
    size_t count = rig->batch.size * shape_size(model_topology(rig->model)->layers[layer].output);
    for (size_t i = 0; i < count; i++) {
        double expected = reference->outputs[layer][i];
        assert_near(rig, rig->layers[layer].name, i, values[i], expected,
                    5e-5 * (1 + fabs(expected)));
    }
}

/* After one step from rest, momentum's slot is the gradient. */
static void check_gradient(struct reference *reference, int layer, int index)
{
    struct rig *rig = reference->rig;
    const struct topology_layer *owner = &model_topology(rig->model)->layers[layer];
    const struct variable *gradient =
        rig_find(rig, arena_printf(&rig->arena, "%s/%s/Momentum", owner->name,
                                   owner->variables[index].name));
    cr_assert_eq(gradient != NULL, owner->variables[index].trained);
    for (int probe = 0; gradient && probe < PROBES_PER_VARIABLE; probe++) {
        const double step = 1e-7;
        size_t i = probe == 0 ? gradient->count - 1
                              : random_below(rig->options.seed, probe, gradient->count);
        double *value = &reference->variables[layer][index][i], original = *value;
        *value = original + step;
        double above = reference_run(reference);
        *value = original - step;
        double slope = (above - reference_run(reference)) / (2 * step);
        *value = original;
        assert_near(rig, gradient->name, i, gradient->values[i], slope, 1e-5 + 2e-4 * fabs(slope));
    }
}

static void check_with(const struct design *design, const struct kernels *kernels)
{
    struct rig rig;
    struct reference reference;
    rig_open(&rig, design, kernels, 1, NULL);
    reference_create(&reference, &rig, true);
    struct seen seen = {.reference = &reference};
    struct step_result result = rig_step(&rig, &(struct step_observer){keep, &seen});
    double loss = reference_run(&reference);
    const struct topology *topology = model_topology(rig.model);
    for (int i = 0; i < topology->layer_count; i++)
        check_output(&reference, i, seen.outputs[i]);
    check_output(&reference, topology->layer_count - 1, result.outputs);
    assert_near(&rig, "loss", 0, result.data_loss + result.l2_loss, loss, 1e-5 * (1 + loss));
    for (int i = 0; i < topology->layer_count; i++)
        for (int j = 0; j < topology->layers[i].variable_count; j++)
            check_gradient(&reference, i, j);

    rig_switch_to_inference(&rig, design->input, design->batch_size);
    reference_create(&reference, &rig, false);
    reference_run(&reference);
    check_output(&reference, topology->layer_count - 1,
                 network_infer(rig.network, rig.batch.inputs, rig.batch.size));
    rig_close(&rig);
}

static void check(struct design design)
{
    design.options.optimizer = OPTIMIZER_MOMENTUM;
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++)
        check_with(&design, *set);
}

static int draw(int seed, int which, int most)
{
    return 1 + (int)random_below(seed, which, most);
}

static int edge_channels(int seed)
{
    static const int counts[] = {1, 3, 4, 7, 15, 16, 17, 33, 130};
    return counts[seed % COUNT_OF(counts)];
}

static enum activation some_activation(int seed)
{
    return seed % ACTIVATION_COUNT;
}

/* Puts the layer between two that learn, so that its input gradient shows. */
static void check_layer(int seed, struct layer_options layer)
{
    layer.activation = some_activation(seed);
    check((struct design){
        .options = {LAYERS(
                        {CONV(edge_channels(seed), 1, 1), .activation = some_activation(seed / 2)},
                        layer, {DENSE(2)}),
                    .loss = LOSS_MSE, .seed = seed},
        .input = shape_of_image(2 + draw(seed, 0, 4), 2 + draw(seed, 1, 4), 2),
        .target = shape_of_vector(2),
        .batch_size = draw(seed, 2, 3),
    });
}

Test(gradients, smoothed_labels)
{
    float weights[33];
    for (size_t i = 0; i < COUNT_OF(weights); i++)
        weights[i] = 2 * random_uniform(1, i);
    for (int classes = 2; classes <= 33; classes += classes < 17 ? 1 : 16)
        check((struct design){
            .options = {LAYERS({DENSE(classes)}), .label_smoothing = 0.2, .seed = classes,
                        .class_weights = {.count = classes, .values = weights}},
            .input = shape_of_vector(3),
            .target = shape_of_vector(classes),
            .batch_size = 4,
        });
}

Test(gradients, dense_with_every_activation_and_loss)
{
    for (int seed = 0; seed < 15; seed++)
        check((struct design){
            .options = {LAYERS({DENSE(edge_channels(seed)), .activation = some_activation(seed)},
                               {.type = LAYER_DENSE,
                                .units = edge_channels(seed + 3),
                                .activation = some_activation(seed / 3)}),
                        .loss = seed % 3, .l2 = seed % 2 * 0.1, .seed = seed},
            .input = shape_of_image(2, draw(seed, 0, 5), 3),
            .target = shape_of_vector(edge_channels(seed + 3)),
            .batch_size = draw(seed, 1, 14),
        });
}

/* Large enough for sums in parts, and for skipping the zeros of x and of dy. */
Test(gradients, large_dense)
{
    static const int units[] = {120, 570};
    for (size_t i = 0; i < COUNT_OF(units); i++)
        check((struct design){
            .options = {LAYERS({BATCH_NORM}, {DROPOUT(0.3)}, {DENSE(units[i])}, {DROPOUT(0.3)}),
                        .loss = LOSS_MSE},
            .input = shape_of_image(1, 515, 1),
            .target = shape_of_vector(units[i]),
            .batch_size = 19,
        });
}

Test(gradients, class_weights)
{
    check((struct design){
        .options = {LAYERS({DENSE(3)}), .class_weights = {false, 3, (const float[]){0.5f, 0, 4}}},
        .input = shape_of_vector(4),
        .target = shape_of_vector(3),
        .batch_size = 150,
    });
}

static void check_pools(enum layer_type type)
{
    for (int seed = 0; seed < 18; seed++)
        check_layer(seed, (struct layer_options){.type = type,
                                                 .size = {draw(seed, 3, 3), draw(seed, 4, 3)},
                                                 .stride = {draw(seed, 5, 4), draw(seed, 6, 3)},
                                                 .padding = seed % 2});
}

Test(gradients, max_pool)
{
    check_pools(LAYER_MAX_POOL);
}

Test(gradients, avg_pool)
{
    check_pools(LAYER_AVG_POOL);
}

Test(gradients, pools_that_tile_the_image)
{
    for (int i = 0; i < 8; i++) {
        enum layer_type type = i % 2 ? LAYER_AVG_POOL : LAYER_MAX_POOL;
        int size = 2 + i / 2 % 2;
        check((struct design){
            .options = {LAYERS(
                            {CONV(17, 1, 1)},
                            {BATCH_NORM, .activation = i < 4 ? ACTIVATION_RELU : ACTIVATION_TANH},
                            {POOL(type, size, size)}, {POOL(type, size, size), FROM(i % 3 % 2)},
                            {.type = LAYER_ADD, FROM(2, 3)}),
                        .loss = LOSS_MSE, .seed = i},
            .input = shape_of_image(size, 2 * size, 2),
            .target = shape_of_image(1, 2, 17),
            .batch_size = 2,
        });
    }
}

Test(gradients, global_max_pool)
{
    for (int seed = 0; seed < 9; seed++)
        check_layer(seed, (struct layer_options){.type = LAYER_GLOBAL_MAX_POOL});
}

Test(gradients, global_avg_pool)
{
    for (int seed = 0; seed < 9; seed++)
        check_layer(seed, (struct layer_options){.type = LAYER_GLOBAL_AVG_POOL});
}

Test(gradients, dropout)
{
    for (int seed = 0; seed < 9; seed++)
        check_layer(seed, (struct layer_options){DROPOUT(0.6)});
}

Test(gradients, batch_norm)
{
    for (int seed = 0; seed < 20; seed++)
        check_layer(seed, (struct layer_options){BATCH_NORM, .statistics = seed / 10});
}

/* The convolution does most of the norm's work. Tall images outgrow the rows that it stages. */
Test(gradients, batch_norm_before_a_depthwise_convolution)
{
    for (int seed = 0; seed < 22; seed++) {
        bool tall = seed % 11 == 10;
        int channels = tall ? 130 : edge_channels(seed);
        struct layer_options conv = {CONV(channels, draw(seed, 3, 5), draw(seed, 4, 3)),
                                     .groups = channels, .dilation = {1, draw(seed, 5, 2)}};
        if (seed % 3 == 0) {
            conv.padding = PADDING_EXPLICIT;
            conv.pad = (struct extent){5, 4};
        }
        check((struct design){
            .options = {LAYERS({CONV(channels, 1, 1)},
                               {BATCH_NORM, .activation = some_activation(seed),
                                .statistics = seed % 5 == 4},
                               conv, {DENSE(2)}),
                        .loss = LOSS_MSE, .seed = seed},
            .input = tall ? shape_of_image(19, 9, 2)
                          : shape_of_image(2 + draw(seed, 0, 6), 2 + draw(seed, 1, 8), 2),
            .target = shape_of_vector(2),
            .batch_size = tall ? 1 : draw(seed, 2, 3),
            .repeats = seed % 2,
        });
    }
}

Test(gradients, layer_norm_and_scale)
{
    for (int seed = 0; seed < 18; seed++) {
        check_layer(seed, (struct layer_options){LAYER_NORM});
        check_layer(seed, (struct layer_options){.type = LAYER_SCALE});
    }
}

Test(gradients, multiply)
{
    for (int seed = 0; seed < 12; seed++) {
        check_layer(seed, (struct layer_options){.type = LAYER_MULTIPLY, FROM(0, 0)});
        int channels = edge_channels(seed), other = seed % 3 ? 2 : 3;
        check((struct design){
            .options = {LAYERS(
                            {CONV(channels, 1, 1), .activation = some_activation(seed)},
                            {.type = LAYER_GLOBAL_AVG_POOL},
                            {DENSE(channels), .activation = some_activation(seed + 3)},
                            {CONV(channels, 1, 1), FROM(TOPOLOGY_INPUT)},
                            {.type = LAYER_MULTIPLY, FROM(seed % 2 * other, !(seed % 2) * other)}),
                        .loss = LOSS_MSE, .seed = seed},
            .input = shape_of_image(3, 2, 2),
            .target = shape_of_image(3, 2, channels),
            .batch_size = 3,
        });
    }
}

Test(gradients, sums_for_each_channel_over_many_tasks)
{
    check((struct design){
        .options = {LAYERS({.type = LAYER_SCALE}, {LAYER_NORM}, {.type = LAYER_GLOBAL_AVG_POOL},
                           {.type = LAYER_SCALE}, {.type = LAYER_MULTIPLY, FROM(1, 3)}),
                    .loss = LOSS_MSE},
        .input = shape_of_image(19, 23, 41),
        .target = shape_of_image(19, 23, 41),
        .batch_size = 2,
    });
}

Test(gradients, upsample_and_pixel_shuffle)
{
    for (int seed = 0; seed < 12; seed++) {
        check_layer(seed, (struct layer_options){.type = LAYER_UPSAMPLE,
                                                 .factor = {draw(seed, 3, 4), draw(seed, 4, 3)},
                                                 .interpolation = seed % 2});
        int factor = 1 + seed % 3, channels = 1 + seed / 3;
        check((struct design){
            .options = {LAYERS({CONV(channels * factor * factor, 1, 1),
                                .activation = some_activation(seed)},
                               {.type = LAYER_PIXEL_SHUFFLE, .factor = {factor, factor}}),
                        .loss = LOSS_MSE, .seed = seed},
            .input = shape_of_image(2, 3, 2),
            .target = shape_of_image(2 * factor, 3 * factor, channels),
            .batch_size = 2,
        });
    }
}

Test(gradients, groups_dilation_and_explicit_padding)
{
    for (int seed = 0; seed < 18; seed++) {
        int groups = seed % 4 ? edge_channels(seed) : 1, stride = draw(seed, 3, 2);
        struct layer_options conv = {CONV(groups * draw(seed, 4, 2), 3, stride), .groups = groups,
                                     .dilation = {draw(seed, 5, 2), draw(seed, 6, 2)}};
        if (seed % 3) {
            conv.padding = PADDING_EXPLICIT;
            conv.pad = (struct extent){draw(seed, 7, 4), draw(seed, 8, 2)};
        }
        check_layer(seed, conv);
    }
    for (int seed = 0; seed < 8; seed++) {
        int size = 2 + seed / 2 % 2;
        check_layer(seed, (struct layer_options){
                              POOL(seed % 2 ? LAYER_MAX_POOL : LAYER_AVG_POOL, size, 2 + seed / 6),
                              PAD(1)});
        check_layer(seed, (struct layer_options){UPCONV(3, draw(seed, 3, 4), 2), PAD(seed % 3)});
    }
}

/* A convolution may pool before it activates only if the activation keeps the order. */
Test(gradients, every_activation_before_a_max_pool)
{
    for (int f = 0; f < ACTIVATION_COUNT; f++)
        check((struct design){
            .options = {LAYERS({CONV(9, 3, 1), .activation = f}, {POOL(LAYER_MAX_POOL, 2, 2)}),
                        .loss = LOSS_MSE, .seed = f},
            .input = shape_of_image(4, 6, 2),
            .target = shape_of_image(2, 3, 9),
            .batch_size = 2,
        });
}

Test(gradients, one_layer_added_or_joined_to_itself)
{
    for (int seed = 0; seed < 9; seed++) {
        check_layer(seed, (struct layer_options){.type = LAYER_ADD, FROM(0, 0, 0)});
        check_layer(seed, (struct layer_options){.type = LAYER_CONCAT, FROM(0, TOPOLOGY_INPUT, 0)});
    }
}

Test(gradients, whole_graph_with_frozen_layers)
{
    static const unsigned frozen[] = {
        0, 1 << 0, 1 << 2, 1 << 0 | 1 << 2 | 1 << 8, 1 << 4 | 1 << 7 | 1 << 11, ~0u};
    for (size_t i = 0; i < 2 * COUNT_OF(frozen); i++) {
        struct design design = i % 2 ? mobile_blocks : every_layer;
        design.input = shape_of_image(6, 4, 2);
        design.batch_size = 2;
        design.frozen = frozen[i / 2];
        check(design);
    }
}

Test(gradients, batch_norm_over_many_tasks)
{
    check((struct design){
        .options = {LAYERS({BATCH_NORM}, {BATCH_NORM, .activation = ACTIVATION_LEAKY_RELU}),
                    .loss = LOSS_MSE},
        .input = shape_of_image(41, 47, 3),
        .target = shape_of_image(41, 47, 3),
        .batch_size = 3,
    });
}

/* Any layer may read any earlier one, and some are read by none: this is what tests the sharing of
 * buffers and the order in which gradients are added. */
Test(gradients, random_graphs)
{
    enum { COUNT = 9 };
    static const struct layer_options kinds[] = {
        {CONV(3, 3, 1)},       {UPCONV(3, 2, 1)},
        {BATCH_NORM},          {DROPOUT(0.7)},
        {.type = LAYER_ADD},   {POOL(LAYER_MAX_POOL, 2, 1)},
        {.type = LAYER_ADD},   {POOL(LAYER_AVG_POOL, 3, 1)},
        {.type = LAYER_SCALE}, {.type = LAYER_MULTIPLY},
    };
    for (int seed = 0; seed < 30; seed++) {
        struct layer_options layers[COUNT];
        int from[COUNT][2];
        for (int i = 0; i < COUNT; i++) {
            layers[i] = kinds[i == 0 ? 0 : draw(seed, 4 * i, COUNT_OF(kinds)) - 1];
            layers[i].activation = some_activation(draw(seed, 4 * i + 1, ACTIVATION_COUNT));
            from[i][0] = i - draw(seed, 4 * i + 2, i > 0 ? 2 : 1);
            from[i][1] = i - draw(seed, 4 * i + 3, i + 1);
            layers[i].from = from[i];
            layers[i].from_count = layer_types[layers[i].type]->joins_inputs ? 2 : 1;
        }
        check((struct design){
            .options = {.layers = layers, .layer_count = COUNT, .loss = LOSS_MSE, .seed = seed},
            .input = shape_of_image(4, 5, 3),
            .target = shape_of_image(4, 5, 3),
            .batch_size = 2,
            .repeats = seed % 3 > 0,
            .frozen = (unsigned)(random_bits(seed, 100) & random_bits(seed, 101)),
        });
    }
}
