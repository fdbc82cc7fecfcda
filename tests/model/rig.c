#include "tests/model/rig.h"

#include "base/random.h"

const struct design every_layer = {
    .options = {LAYERS({CONV(17, 3, 1), .activation = ACTIVATION_RELU},
                       {POOL(LAYER_MAX_POOL, 2, 2)}, {BATCH_NORM, .activation = ACTIVATION_TANH},
                       {.type = LAYER_ADD, FROM(1, 2), .activation = ACTIVATION_LEAKY_RELU},
                       {UPCONV(6, 3, 2), .activation = ACTIVATION_SIGMOID},
                       {.type = LAYER_CONCAT, FROM(4, TOPOLOGY_INPUT)}, {DROPOUT(0.8)},
                       {POOL(LAYER_AVG_POOL, 3, 2)}, {DENSE(70), .activation = ACTIVATION_RELU},
                       {.type = LAYER_GLOBAL_AVG_POOL, FROM(3)}, {.type = LAYER_CONCAT, FROM(8, 9)},
                       {DENSE(5)}),
                .loss = LOSS_SOFTMAX_CROSS_ENTROPY, .optimizer = OPTIMIZER_MOMENTUM,
                .momentum = 0.9, .l2 = 0.01, .moving_average = 0.9, .seed = 7},
    .input = {24, 20, 3, 3},
    .target = {1, 1, 5, 1},
    .batch_size = 19,
};

const struct design mobile_blocks = {
    .options =
        {LAYERS({CONV(20, 3, 1), PAD(1), .activation = ACTIVATION_GELU},
                {BATCH_NORM, .activation = ACTIVATION_HARD_SWISH},
                {CONV(20, 3, 1), .groups = 20, .dilation = {1, 2}},
                {BATCH_NORM, .activation = ACTIVATION_SILU}, {.type = LAYER_GLOBAL_AVG_POOL},
                {CONV(5, 1, 1), .activation = ACTIVATION_RELU6},
                {DENSE(20), .activation = ACTIVATION_HARD_SIGMOID},
                {.type = LAYER_MULTIPLY, FROM(3, 6)}, {LAYER_NORM}, {.type = LAYER_SCALE},
                {.type = LAYER_ADD, FROM(9, 0), .activation = ACTIVATION_HARD_SWISH},
                {BATCH_NORM, .statistics = STATISTICS_STORED}, {POOL(LAYER_AVG_POOL, 3, 2), PAD(1)},
                {.type = LAYER_PIXEL_SHUFFLE, .factor = {2, 2}},
                {.type = LAYER_UPSAMPLE, .factor = {1, 2}, .interpolation = INTERPOLATION_BILINEAR},
                {DENSE(5), .activation = ACTIVATION_SILU}),
         .loss = LOSS_SOFTMAX_CROSS_ENTROPY, .optimizer = OPTIMIZER_MOMENTUM, .momentum = 0.9,
         .seed = 7},
    .input = {44, 32, 3, 3},
    .target = {1, 1, 5, 1},
    .batch_size = 7,
};

void rig_describe(struct rig *rig, const struct design *design)
{
    *rig = (struct rig){.options = design->options};
    rig->options.layers = rig->layers;
    cr_assert_leq(design->options.layer_count, RIG_MAX_LAYERS);
    for (int i = 0; i < design->options.layer_count && i < RIG_MAX_LAYERS; i++) {
        struct layer_options *layer = &rig->layers[i];
        *layer = design->options.layers[i];
        snprintf(rig->names[i], sizeof rig->names[i], "l%d", i);
        layer->name = rig->names[i];
        layer->place = "job.conf:1";
        layer->trainable = !(design->frozen >> i & 1);
        if (layer->learning_rate_scale == 0)
            layer->learning_rate_scale = 1;
        rig->previous[i] = i - 1;
        if (!layer->from) {
            layer->from = &rig->previous[i];
            layer->from_count = 1;
        }
    }
}

float *rig_random(struct rig *rig, size_t count, uint64_t key)
{
    float *values = arena_alloc(&rig->arena, count, sizeof *values);
    for (size_t i = 0; i < count; i++)
        values[i] = 2 * random_uniform(key, i) - 1;
    return values;
}

static void make_batch(struct rig *rig, const struct design *design, const struct collective *ranks)
{
    int size = design->batch_size, first = size * collective_rank(ranks) / collective_size(ranks);
    size_t inputs = shape_size(design->input), targets = shape_size(design->target);
    rig->batch = (struct batch){
        .size = size * (collective_rank(ranks) + 1) / collective_size(ranks) - first,
        .global_size = size,
        .first = first,
        .input_shape = design->input,
        .target_shape = design->target,
        .inputs = rig_random(rig, size * inputs, 1) + first * inputs,
    };
    if (design->options.loss != LOSS_SOFTMAX_CROSS_ENTROPY) {
        rig->batch.targets = rig_random(rig, size * targets, 2) + first * targets;
        return;
    }
    int32_t *labels = arena_alloc(&rig->arena, size, sizeof *labels);
    for (int i = 0; i < size; i++)
        labels[i] = (int32_t)random_below(2, i, targets);
    rig->batch.labels = labels + first;
}

static void replace_network(struct rig *rig, struct network_request request)
{
    struct td_error err;
    request.model = rig->model;
    request.engine = rig->engine;
    request.precision = rig->precision;
    network_destroy(rig->network);
    assert_ok(network_create(&request, &rig->network, &err));
    network_load_variables(rig->network);
}

/* Biases, gammas and the like start out all alike, which would hide mistakes. */
static void vary_vectors(const struct rig *rig)
{
    int count;
    const struct variable *variables = model_variables(rig->model, &count);
    for (int i = 0; i < count; i++)
        if (variables[i].dimensions.rank == 1 && variables[i].role != VARIABLE_SLOT)
            for (size_t j = 0; j < variables[i].count; j++)
                variables[i].values[j] += random_uniform(100 + i, j) / 2 - 0.25f;
    model_reset_averages(rig->model);
}

void rig_open(struct rig *rig, const struct design *design, const struct kernels *kernels,
              int threads, struct collective *ranks)
{
    struct td_error err;
    rig_describe(rig, design);
    make_batch(rig, design, ranks);
    assert_ok(engine_create(KERNELS_AUTO, threads, &rig->engine, &err));
    if (design->repeats)
        rig->engine->ample_bytes = 0;
    if (kernels)
        rig->engine->kernels = kernels;
    struct model_request request = {&rig->options, design->input, design->target, true};
    assert_ok(model_create(&request, &rig->model, &err));
    model_initialize(rig->model);
    vary_vectors(rig);
    replace_network(rig, (struct network_request){.input = design->input,
                                                  .max_batch = rig->batch.size,
                                                  .training = true,
                                                  .ranks = ranks});
}

void rig_switch_to_inference(struct rig *rig, struct shape input, int max_batch)
{
    replace_network(rig, (struct network_request){.input = input, .max_batch = max_batch});
}

void rig_close(struct rig *rig)
{
    network_destroy(rig->network);
    model_destroy(rig->model);
    engine_destroy(rig->engine);
    arena_free(&rig->arena);
}

struct step_result rig_step(struct rig *rig, const struct step_observer *observer)
{
    struct step_request request = {.batch = &rig->batch,
                                   .step = rig->step++,
                                   .learning_rate = 0.01,
                                   .measure_l2 = true,
                                   .observer = observer};
    return network_train(rig->network, &request);
}

const struct variable *rig_find(const struct rig *rig, const char *name)
{
    int count;
    const struct variable *variables = model_variables(rig->model, &count);
    for (int i = 0; i < count; i++)
        if (strcmp(variables[i].name, name) == 0)
            return &variables[i];
    return NULL;
}

void assert_same_variables(const struct rig *a, const struct rig *b, double tolerance)
{
    int count;
    const struct variable *left = model_variables(a->model, &count);
    const struct variable *right = model_variables(b->model, &count);
    for (int i = 0; i < count; i++) {
        if (tolerance == 0)
            cr_assert_eq(memcmp(left[i].values, right[i].values, left[i].count * sizeof(float)), 0,
                         "%s differs", left[i].name);
        for (size_t j = 0; j < left[i].count; j++)
            if (!(fabsf(left[i].values[j] - right[i].values[j]) <= tolerance))
                cr_assert_fail("%s[%zu]: %g and %g", left[i].name, j, left[i].values[j],
                               right[i].values[j]);
    }
}
