/* Clipping, weight decay and a layer's own learning rate, in whole networks. */
#include <math.h>

#include "tests/model/rig.h"

/* With momentum and no L2, the slots hold the gradients of the first step. */
static struct step_result first_step(struct rig *rig, struct design design, double clip_norm,
                                     int threads)
{
    design.options.l2 = 0;
    design.options.clip_norm = clip_norm;
    rig_open(rig, &design, NULL, threads, NULL);
    return rig_step(rig, NULL);
}

static void check_clipping(const struct design *design)
{
    struct rig plain, loose, clipped;
    cr_assert_eq(first_step(&plain, *design, 0, 1).gradient_norm, 0);
    double norm = first_step(&loose, *design, 1e9, 1).gradient_norm, squares = 0;
    assert_same_variables(&plain, &loose, 0);
    cr_assert_eq(first_step(&clipped, *design, norm / 4, 1).gradient_norm, norm);

    int count;
    const struct variable *whole = model_variables(plain.model, &count);
    const struct variable *quarter = model_variables(clipped.model, &count);
    for (int i = 0; i < count; i++) {
        for (size_t j = 0; whole[i].role == VARIABLE_SLOT && j < whole[i].count; j++) {
            squares += pow(whole[i].values[j], 2);
            if (!(fabsf(quarter[i].values[j] - whole[i].values[j] / 4) < 1e-30f))
                cr_assert_fail("%s[%zu]", whole[i].name, j);
        }
    }
    cr_assert_float_eq(norm, sqrt(squares), 1e-6 * norm);

    for (int threads = 2; threads <= 3; threads++) {
        struct rig several;
        cr_assert_eq(first_step(&several, *design, norm / 4, threads).gradient_norm, norm);
        assert_same_variables(&clipped, &several, 0);
        rig_close(&several);
    }
    rig_close(&plain);
    rig_close(&loose);
    rig_close(&clipped);
}

Test(optimizer, clipping_scales_all_gradients_alike_on_any_number_of_threads)
{
    check_clipping(&every_layer);
    check_clipping(&mobile_blocks);
}

Test(optimizer, the_norm_of_millions_of_gradients)
{
    check_clipping(&(struct design){
        .options = {LAYERS({DENSE(1100)}, {DENSE(3)}), .optimizer = OPTIMIZER_MOMENTUM},
        .input = shape_of_vector(2001),
        .target = shape_of_vector(3),
        .batch_size = 2,
    });
}

Test(optimizer, clipping_a_network_that_learns_nothing)
{
    struct design design = every_layer;
    design.frozen = ~0u;
    struct rig rig;
    cr_assert_eq(first_step(&rig, design, 1, 2).gradient_norm, 0);
    rig_close(&rig);
}

/* AdamW's first step is w (1 - rate decay) - rate g / (|g| + epsilon), and Adam's slot shows g. */
Test(optimizer, adamw_decays_only_weights_and_each_layer_has_its_rate)
{
    const struct design design = {
        .options = {LAYERS({CONV(4, 3, 1), .learning_rate_scale = 0.1},
                           {BATCH_NORM, .learning_rate_scale = 2, .activation = ACTIVATION_TANH},
                           {DENSE(20), .learning_rate_scale = 3}, {LAYER_NORM}, {DENSE(3)}),
                    .optimizer = OPTIMIZER_ADAMW, .beta1 = 0.5, .beta2 = 0.99, .epsilon = 0.01,
                    .weight_decay = 5},
        .input = shape_of_image(5, 5, 2),
        .target = shape_of_vector(3),
        .batch_size = 4,
    };
    struct rig before, after;
    rig_open(&before, &design, NULL, 1, NULL);
    rig_open(&after, &design, NULL, 1, NULL);
    rig_step(&after, NULL);
    int count;
    const struct variable *variables = model_variables(after.model, &count);
    for (const struct variable *v = variables; v < variables + count; v++) {
        if (v->role != VARIABLE_PARAMETER)
            continue;
        char slot[64];
        snprintf(slot, sizeof slot, "%s/Adam", v->name);
        const float *old = rig_find(&before, v->name)->values;
        const float *mean = rig_find(&after, slot)->values;
        double rate = 0.01 * after.layers[v->layer].learning_rate_scale;
        double decay = strstr(v->name, "/weights") ? 5 : 0;
        for (size_t i = 0; i < v->count; i++) {
            double g = 2.0 * mean[i];
            double expected = old[i] * (1 - rate * decay) - rate * g / (fabs(g) + 0.01);
            cr_assert_float_eq(v->values[i], expected, 1e-6, "%s[%zu]", v->name, i);
        }
    }
    rig_close(&before);
    rig_close(&after);
}

/* Five Newton-Schulz rounds as they are published: x = a x + (b s + c s s) x, with s = x x'. */
static void orthogonalize(double *x, int rows, int columns)
{
    enum { MOST_ROWS = 128 };
    double norm = 0;
    for (int i = 0; i < rows * columns; i++)
        norm = hypot(norm, x[i]);
    for (int i = 0; i < rows * columns; i++)
        x[i] /= norm;
    for (int round = 0; round < 5; round++) {
        double s[MOST_ROWS * MOST_ROWS] = {0};
        for (int i = 0; i < rows * rows; i++)
            for (int k = 0; k < columns; k++)
                s[i] += x[i / rows * columns + k] * x[i % rows * columns + k];
        for (int j = 0; j < columns; j++) {
            double once[MOST_ROWS] = {0}, twice[MOST_ROWS] = {0};
            for (int i = 0; i < rows * rows; i++)
                once[i / rows] += s[i] * x[i % rows * columns + j];
            for (int i = 0; i < rows * rows; i++)
                twice[i / rows] += s[i] * once[i % rows];
            for (int i = 0; i < rows; i++)
                x[i * columns + j] =
                    3.4445 * x[i * columns + j] - 4.775 * once[i] + 2.0315 * twice[i];
        }
    }
}

/* Its matrices are wide, tall, of low rank, and too narrow for Muon. */
static const struct design matrices = {
    .options = {LAYERS({CONV(13, 3, 1), .activation = ACTIVATION_TANH},
                       {CONV(10, 3, 2), .learning_rate_scale = 3}, {DENSE(20)}, {DENSE(3)}),
                .optimizer = OPTIMIZER_MUON, .momentum = 0.8, .beta1 = 0.5, .beta2 = 0.99,
                .epsilon = 0.01, .weight_decay = 2, .clip_norm = 0.05, .l2 = 1e-4,
                .moving_average = 0.9},
    .input = {.rank = 3, .height = 5, .width = 5, .channels = 1},
    .target = {.rank = 1, .height = 1, .width = 1, .channels = 3},
    .batch_size = 4,
};

/* In the second step. The slot before and after it shows the gradient. */
Test(optimizer, muon_moves_matrices_along_their_orthogonalized_momentum)
{
    struct rig before, after;
    rig_open(&before, &matrices, NULL, 1, NULL);
    rig_open(&after, &matrices, NULL, 1, NULL);
    rig_step(&before, NULL);
    rig_step(&after, NULL);
    rig_step(&after, NULL);
    for (int layer = 0; layer < 3; layer++) {
        const char *name = arena_printf(&after.arena, "l%d/weights", layer);
        const char *slot = arena_printf(&after.arena, "%s/Momentum", name);
        const struct variable *old = rig_find(&before, name), *new = rig_find(&after, name);
        const float *was = rig_find(&before, slot)->values, *is = rig_find(&after, slot)->values;
        int columns = (int)new->dimensions.sizes[new->dimensions.rank - 1];
        int rows = (int)new->count / columns;
        double *x = arena_alloc(&after.arena, new->count, sizeof *x);
        for (size_t i = 0; i < new->count; i++)
            x[i] = (is[i] - 0.8 * was[i]) + 0.8 * is[i];
        orthogonalize(x, rows, columns);
        double rate = 0.01 * after.layers[layer].learning_rate_scale;
        for (size_t i = 0; i < new->count; i++) {
            double step = 0.2 * sqrt(fmax(rows, columns)) * x[i] + 2 * old->values[i];
            cr_assert_float_eq((old->values[i] - new->values[i]) / rate, step, 5e-3, "%s[%zu]",
                               name, i);
        }
    }
    rig_close(&before);
    rig_close(&after);
}

Test(optimizer, muon_sees_adamws_gradients_and_leaves_it_the_rest)
{
    struct design plain = matrices;
    plain.options.optimizer = OPTIMIZER_ADAMW;
    struct rig muon, adamw;
    rig_open(&muon, &matrices, NULL, 1, NULL);
    rig_open(&adamw, &plain, NULL, 1, NULL);
    int count;
    const struct variable *variables = model_variables(muon.model, &count);
    for (const struct variable *v = variables; v < variables + count; v++)
        if (v->role == VARIABLE_PARAMETER) /* the rig varies them by their place in the list */
            memcpy(rig_find(&adamw, v->name)->values, v->values, v->count * sizeof(float));
    network_load_variables(adamw.network);
    cr_assert_gt(rig_step(&muon, NULL).gradient_norm, matrices.options.clip_norm);
    rig_step(&adamw, NULL);
    const char *const same[] = {"l0/biases", "l2/biases", "l3/weights"};
    for (size_t i = 0; i < COUNT_OF(same); i++) {
        const struct variable *ours = rig_find(&muon, same[i]);
        cr_assert_arr_eq(ours->values, rig_find(&adamw, same[i])->values,
                         ours->count * sizeof(float));
    }
    const struct variable *velocity = rig_find(&muon, "l1/weights/Momentum");
    const float *mean = rig_find(&adamw, "l1/weights/Adam")->values;
    for (size_t i = 0; i < velocity->count; i++)
        cr_assert_float_eq(velocity->values[i], 2 * mean[i], 1e-8);
    rig_close(&muon);
    rig_close(&adamw);
}

Test(optimizer, muon_has_the_same_bits_on_any_number_of_threads)
{
    struct design design = mobile_blocks;
    design.options.optimizer = OPTIMIZER_MUON;
    design.options.epsilon = 1e-8;
    struct rig one, three;
    rig_open(&one, &design, NULL, 1, NULL);
    rig_open(&three, &design, NULL, 3, NULL);
    for (int i = 0; i < 3; i++)
        cr_assert_eq(rig_step(&one, NULL).data_loss, rig_step(&three, NULL).data_loss);
    assert_same_variables(&one, &three, 0);
    rig_close(&one);
    rig_close(&three);
}
