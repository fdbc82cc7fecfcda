#include <math.h>

#include "tests/model/rig.h"

static const struct design small = {
    .options = {LAYERS({CONV(4, 3, 2)}, {BATCH_NORM}, {UPCONV(2, 3, 2)}, {DENSE(300)}),
                .beta1 = 0.9, .beta2 = 0.999, .epsilon = 1e-8, .moving_average = 0.99,
                .bias_init = 0.25},
    .input = {7, 5, 3, 3},
    .target = {1, 1, 300, 1},
    .batch_size = 2,
    .frozen = 1 << 2,
};

static enum td_status create(struct rig *rig, const struct design *design, bool training,
                             struct td_error *err)
{
    rig_describe(rig, design);
    struct model_request request = {&rig->options, design->input, design->target, training};
    return model_create(&request, &rig->model, err);
}

static void assert_dimensions(const struct rig *rig, const char *name, struct dimensions expected)
{
    const struct variable *variable = rig_find(rig, name);
    cr_assert_not_null(variable, "no %s", name);
    cr_assert_eq(variable->dimensions.rank, expected.rank, "%s", name);
    cr_assert_arr_eq(variable->dimensions.sizes, expected.sizes, sizeof expected.sizes, "%s", name);
}

Test(model, variables_have_tensorflows_names_and_layouts)
{
    struct rig rig;
    struct td_error err;
    assert_ok(create(&rig, &small, true, &err));
    assert_dimensions(&rig, "l0/weights", (struct dimensions){4, {3, 3, 3, 4}});
    assert_dimensions(&rig, "l0/biases/Adam_1", (struct dimensions){1, {4}});
    assert_dimensions(&rig, "l1/gamma/ExponentialMovingAverage", (struct dimensions){1, {4}});
    assert_dimensions(&rig, "l1/moving_variance", (struct dimensions){1, {4}});
    assert_dimensions(&rig, "l2/weights", (struct dimensions){4, {3, 3, 2, 4}});
    assert_dimensions(&rig, "l3/weights/Adam", (struct dimensions){2, {96, 300}});
    assert_dimensions(&rig, "beta2_power", (struct dimensions){0});
    cr_assert_null(rig_find(&rig, "l1/moving_mean/Adam"));
    cr_assert_null(rig_find(&rig, "l2/weights/Adam"), "frozen");
    rig_close(&rig);

    assert_ok(create(&rig, &small, false, &err));
    cr_assert_null(rig_find(&rig, "l0/weights/Adam"));
    cr_assert_null(rig_find(&rig, "beta1_power"));
    cr_assert_str_eq(model_inference_variable(rig.model, 0, "weights")->name,
                     "l0/weights/ExponentialMovingAverage");
    cr_assert_str_eq(model_inference_variable(rig.model, 2, "weights")->name, "l2/weights");
    cr_assert_null(model_inference_variable(rig.model, 1, "weights"));
    rig_close(&rig);
}

static void check_weights(enum weight_init kind, double stddev, double expected)
{
    struct design design = small;
    design.options.weight_init = kind;
    design.options.weight_stddev = stddev;
    struct rig rig;
    struct td_error err;
    assert_ok(create(&rig, &design, true, &err));
    model_initialize(rig.model);
    const struct variable *weights = rig_find(&rig, "l3/weights");
    double squares = 0, largest = 0, below_one = 0;
    for (size_t i = 0; i < weights->count; i++) {
        squares += weights->values[i] * weights->values[i];
        below_one += weights->values[i] < expected;
        largest = fmax(largest, fabsf(weights->values[i]));
    }
    cr_assert_float_eq(sqrt(squares / (double)weights->count) / expected, 0.88, 0.01);
    cr_assert_float_eq(below_one / (double)weights->count, 0.8576, 0.008);
    cr_assert_float_eq(largest / expected, 1.995, 0.0051);
    cr_assert_eq(rig_find(&rig, "l3/biases/ExponentialMovingAverage")->values[299], 0.25f);
    cr_assert_eq(rig_find(&rig, "l1/moving_variance")->values[3], 1);
    cr_assert_eq(rig_find(&rig, "beta1_power")->values[0], 0.9f);
    rig_close(&rig);
}

Test(model, weights_start_as_truncated_normals)
{
    check_weights(WEIGHT_INIT_HE, 0, sqrt(2. / 96));
    check_weights(WEIGHT_INIT_TRUNCATED_NORMAL, 0, sqrt(1. / 96));
    check_weights(WEIGHT_INIT_TRUNCATED_NORMAL, 0.5, 0.5);
}

Test(model, what_does_not_fit_is_named)
{
    const struct {
        struct model_options options;
        const char *words;
    } cases[] = {
        {{LAYERS({DENSE(9)})},
         "job.conf:1: layer l0: the last layer gives 9 values, but there are 10"},
        {{LAYERS({CONV(2, 3, 1)}), .loss = LOSS_MSE}, "gives 6x6x2, but the target's shape is 10"},
        {{LAYERS({POOL(LAYER_MAX_POOL, 7, 1), .padding = PADDING_VALID})}, "7x7 does not fit"},
        {{LAYERS({DENSE(4)}, {POOL(LAYER_AVG_POOL, 2, 2)})}, "layer l1: pooling needs an image"},
        {{LAYERS({CONV(2, 3, 1)}, {.type = LAYER_ADD, FROM(0, -1)})}, "6x6x2 and 6x6x1"},
        {{LAYERS({CONV(2, 3, 2)}, {.type = LAYER_CONCAT, FROM(0, -1)})}, "3x3x2 and 6x6x1"},
        {{LAYERS({CONV(4, 3, 1)}, {CONV(6, 3, 1), .groups = 3})}, "groups = 3 must divide"},
        {{LAYERS({CONV(2, 3, 1), .dilation = {4, 1}, PAD(1)})}, "9x3 does not fit"},
        {{LAYERS({UPCONV(2, 2, 1), PAD(4)})}, "its padding leaves nothing"},
        {{LAYERS({POOL(LAYER_AVG_POOL, 2, 2), PAD(2)})}, "padding must be less than its size"},
        {{LAYERS({DENSE(2)}, {.type = LAYER_MULTIPLY, FROM(0, -1)})}, "multiply 2 by 6x6x1"},
        {{LAYERS({.type = LAYER_MULTIPLY, FROM(-1, -1, -1)})}, "two inputs, not 3"},
        {{LAYERS({.type = LAYER_PIXEL_SHUFFLE, .factor = {2, 2}})}, "a multiple of 4 channels"},
        {{LAYERS({.type = LAYER_PIXEL_SHUFFLE, .factor = {1, 2}})}, "one number, not 1x2"},
        {{LAYERS({DENSE(10)}), .class_weights = {.count = 3}}, "3 values, but there are 10"},
        {{LAYERS({DENSE(2000000000)})}, "the limit"},
        {{LAYERS({DENSE(1000000000)}, {DENSE(1000000000)}, {DENSE(10)})}, "the model"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct design design = {cases[i].options, shape_of_image(6, 6, 1), shape_of_vector(10), 1,
                                .frozen = 0};
        struct rig rig;
        struct td_error err;
        assert_fails(create(&rig, &design, true, &err), TD_BAD_JOB, cases[i].words);
    }
}

Test(model, only_a_convolutional_model_takes_other_sizes)
{
    struct rig rig;
    struct td_error err;
    struct shape shapes[4];
    assert_ok(create(&rig, &small, false, &err));
    cr_assert_not(model_is_fully_convolutional(rig.model));
    assert_fails(model_shapes_for(rig.model, shape_of_image(20, 9, 3), shapes, &err), TD_BAD_JOB,
                 "layer l3: its variables were made for an input of 7x5x3, not 20x9x3");
    rig_close(&rig);

    struct design design = small;
    design.options.layer_count = 3;
    design.options.loss = LOSS_MSE;
    design.target = shape_of_image(8, 6, 2);
    assert_ok(create(&rig, &design, false, &err));
    cr_assert(model_is_fully_convolutional(rig.model));
    assert_ok(model_shapes_for(rig.model, shape_of_image(20, 9, 3), shapes, &err));
    cr_assert(shape_equal(shapes[2], shape_of_image(20, 10, 2)));
    rig_close(&rig);
}

Test(model, schedules)
{
    struct schedule_options s = {SCHEDULE_CONSTANT, 2, 100, 0.25, 0};
    cr_assert_eq(schedule_rate(&s, 50), 2);
    s.kind = SCHEDULE_EXPONENTIAL;
    cr_assert_float_eq(schedule_rate(&s, 50), 1, 1e-12);
    s.kind = SCHEDULE_COSINE;
    cr_assert_float_eq(schedule_rate(&s, 0), 2, 1e-12);
    cr_assert_float_eq(schedule_rate(&s, 50), 1, 1e-12);
    cr_assert_float_eq(schedule_rate(&s, 150), 0, 1e-12);
    s = (struct schedule_options){SCHEDULE_CONSTANT, 2, .warmup_steps = 4};
    cr_assert_eq(schedule_rate(&s, 0), 0.5);
    cr_assert_eq(schedule_rate(&s, 3), 2);
    cr_assert_eq(schedule_rate(&s, 4), 2);
}
