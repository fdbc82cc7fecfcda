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
