/* Networks that only predict: fused layers, outputs that overwrite others, and rounds. */
#include <math.h>

#include "base/random.h"
#include "model/network_private.h"
#include "tests/model/kernels/sets/sets.h"
#include "tests/model/reference.h"

enum { GRAPHS = 60, SIDE = 8 };
static const double FLOAT32_ERROR = 1e-4;

struct graph {
    struct design design;
    struct layer_options layers[RIG_MAX_LAYERS];
    int from[RIG_MAX_LAYERS][2];
};

/* Layers that keep the shape, wired at random, and then a head. */
static void draw_graph(struct graph *graph, int seed, int batch_size)
{
    const int channels = (int[]){5, 16, 24}[seed % 3], body = RIG_MAX_LAYERS - 5;
    const struct layer_options kinds[] = {
        {CONV(channels, 1, 1)},
        {CONV(channels, 3, 1)},
        {CONV(channels, 3, 1), .groups = channels},
        {UPCONV(channels, 2, 1)},
        {BATCH_NORM},
        {BATCH_NORM},
        {.type = LAYER_SCALE},
        {.type = LAYER_ADD},
        {.type = LAYER_ADD},
        {.type = LAYER_ADD},
    };
    const struct layer_options head[] = {
        {.type = LAYER_GLOBAL_AVG_POOL},
        {.type = LAYER_MULTIPLY, .from = graph->from[body + 1], .from_count = 2},
        {DENSE(90)},
        {BATCH_NORM, .activation = ACTIVATION_RELU},
        {DENSE(3)},
    };
    uint64_t key = random_bits(1, seed), at = 0;
    for (int i = 0; i < body; i++) {
        struct layer_options *layer = &graph->layers[i];
        *layer = kinds[random_below(key, at++, COUNT_OF(kinds))];
        layer->bias &= random_below(key, at++, 2);
        if (random_below(key, at++, 3) == 0)
            layer->activation = random_below(key, at++, ACTIVATION_COUNT);
        layer->from = graph->from[i];
        layer->from_count = layer->type == LAYER_ADD ? 2 : 1;
        int near = i - 1 - (i > 0 && random_below(key, at++, 6) == 0);
        int far = i - 1 - (int)random_below(key, at++, i < 4 ? i + 1 : 5);
        int first = layer->from_count == 2 && random_below(key, at++, 2);
        graph->from[i][first] = near < 0 ? TOPOLOGY_INPUT : near;
        graph->from[i][!first] = far < 0 ? TOPOLOGY_INPUT : far;
    }
    memcpy(graph->layers + body, head, sizeof head);
    graph->from[body + 1][0] = body - 1;
    graph->from[body + 1][1] = body;
    graph->design = (struct design){
        .options = {graph->layers, RIG_MAX_LAYERS, .loss = LOSS_MSE, .optimizer = OPTIMIZER_SGD,
                    .moving_average = seed % 2 ? 0.5 : 0, .seed = seed},
        .input = shape_of_image(SIDE, SIDE, channels),
        .target = shape_of_vector(3),
        .batch_size = batch_size,
        .frozen = (1u << random_below(key, at, body)) - 1,
    };
}

/* The largest difference from the reference, over its largest output. NaN if any is. */
static double error_of(struct rig *rig)
{
    struct reference reference;
    reference_create(&reference, rig, false);
    reference_run(&reference);
    const double *expected = reference.outputs[rig->options.layer_count - 1];
    const float *found = network_infer(rig->network, rig->batch.inputs, rig->batch.size);
    size_t count = rig->batch.size * shape_size(rig->batch.target_shape);
    double scale = 0, error = 0;
    for (size_t i = 0; i < count; i++) {
        double difference = fabs(found[i] - expected[i]);
        scale = fmax(scale, fabs(expected[i]));
        error = difference > error || isnan(difference) ? difference : error;
    }
    return error > 0 ? error / scale : error;
}

static int count_absorbed(const struct network *network, enum layer_type type)
{
    int count = 0;
    for (const struct stage *s = network->stages; s < network->stages + network->stage_count; s++)
        count += s->maker != s && s->layer.options->type == type;
    return count;
}

Test(prediction, fused_layers_compute_what_the_reference_does)
{
    int sums = 0, norms = 0, scales = 0;
    for (int seed = 0; seed < GRAPHS; seed++) {
        for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
            struct graph graph;
            struct rig rig;
            draw_graph(&graph, seed, 1);
            rig_open(&rig, &graph.design, *set, 1, NULL);
            rig_switch_to_inference(&rig, graph.design.input, 1);
            cr_assert_lt(error_of(&rig), FLOAT32_ERROR, "seed %d, %s", seed, (*set)->name);
            sums += count_absorbed(rig.network, LAYER_ADD);
            norms += count_absorbed(rig.network, LAYER_BATCH_NORM);
            scales += count_absorbed(rig.network, LAYER_SCALE);
            rig_close(&rig);
        }
    }
    cr_assert(sums > 0 && norms > 0 && scales > 0);
}

/* The norm's factors have both signs, so the pool must see its output. */
static const struct design blocks = {
    .options = {LAYERS({CONV(16, 3, 1)}, {BATCH_NORM, .activation = ACTIVATION_RELU},
                       {POOL(LAYER_MAX_POOL, 2, 2)}, {CONV(16, 3, 1)},
                       {BATCH_NORM, .activation = ACTIVATION_RELU}, {CONV(16, 3, 1)}, {BATCH_NORM},
                       {.type = LAYER_SCALE},
                       {.type = LAYER_ADD, FROM(7, 2), .activation = ACTIVATION_RELU},
                       {CONV(8, 3, 2)}, {BATCH_NORM}, {CONV(8, 1, 2), FROM(8)}, {BATCH_NORM},
                       {.type = LAYER_ADD, FROM(10, 12), .activation = ACTIVATION_HARD_SWISH}),
                .loss = LOSS_MSE, .optimizer = OPTIMIZER_SGD},
    .input = {16, 16, 3, 3},
    .target = {4, 4, 8, 3},
    .batch_size = 2,
};

Test(prediction, residual_blocks_leave_only_their_convolutions_and_follow_the_variables)
{
    struct rig rig;
    rig_open(&rig, &blocks, NULL, 2, NULL);
    rig_switch_to_inference(&rig, blocks.input, blocks.batch_size);
    for (int i = 0; i < rig.network->stage_count; i++) {
        const struct stage *stage = &rig.network->stages[i];
        cr_assert_eq(stage->maker == stage, rig.layers[i].type == LAYER_CONV2D, "layer %d", i);
    }
    cr_assert_lt(error_of(&rig), FLOAT32_ERROR);
    rig_find(&rig, "l1/gamma")->values[3] = -2;
    rig_find(&rig, "l5/weights")->values[7] = 3;
    network_load_variables(rig.network);
    cr_assert_lt(error_of(&rig), FLOAT32_ERROR);
    rig_close(&rig);
}

Test(prediction, large_dense_layers_round_to_bfloat16_and_no_further)
{
    const struct design design = {
        .options = {LAYERS({DENSE(300)}, {BATCH_NORM, .activation = ACTIVATION_RELU}, {DENSE(130)}),
                    .loss = LOSS_MSE, .optimizer = OPTIMIZER_SGD},
        .input = shape_of_image(5, 3, 9),
        .target = shape_of_vector(130),
        .batch_size = 7,
    };
    struct rig rig;
    rig_open(&rig, &design, NULL, 2, NULL);
    rig_switch_to_inference(&rig, design.input, design.batch_size);
    cr_assert_lt(error_of(&rig), FLOAT32_ERROR);
    rig.precision = PRECISION_BFLOAT16;
    rig_switch_to_inference(&rig, design.input, design.batch_size);
    double error = error_of(&rig);
    cr_assert_lt(error, 0x1p-7);
    cr_assert_eq(error > FLOAT32_ERROR, engine_bfloat16_name(rig.engine) != NULL);
    rig_close(&rig);
}

Test(prediction, rounds_and_kept_features_change_no_bits)
{
    enum { BATCH = 175 };
    const size_t bytes = 3 * sizeof(float);
    int cut_short = 0;
    for (int seed = 0; seed < GRAPHS; seed++) {
        struct graph graph;
        struct rig rig;
        draw_graph(&graph, seed, BATCH);
        rig_open(&rig, &graph.design, NULL, 1 + seed % 3, NULL);
        rig.precision = seed % 4 < 2 ? PRECISION_FLOAT32 : PRECISION_BFLOAT16;
        rig_switch_to_inference(&rig, graph.design.input, 1);
        char *alone = arena_alloc(&rig.arena, BATCH, bytes);
        for (int i = 0; i < BATCH; i++) {
            const float *input = rig.batch.inputs + i * shape_size(graph.design.input);
            memcpy(alone + i * bytes, network_infer(rig.network, input, 1), bytes);
        }
        rig_switch_to_inference(&rig, graph.design.input, BATCH + 1);
        cut_short += rig.network->early_stages > 0 && rig.network->early_stages < RIG_MAX_LAYERS;
        cr_assert_arr_eq(network_infer(rig.network, rig.batch.inputs, BATCH), alone, BATCH * bytes,
                         "seed %d", seed);

        float *features[BATCH];
        struct network_features kept = network_features(rig.network);
        for (int i = 0; i < BATCH; i++)
            features[i] = arena_alloc(&rig.arena, kept.count, sizeof(float));
        network_make_features(rig.network, rig.batch.inputs, BATCH, features);
        struct batch batch = {.size = BATCH,
                              .inputs = kept.needs_inputs ? rig.batch.inputs : NULL,
                              .features = features};
        cr_assert_arr_eq(network_infer_batch(rig.network, &batch), alone, BATCH * bytes, "seed %d",
                         seed);
        rig_close(&rig);
    }
    cr_assert_gt(cut_short, GRAPHS / 2);
}
