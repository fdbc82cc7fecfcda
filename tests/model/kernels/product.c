/* The matrix product and the optimizers, against loops in doubles. */
#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#include "base/arena.h"
#include "base/random.h"
#include "tests/model/kernels/sets/sets.h"

enum { GUARD = 16 };

/* Uniform in [0, 1), with GUARD more beyond the end. */
static float *draw(struct arena *arena, size_t count, uint64_t key)
{
    float *values = arena_alloc(arena, count + GUARD, sizeof *values);
    for (size_t i = 0; i < count + GUARD; i++)
        values[i] = random_uniform(key, i);
    return values;
}

static void assert_guard(const float *values, size_t count, uint64_t key)
{
    for (size_t i = count; i < count + GUARD; i++)
        if (values[i] != random_uniform(key, i))
            cr_assert_fail("wrote %zu past the end of %zu", i - count, count);
}

/* Skipping zeros, and storing the result transposed, must give the bits in `plain.output`. */
static void check_variants(const struct kernels *set, struct product plain, struct arena *arena,
                           void *scratch)
{
    const int rows = plain.rows, columns = plain.columns;
    const size_t size = (size_t)rows * columns;
    struct product_block all = {0, rows, 0, columns};
    float *a = draw(arena, (size_t)rows * plain.depth, 1);
    for (int i = 0; i < rows * plain.depth; i++)
        a[i] = random_uniform(5, i) < random_uniform(6, i / plain.depth) ? 0 : a[i] - 0.5f;
    plain.a = a;
    plain.a_row = plain.depth;
    plain.a_step = 1;
    plain.biases = NULL;
    set->product->multiply(&plain, all, scratch);
    for (int variant = 1; variant < 4; variant++) {
        struct product p = plain;
        p.skips_zeros = variant & 1;
        p.c_transposed = variant & 2;
        p.output = draw(arena, size, 3);
        set->product->multiply(&p, all, scratch);
        assert_guard(p.output, size, 3);
        for (size_t i = 0; i < size; i++)
            if (p.output[p.c_transposed ? i % columns * rows + i / columns : i] != plain.output[i])
                cr_assert_fail("%s, %d x %d x %d, variant %d: [%zu] differs", set->name, rows,
                               columns, p.depth, variant, i);
    }
}

static void check_product(const struct kernels *set, int rows, int columns, int depth,
                          bool transposed)
{
    struct arena arena = {0};
    size_t size = (size_t)rows * columns;
    struct product p = {
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .a = draw(&arena, (size_t)rows * depth, 1),
        .a_row = transposed ? 1 : depth,
        .a_step = transposed ? rows : 1,
        .b = draw(&arena, (size_t)depth * columns, 2),
        .b_transposed = transposed,
        .output = draw(&arena, size, 3),
        .biases = draw(&arena, columns, 4),
    };
    void *scratch = arena_alloc(&arena, set->product->scratch_bytes, 1);
    set->product->multiply(&p, (struct product_block){0, rows, 0, columns}, scratch);
    assert_guard(p.output, size, 3);
    for (size_t i = 0; i < size; i++) {
        size_t row = i / columns, column = i % columns;
        double sum = p.biases[column];
        for (int k = 0; k < depth; k++)
            sum += (double)p.a[row * p.a_row + k * p.a_step] *
                   p.b[transposed ? column * depth + k : (size_t)k * columns + column];
        if (!(fabs(p.output[i] - sum) <= 2e-7 * (2 + sqrt(depth)) * sum))
            cr_assert_fail("%s, %d x %d x %d, transposed %d: [%zu] is %g, not %g", set->name, rows,
                           columns, depth, transposed, i, p.output[i], sum);
    }

    const float *whole = p.output;
    p.output = draw(&arena, size, 3);
    for (int i = 0; i < 4; i++) {
        struct product_block quarter = {i / 2 * rows / 2, (i / 2 + 1) * rows / 2,
                                        i % 2 * columns / 2, (i % 2 + 1) * columns / 2};
        set->product->multiply(&p, quarter, scratch);
    }
    cr_assert_eq(memcmp(whole, p.output, size * sizeof(float)), 0, "the cut changed bits");
    check_variants(set, p, &arena, scratch);
    arena_free(&arena);
}

Test(product, sizes_around_every_edge)
{
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++) {
        int width = (*set)->width;
        for (int vectors = 0; vectors <= (*set)->tile_vectors + 1; vectors++)
            for (int columns = vectors * width - 1; columns <= vectors * width + 1; columns++)
                for (int rows = 1; columns > 0 && rows <= 13; rows += 1 + rows / 8)
                    check_product(*set, rows, columns, 1 + (rows * 5 + columns) % 35, rows % 2);
        for (int transposed = 0; transposed < 2; transposed++) {
            check_product(*set, 270, 5, 257, transposed);
            check_product(*set, 1, 2 * width, 600, transposed);
            check_product(*set, 7, 70, 512, transposed);
            check_product(*set, 2, 257, 129, transposed);
            check_product(*set, 600, 130, 3, transposed);
        }
    }
}

/* Whole numbers that bfloat16 holds, and whose sums are exact in any order. */
static float *draw_whole(struct arena *arena, size_t count, uint64_t key)
{
    float *values = draw(arena, count, key);
    for (size_t i = 0; i < count; i++)
        values[i] = floorf(values[i] * 64) - 32;
    return values;
}

static void check_in_bfloat16(const struct bfloat16_set *set, int rows, int columns, int depth,
                              int variant)
{
    struct arena arena = {0};
    size_t size = (size_t)rows * columns;
    float *a = draw_whole(&arena, (size_t)rows * depth, 1);
    struct product p = {
        .rows = rows,
        .columns = columns,
        .depth = depth,
        .a = a,
        .a_row = variant & 1 ? 1 : depth,
        .a_step = variant & 1 ? rows : 1,
        .b = draw_whole(&arena, (size_t)depth * columns, 2),
        .b_transposed = variant & 2,
        .output = draw(&arena, size, 3),
        .biases = draw(&arena, columns, 4),
    };
    void *scratch = arena_alloc(&arena, set->kernels->product->scratch_bytes, 1);
    a[0] = 32;
    set->kernels->product->multiply(&p, (struct product_block){0, rows, 0, columns}, scratch);
    const float *exact = p.output;

    a[0] = 32.1f; /* which is rounded to 32 */
    p.bfloat16 = set->bfloat16;
    p.output = draw(&arena, size, 3);
    int row = rows / 40, column = columns / 3;
    const struct product_block blocks[] = {
        {0, row, 0, columns}, {row, rows, 0, column}, {row, rows, column, columns}};
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        set->kernels->product->multiply(&p, blocks[i], scratch);
    assert_guard(p.output, size, 3);
    cr_assert_arr_eq(p.output, exact, size * sizeof(float), "%s, %d x %d x %d, variant %d",
                     set->bfloat16->name, rows, columns, depth, variant);
    arena_free(&arena);
}

Test(product, in_bfloat16)
{
    static const int sizes[][3] = {{1, 1, 1},    {16, 16, 32}, {17, 33, 31},
                                   {41, 230, 3}, {290, 18, 9}, {7, 70, 259}};
    for (const struct bfloat16_set *set = test_bfloat16_sets(); set->bfloat16; set++)
        for (size_t i = 0; i < COUNT_OF(sizes); i++)
            for (int variant = 0; variant < 4; variant++)
                check_in_bfloat16(set, sizes[i][0], sizes[i][1], sizes[i][2], variant);
}

static void check_update(const struct kernels *set, enum optimizer optimizer, size_t count)
{
    struct arena arena = {0};
    struct update u = {optimizer, 0.1f, 0.8f, 0.9f, 0.99f, 1e-3f, .l2 = 0.3f, .average_rate = 0.2f};
    u.gradient_scale = count % 3 ? 1 : 0.7f;
    u.decay = optimizer == OPTIMIZER_ADAMW ? 0.05f : 0;
    struct update_target t = {draw(&arena, count, 1),
                              {draw(&arena, count, 2), draw(&arena, count, 3)},
                              draw(&arena, count, 4),
                              .regularized = count % 2};
    const float *gradient = draw(&arena, count, 5);
    set->update->apply(&u, &t, gradient, 0, one_run(count));
    const float *results[] = {t.values, t.slots[0], t.slots[1], t.average};
    for (size_t i = 0; i < count; i++) {
        double w = random_uniform(1, i), m = random_uniform(2, i), v = random_uniform(3, i);
        double g = u.gradient_scale * gradient[i] + (t.regularized ? 0.3 * w : 0);
        w *= t.regularized ? 1 - u.decay : 1;
        if (optimizer_is_adam(optimizer)) {
            m = 0.9 * m + 0.1 * g;
            v = 0.99 * v + 0.01 * g * g;
            g = m / (sqrt(v) + 1e-3);
        } else if (optimizer == OPTIMIZER_MOMENTUM) {
            g = m = 0.8 * m + g;
        }
        w -= 0.1 * g;
        double expected[] = {w, m, v, 0.8 * random_uniform(4, i) + 0.2 * w};
        for (int j = 0; j < 4; j++)
            if (!(fabs(results[j][i] - expected[j]) < 1e-6))
                cr_assert_fail("%s, optimizer %d, array %d: [%zu] of %zu is %g, not %g", set->name,
                               optimizer, j, i, count, results[j][i], expected[j]);
    }
    for (int j = 0; j < 4; j++)
        assert_guard(results[j], count, j + 1);
    arena_free(&arena);
}

Test(product, optimizers)
{
    for (const struct kernels *const *set = test_kernel_sets(); *set; set++)
        for (size_t count = 1; count <= 34; count++)
            for (int optimizer = 0; optimizer <= OPTIMIZER_ADAMW; optimizer++)
                check_update(*set, optimizer, count);
}
