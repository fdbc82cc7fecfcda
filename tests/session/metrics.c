#include "session/metrics.h"

#include <math.h>
#include <stdlib.h>

#include "tests/support/scratch.h"

Test(metrics, classes_are_tallied_over_batches)
{
    struct pipeline_options options = {.classes = 3};
    struct metrics *metrics = metrics_create(&options, LOSS_SOFTMAX_CROSS_ENTROPY);
    /* Predicted: 0, 0 (the first of a tie), 1, 0. Class 2 never occurs. */
    const float logits[] = {1000, 0, 0, 5, 5, 5, 0, logf(2), 0, logf(6), 0, 0};
    const int32_t labels[] = {0, 0, 0, 1};
    metrics_add(metrics, &(struct batch){.size = 1, .labels = labels + 3}, logits);
    metrics_reset(metrics);
    metrics_add(metrics, &(struct batch){.size = 3, .labels = labels}, logits);
    metrics_add(metrics, &(struct batch){.size = 1, .labels = labels + 3}, logits + 9);
    struct evaluation result = metrics_finish(metrics, NULL);
    cr_assert_eq(result.examples, 4);
    cr_assert_float_eq(result.figures[METRIC_LOSS], log(3 * 4 * 8) / 4, 1e-6);
    cr_assert_eq(result.figures[METRIC_ACCURACY], 0.5);
    cr_assert_float_eq(result.figures[METRIC_BALANCED_ACCURACY], 1.0 / 3, 1e-12);

    struct class_names names = {(const char *[]){"a", "b\n", "c"}, 3};
    json_t *json = evaluation_to_json(&result, &names);
    json_t *expected = json_pack("{s[sss] s[ffn] s[ffn] s[[iii][iii][iii]]}", "classes", "a",
                                 "b\\x0a", "c", "precision", 2.0 / 3, 0.0, "recall", 2.0 / 3, 0.0,
                                 "confusion_matrix", 2, 1, 0, 1, 0, 0, 0, 0, 0);
    cr_assert_eq(json_object_size(expected), 4);
    const char *key;
    json_t *value;
    json_object_foreach(expected, key, value)
        cr_assert(json_equal(value, json_object_get(json, key)), "%s", key);
    json_decref(expected);
    json_decref(json);
    metrics_destroy(metrics);
}

Test(metrics, many_classes_have_no_matrix)
{
    struct pipeline_options options = {.classes = MAX_CONFUSION_CLASSES + 1};
    struct metrics *metrics = metrics_create(&options, LOSS_SOFTMAX_CROSS_ENTROPY);
    const float logits[MAX_CONFUSION_CLASSES + 1] = {[MAX_CONFUSION_CLASSES] = 1};
    metrics_add(metrics, &(struct batch){.size = 1, .labels = &(int32_t){MAX_CONFUSION_CLASSES}},
                logits);
    struct evaluation result = metrics_finish(metrics, NULL);
    cr_assert_eq(result.figures[METRIC_ACCURACY], 1);
    cr_assert_null(result.confusion);
    metrics_destroy(metrics);
}

/* Of two examples with two values each. */
static struct evaluation measure(struct tensor_options target, enum loss loss, const float *targets,
                                 const float *outputs)
{
    struct pipeline_options options = {.target = target, .clip = true};
    struct metrics *metrics = metrics_create(&options, loss);
    struct batch batch = {.size = 2, .target_shape = target.shape, .targets = targets};
    metrics_add(metrics, &batch, outputs);
    struct evaluation result = metrics_finish(metrics, NULL);
    metrics_destroy(metrics);
    return result;
}

Test(metrics, psnr_is_the_mean_over_clipped_images_and_loss_is_not_clipped)
{
    struct tensor_options target = {.shape = shape_of_image(2, 1, 1), .range = {-1, 1}};
    const float targets[] = {0, 0, 0.5f, 0}, outputs[] = {0.2f, -0.2f, 3, -0.5f};
    struct evaluation result = measure(target, LOSS_MSE, targets, outputs);
    cr_assert_float_eq(result.figures[METRIC_LOSS], (0.04 + 0.04 + 6.25 + 0.25) / 4, 1e-6);
    cr_assert_float_eq(result.figures[METRIC_PSNR], (20 + 20 * log10(4)) / 2, 1e-5);
    cr_assert_float_eq(measure(target, LOSS_L1, targets, outputs).figures[METRIC_LOSS], 3.4 / 4,
                       1e-6);
    cr_assert_float_eq(measure(target, LOSS_MSE, targets, targets).figures[METRIC_PSNR], 100, 1e-9);
}

Test(metrics, psnr_does_not_depend_on_standardisation)
{
    struct tensor_options target = {.shape = shape_of_image(1, 1, 2),
                                    .range = {0, 1},
                                    .mean = {2, false, {0.5f, 0}},
                                    .stddev = {2, false, {0.1f, 2}}};
    const float targets[] = {0, 0.25f, 4, 0.05f}, outputs[] = {1, 0.3f, 99, -7};
    cr_assert_float_eq(measure(target, LOSS_MSE, targets, outputs).figures[METRIC_PSNR], 20, 1e-4);
}

Test(metrics, the_negative_half_of_a_sound_is_not_clipped)
{
    struct tensor_options target = {
        .shape = shape_of_image(1, 2, 1), .sample_rate = 8000, .range = {0, 1}};
    const float targets[] = {-0.5f, 0.5f, -0.8f, 0}, outputs[] = {-0.7f, 0.3f, -5, 0.2f};
    cr_assert_float_eq(measure(target, LOSS_MSE, targets, outputs).figures[METRIC_PSNR], 20, 1e-4);
}

Test(metrics, plain_numbers_have_no_psnr)
{
    struct tensor_options target = {.shape = shape_of_vector(2), .range = {0, 1}};
    const float values[] = {1, 2, 3, 4};
    struct evaluation result = measure(target, LOSS_MSE, values, values);
    json_t *json = evaluation_to_json(&result, &(struct class_names){0});
    cr_assert(json_is_real(json_object_get(json, "loss")));
    cr_assert_null(json_object_get(json, "psnr"));
    json_decref(json);
}
