#include "events/histogram.h"

#include <criterion/criterion.h>
#include <float.h>

#include "base/random.h"
#include "base/status.h"

static double limits[HISTOGRAM_BUCKETS];

static void make_limits(void)
{
    int count = 0, zero = HISTOGRAM_BUCKETS / 2;
    double limit = 1e-12;
    while (limit < 1e20) {
        limits[zero + ++count] = limit;
        limit *= 1.1;
    }
    limits[zero + ++count] = DBL_MAX;
    cr_assert_eq(count, zero);
    for (int i = 1; i <= zero; i++)
        limits[zero - i] = -limits[zero + i];
}

TestSuite(histogram, .init = make_limits);

/* Against the definition: the first limit strictly above each value. */
static void check(const float *values, size_t count)
{
    double expected[HISTOGRAM_BUCKETS] = {0}, magnitude = 0;
    struct moments want = {.min = INFINITY, .max = -INFINITY};
    for (size_t i = 0; i < count; i++) {
        double value = values[i];
        if (!isfinite(value))
            continue;
        int bucket = 0;
        while (limits[bucket] <= value)
            bucket++;
        expected[bucket]++;
        magnitude += fabs(value);
        want = (struct moments){want.count + 1, want.sum + value, want.sum_squares + value * value,
                                fmin(want.min, value), fmax(want.max, value)};
    }
    struct histogram got;
    histogram_compute(&got, values, count);
    size_t listed = 0;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (expected[i] == 0 && i + 1 < HISTOGRAM_BUCKETS && expected[i + 1] == 0)
            continue;
        if (got.limits[listed] != limits[i] || got.counts[listed] != expected[i])
            cr_assert_fail("%zu values: expected %g under %g", count, expected[i], limits[i]);
        listed++;
    }
    cr_assert_eq(got.size, listed);
    struct moments have = got.moments;
    cr_assert(have.count == want.count && have.min == want.min && have.max == want.max);
    cr_assert_leq(fabs(have.sum - want.sum), 1e-12 * magnitude);
    cr_assert_leq(fabs(have.sum_squares - want.sum_squares), 1e-12 * want.sum_squares);
}

Test(histogram, floats_beside_every_limit)
{
    static float values[HISTOGRAM_BUCKETS];
    for (int side = 0; side < 3; side++) {
        for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
            float nearest = (float)limits[i];
            values[i] = side == 0 ? nearest : nextafterf(nearest, side == 1 ? INFINITY : -INFINITY);
        }
        check(values, HISTOGRAM_BUCKETS);
    }
}

Test(histogram, special_values_alone)
{
    const float values[] = {0.0f,     -0.0f,    FLT_TRUE_MIN, -FLT_TRUE_MIN, FLT_MAX,
                            -FLT_MAX, INFINITY, -INFINITY,    NAN,           -NAN};
    for (size_t i = 0; i < COUNT_OF(values); i++)
        check(&values[i], 1);
}

Test(histogram, any_bits)
{
    static union {
        uint32_t bits[30000];
        float values[30000];
    } random;
    for (size_t i = 0; i < COUNT_OF(random.bits); i++)
        random.bits[i] = (uint32_t)random_bits(1, i);
    check(random.values, COUNT_OF(random.values));
}

Test(histogram, any_count_with_and_without_a_nan)
{
    static float values[4101];
    const size_t counts[] = {0, 1, 7, 2047, 2048, 2049, 4101};
    for (int nan = 0; nan < 2; nan++) {
        for (size_t i = 0; i < COUNT_OF(values); i++)
            values[i] = nan && i == 5 ? NAN : random_normal(2, i);
        for (size_t i = 0; i < COUNT_OF(counts); i++)
            check(values, counts[i]);
    }
}
