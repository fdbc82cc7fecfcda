/* What the comparison of whole networks in tests/model cannot show. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "base/status.h"
#include "tests/model/kernels/sets/sets.h"

Test(elementwise, sigmoid_and_tanh_are_accurate_everywhere)
{
    enum { COUNT = 2001 };
    static float x[COUNT], sigmoids[COUNT], tanhs[COUNT];
    for (int i = 2; i < COUNT; i++)
        x[i] = (i % 2 ? 1e-12f : -1e-12f) * powf(1.02f, (float)i);
    x[1] = INFINITY;
    x[2] = -INFINITY;
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
        (*set)->elementwise->activate(ACTIVATION_SIGMOID, x, sigmoids, one_run(COUNT));
        (*set)->elementwise->activate(ACTIVATION_TANH, x, tanhs, one_run(COUNT));
        for (int i = 0; i < COUNT; i++) {
            double v = x[i], sigmoid = 1 / (1 + exp(-v));
            if (!(fabs(sigmoids[i] - sigmoid) <= 4e-7 * sigmoid + 1e-37 &&
                  fabs(tanhs[i] - tanh(v)) <= 4e-7 * fabs(tanh(v))))
                cr_assert_fail("%s at %g: %.9g and %.9g", (*set)->name, v, sigmoids[i], tanhs[i]);
        }
    }
}

/* The value and the slope of an activation that keeps slopes. */
static void exact(enum activation f, double x, double *y, double *slope)
{
    double factor = fmin(fmax(x / 6 + 0.5, 0), 1), rise = fabs(x) < 3 ? 1.0 / 6 : 0;
    if (f == ACTIVATION_GELU) {
        factor = erfc(-x / M_SQRT2) / 2;
        rise = exp(-x * x / 2) / sqrt(2 * M_PI);
    } else if (f == ACTIVATION_SILU) {
        factor = 1 / (1 + exp(-x));
        rise = factor * (1 - factor);
    }
    *y = x * factor;
    *slope = factor + x * rise;
}

Test(elementwise, kept_slopes_are_accurate_everywhere)
{
    enum { COUNT = 2001 };
    static float x[COUNT], y[COUNT], alone[COUNT], slopes[COUNT];
    for (int i = 1; i < COUNT; i++)
        x[i] = (i % 2 ? 1e-4f : -1e-4f) * powf(1.01f, (float)i);
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
        for (int f = ACTIVATION_GELU; f <= ACTIVATION_HARD_SWISH; f++) {
            memcpy(y, x, sizeof x);
            (*set)->elementwise->activate_with_slopes(f, y, slopes, one_run(COUNT));
            (*set)->elementwise->activate(f, x, alone, one_run(COUNT));
            cr_assert_arr_eq(y, alone, sizeof y);
            for (int i = 0; i < COUNT; i++) {
                double value, slope;
                exact(f, x[i], &value, &slope);
                if (!(fabs(y[i] - value) <= 5e-7 * fabsf(x[i]) && fabs(slopes[i] - slope) <= 2e-6))
                    cr_assert_fail("%s, %d at %g: %.9g and %.9g", (*set)->name, f, x[i], y[i],
                                   slopes[i]);
            }
        }
    }
}

enum { MASK_SIZE = 40001 };

static void draw_mask(const struct kernels *set, uint64_t key, size_t first, float *mask)
{
    for (size_t i = first; i < MASK_SIZE; i++)
        mask[i] = 1;
    set->elementwise->dropout(&(struct dropout_mask){key, first, 0.25}, mask + first,
                              (struct gradient_sink){.gradient = mask + first}, 0,
                              MASK_SIZE - first);
}

/* The mean of a[i] * b[i + lag]: 1 for independent masks. */
static double mean_product(const float *a, const float *b, int lag)
{
    double sum = 0;
    for (int i = 0; i + lag < MASK_SIZE; i++)
        sum += a[i] * b[i + lag];
    return sum / (MASK_SIZE - lag);
}

Test(elementwise, dropout_is_fair_and_a_function_of_key_and_position)
{
    static float mask[MASK_SIZE], other[MASK_SIZE];
    const uint64_t key = 0x0123456789abcdefu;
    draw_mask(kernels_best(), key, 0, mask);
    cr_assert_float_eq(mean_product(mask, mask, 0), 4, 0.12);
    for (int lag = 1; lag <= 64; lag++)
        cr_assert_float_eq(mean_product(mask, mask, lag), 1, 0.1, "lag %d", lag);
    draw_mask(kernels_best(), 0xfedcba9876543210u, 0, other);
    cr_assert_float_eq(mean_product(mask, other, 0), 1, 0.1);
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
        draw_mask(*set, key, 0, other);
        draw_mask(*set, key, 1237, other);
        cr_assert_arr_eq(mask, other, sizeof mask, "%s", (*set)->name);
    }
}

Test(elementwise, the_first_of_equal_cells_takes_a_max_pools_gradient)
{
    const float x[] = {-3, -1, -1, -1}, dy = 5;
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
        int32_t winner;
        float y, dx[4];
        struct pooling p = {.input = shape_of_image(2, 2, 1),
                            .output = shape_of_image(1, 1, 1),
                            .size = {2, 2},
                            .stride = {2, 2},
                            .winners = &winner};
        (*set)->pooling->forward(&p, x, &y, 0, 1);
        (*set)->pooling->backward(&p, &dy, (struct gradient_sink){.gradient = dx}, 0, 2);
        cr_assert_eq(y, -1);
        cr_assert_arr_eq(dx, ((float[]){0, 5, 0, 0}), sizeof dx, "%s", (*set)->name);
    }
}
