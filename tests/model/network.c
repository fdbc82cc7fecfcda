#include <math.h>

#include "tests/model/kernels/sets/sets.h"
#include "tests/model/rig.h"
#include "tests/support/fault.h"

static void train(struct rig *rig, const struct design *design, int threads,
                  const struct step_observer *observer)
{
    rig_open(rig, design, NULL, threads, NULL);
    for (int step = 0; step < 3; step++)
        rig_step(rig, observer);
}

static void check_threads(const struct design *design)
{
    struct rig one, several;
    train(&one, design, 1, NULL);
    for (int threads = 2; threads <= 12; threads += threads < 5 ? 1 : 7) {
        train(&several, design, threads, NULL);
        assert_same_variables(&one, &several, 0);
        rig_close(&several);
    }
    rig_close(&one);
}

Test(network, bits_do_not_depend_on_threads)
{
    check_threads(&every_layer);
    check_threads(&mobile_blocks);
}

Test(network, bits_of_large_dense_layers_do_not_depend_on_threads)
{
    check_threads(&(struct design){
        .options = {LAYERS({DENSE(190)}, {DROPOUT(0.3)},
                           {DENSE(600), .activation = ACTIVATION_RELU},
                           {DENSE(61), .activation = ACTIVATION_TANH}, {DENSE(10)}),
                    .optimizer = OPTIMIZER_SGD},
        .input = shape_of_vector(1601),
        .target = shape_of_vector(10),
        .batch_size = 67,
    });
}

static void count_calls(void *context, int layer, bool pre, const float *values, size_t count)
{
    (void)values, (void)count;
    int(*calls)[2] = context;
    calls[layer][pre]++;
}

static void check_observers(const struct design *design)
{
    int calls[RIG_MAX_LAYERS][2] = {0};
    struct rig plain, watched;
    train(&plain, design, 2, NULL);
    train(&watched, design, 2, &(struct step_observer){count_calls, calls});
    assert_same_variables(&plain, &watched, 0);
    const struct topology *topology = model_topology(plain.model);
    for (int i = 0; i < topology->layer_count; i++) {
        bool pre = topology->layers[i].activation_op || topology->layers[i].variable_count > 0;
        cr_assert_eq(calls[i][false], 3, "layer %d", i);
        cr_assert_eq(calls[i][true], pre ? 3 : 0, "layer %d", i);
    }
    rig_close(&plain);
    rig_close(&watched);
}

Test(network, observers_see_every_layer_and_change_no_bits)
{
    check_observers(&every_layer);
    check_observers(&mobile_blocks);
}

static double training_bytes(const struct rig *rig)
{
    struct td_error err;
    struct network_request request = {rig->model, rig->engine, rig->batch.input_shape,
                                      rig->batch.size, .training = true};
    double bytes;
    assert_ok(network_memory_bytes(&request, &bytes, &err));
    return bytes;
}

Test(network, repeating_outputs_saves_memory_and_changes_no_bits)
{
    const struct design chain = {
        .options = {LAYERS({CONV(8, 3, 1)}, {BATCH_NORM, .activation = ACTIVATION_RELU},
                           {CONV(8, 1, 1)}, {BATCH_NORM, .activation = ACTIVATION_TANH},
                           {CONV(8, 1, 1)}, {BATCH_NORM, .activation = ACTIVATION_RELU},
                           {CONV(8, 1, 1)}, {BATCH_NORM}, {CONV(8, 1, 1)}, {BATCH_NORM},
                           {CONV(1, 1, 1)}),
                    .loss = LOSS_MSE, .optimizer = OPTIMIZER_SGD},
        .input = shape_of_image(64, 64, 1),
        .target = shape_of_image(64, 64, 1),
        .batch_size = 8,
    };
    const struct design stem = {
        .options = {LAYERS({CONV(8, 3, 1)}, {BATCH_NORM, .activation = ACTIVATION_RELU},
                           {POOL(LAYER_MAX_POOL, 3, 2)}, {CONV(32, 1, 1)}, {CONV(32, 1, 1)},
                           {CONV(8, 1, 1)}, {.type = LAYER_ADD, FROM(2, 5)}, {CONV(1, 1, 1)}),
                    .loss = LOSS_MSE, .optimizer = OPTIMIZER_SGD},
        .input = shape_of_image(16, 16, 1),
        .target = shape_of_image(8, 8, 1),
        .batch_size = 4,
    };
    const struct design *designs[] = {&chain, &stem, &every_layer, &mobile_blocks};
    for (size_t i = 0; i < COUNT_OF(designs); i++) {
        struct design repeating = *designs[i];
        repeating.repeats = true;
        struct rig kept, repeated;
        train(&kept, designs[i], 1, NULL);
        train(&repeated, &repeating, 2, NULL);
        assert_same_variables(&kept, &repeated, 0);
        cr_assert(i > 0 || training_bytes(&repeated) < 0.75 * training_bytes(&kept));
        rig_close(&kept);
        rig_close(&repeated);
    }
}

/* The larger batch does not fit in the lender's buffers. */
Test(network, borrowing_buffers_changes_neither_networks_bits)
{
    for (int max_batch = 2; max_batch <= 200; max_batch *= 100) {
        struct td_error err;
        struct rig plain, lending;
        train(&plain, &every_layer, 1, NULL);
        rig_open(&lending, &every_layer, NULL, 1, NULL);
        struct network *borrower;
        struct network_request request = {lending.model, lending.engine, every_layer.input,
                                          max_batch, .lender = lending.network};
        assert_ok(network_create(&request, &borrower, &err));
        const float *outputs = NULL;
        for (int step = 0; step < 3; step++) {
            rig_step(&lending, NULL);
            network_load_variables(borrower);
            outputs = network_infer(borrower, lending.batch.inputs, 2);
        }
        assert_same_variables(&plain, &lending, 0);
        rig_switch_to_inference(&plain, every_layer.input, max_batch);
        cr_assert_arr_eq(outputs, network_infer(plain.network, plain.batch.inputs, 2),
                         2 * shape_size(every_layer.target) * sizeof(float));
        network_destroy(borrower);
        rig_close(&plain);
        rig_close(&lending);
    }
}

Test(network, a_short_batch_trains_as_in_a_network_made_for_it)
{
    struct design small = every_layer;
    small.batch_size = 3;
    struct rig exact, roomy;
    rig_open(&exact, &small, NULL, 1, NULL);
    rig_open(&roomy, &every_layer, NULL, 1, NULL);
    roomy.batch = exact.batch;
    cr_assert_float_eq(rig_step(&exact, NULL).data_loss, rig_step(&roomy, NULL).data_loss, 1e-5);
    assert_same_variables(&exact, &roomy, 1e-4);
    rig_close(&exact);
    rig_close(&roomy);
}

static void check_batches(const struct design *design)
{
    struct rig rig;
    train(&rig, design, 2, NULL);
    rig_switch_to_inference(&rig, design->input, design->batch_size);
    size_t bytes = shape_size(design->target) * sizeof(float);
    char *together = arena_alloc(&rig.arena, rig.batch.size, bytes);
    memcpy(together, network_infer(rig.network, rig.batch.inputs, rig.batch.size),
           rig.batch.size * bytes);
    for (int i = 0; i < rig.batch.size; i++) {
        const float *input = rig.batch.inputs + i * shape_size(design->input);
        cr_assert_eq(memcmp(network_infer(rig.network, input, 1), together + i * bytes, bytes), 0);
    }
    rig_close(&rig);
}

Test(network, inference_of_an_example_does_not_depend_on_its_batch)
{
    check_batches(&every_layer);
    check_batches(&mobile_blocks);
}

Test(network, a_nan_reaches_the_loss)
{
    for (int i = 0; i < 3 * ACTIVATION_COUNT; i++) {
        struct design design = {
            .options = {LAYERS({CONV(3, 1, 1), .activation = i % ACTIVATION_COUNT},
                               {POOL(LAYER_MAX_POOL, 2, 2)},
                               {POOL(LAYER_MAX_POOL, 2, 2), .activation = i % ACTIVATION_COUNT},
                               {DROPOUT(0.01)}, {DENSE(3), .activation = i % ACTIVATION_COUNT}),
                        .loss = i % 3, .optimizer = OPTIMIZER_SGD},
            .input = shape_of_image(4, 4, 1),
            .target = shape_of_vector(3),
            .batch_size = 1,
        };
        for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
            struct rig rig;
            rig_open(&rig, &design, *set, 1, NULL);
            float *inputs = rig_random(&rig, 16, 1);
            inputs[i % 16] = NAN;
            rig.batch.inputs = inputs;
            cr_assert(isnan(rig_step(&rig, NULL).data_loss), "%s, case %d", (*set)->name, i);
            rig_close(&rig);
        }
    }
}

Test(network, batch_norm_is_accurate_far_from_zero)
{
    struct design design = {.options = {LAYERS({BATCH_NORM}), .loss = LOSS_MSE},
                            .input = shape_of_vector(1),
                            .target = shape_of_vector(1),
                            .batch_size = 1000};
    struct rig rig;
    rig_open(&rig, &design, NULL, 1, NULL);
    float inputs[1000], *mean = rig_find(&rig, "l0/moving_mean")->values;
    float *variance = rig_find(&rig, "l0/moving_variance")->values;
    for (int i = 0; i < 1000; i++)
        inputs[i] = i % 2 ? 40001 : 39999;
    rig.batch.inputs = inputs;
    *mean = *variance = 0;
    rig_step(&rig, NULL);
    cr_assert_float_eq(*mean, 4000, 1e-3);
    cr_assert_float_eq(*variance, 0.1 * 1000 / 999, 1e-6);
    rig_close(&rig);
}

Test(network, the_first_of_equal_logits_is_the_guess)
{
    struct design design = {.options = {LAYERS({DROPOUT(1)})},
                            .input = shape_of_vector(3),
                            .target = shape_of_vector(3),
                            .batch_size = 4};
    struct rig rig;
    rig_open(&rig, &design, NULL, 1, NULL);
    rig.batch.inputs = (const float[]){1, 5, 5, 1, 5, 5, 1000, -1000, 0, 1000, -1000, 0};
    rig.batch.labels = (const int32_t[]){1, 2, 0, 1};
    struct step_result result = rig_step(&rig, NULL);
    cr_assert_eq(result.correct, 2);
    cr_assert_float_eq(result.data_loss, (2 * log(2 + exp(-4)) + 2000) / 4, 1e-4);
    rig_close(&rig);
}

Test(network, a_trace_follows_the_step)
{
    struct design design = every_layer;
    design.frozen = 1;
    struct rig rig;
    rig_open(&rig, &design, NULL, 1, NULL);
    struct layer_trace layers[RIG_MAX_LAYERS];
    struct step_trace trace = {.layers = layers};
    network_train(rig.network, &(struct step_request){.batch = &rig.batch, .trace = &trace});
    const struct topology *topology = model_topology(rig.model);
    for (int i = 0; i < topology->layer_count; i++) {
        cr_assert_gt(layers[i].forward.start_seconds, 0);
        cr_assert_gt(layers[i].forward.memory_bytes, 0);
        cr_assert_leq(layers[i].forward.end_seconds, trace.loss.start_seconds);
        cr_assert_eq(topology->layers[i].has_gradient, i >= 2);
        cr_assert_eq(layers[i].backward.start_seconds >= trace.loss.end_seconds, i >= 2);
        cr_assert_eq(layers[i].update.start_seconds > 0, topology->layers[i].variables[0].trained);
    }
    rig_close(&rig);
}

Test(network, inference_keeps_two_tensors_of_a_chain)
{
    struct design design = {
        .options = {LAYERS({BATCH_NORM}, {LAYER_NORM}, {BATCH_NORM}, {DROPOUT(0.5)}, {BATCH_NORM}),
                    .loss = LOSS_MSE},
        .input = shape_of_image(2, 2, 1),
        .target = shape_of_image(2, 2, 1),
        .batch_size = 1};
    struct rig rig;
    struct td_error err;
    rig_open(&rig, &design, NULL, 1, NULL);
    struct network_request request = {.model = rig.model,
                                      .engine = rig.engine,
                                      .input = shape_of_image(1000, 1000, 1),
                                      .max_batch = 1};
    double bytes;
    assert_ok(network_memory_bytes(&request, &bytes, &err));
    cr_assert_float_eq(bytes, 8e6, 1e5);

    struct network *network;
    request.max_batch = 2000000000;
    assert_fails(network_create(&request, &network, &err), TD_BAD_JOB, "batches of 2000000000");
    rig_close(&rig);
}

Test(network, every_allocation_and_thread_can_fail)
{
    struct rig rig;
    rig_describe(&rig, &every_layer);
    struct model_request model = {&rig.options, every_layer.input, every_layer.target, true};
    for (long nth = 1;; nth++) {
        struct td_error err;
        fault_arm(FAULT_ALLOCATION | FAULT_THREAD, nth);
        struct network_request request = {.input = model.input, .max_batch = 2, .training = true};
        struct network *network = NULL;
        enum td_status status = engine_create(KERNELS_AUTO, 3, &request.engine, &err);
        if (status == TD_OK)
            status = model_create(&model, &request.model, &err);
        if (status == TD_OK)
            status = network_create(&request, &network, &err);
        bool failed = fault_disarm();
        network_destroy(network);
        model_destroy(request.model);
        engine_destroy(request.engine);
        cr_assert_eq(status != TD_OK, failed, "call %ld", nth);
        cr_assert_neq(status, TD_BAD_JOB, "call %ld: %s", nth, err.message);
        if (!failed)
            break;
    }
}

Test(network, a_step_allocates_nothing)
{
    struct rig rig;
    rig_open(&rig, &every_layer, NULL, 2, NULL);
    fault_arm(FAULT_ALLOCATION, 1);
    rig_step(&rig, NULL);
    cr_assert_not(fault_disarm());
    rig_close(&rig);
}
