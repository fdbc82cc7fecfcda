/* The data are small whole numbers, which bfloat16 holds exactly. So direct sums must be equal,
 * whatever their order. */
#include "model/kernels/conv/self_check.h"

#include <math.h>

#include "base/arena.h"
#include "base/log.h"
#include "base/random.h"
#include "model/kernels/conv/convolution.h"

/* Whole tiles and parts of tiles in each direction, and an image and a channel without a partner.
 */
enum { IMAGES = 3, SIDE = 5, TAPS = 3, INPUTS = 35, OUTPUTS = 72 };
enum {
    INPUT_FLOATS = IMAGES * SIDE * SIDE * INPUTS,
    OUTPUT_FLOATS = IMAGES * SIDE * SIDE * OUTPUTS,
    WEIGHT_FLOATS = TAPS * TAPS * INPUTS * OUTPUTS,
    ALL_FLOATS = INPUT_FLOATS + OUTPUT_FLOATS + WEIGHT_FLOATS,
};

/* Of the largest result. Winograd's transforms give fractions, which are rounded. */
#define WINOGRAD_TOLERANCE 0.05f

struct check {
    struct arena arena;
    struct pool *pool;
    float *data; /* the input, the output's gradient and the weights */
};

static void *scratch_of(struct check *check, size_t forward_bytes, size_t backward_bytes)
{
    return arena_alloc(&check->arena, larger(forward_bytes, backward_bytes), 1);
}

/* The input's gradient, the output and the weights' gradient; NULL without memory. */
static const float *convolve(struct check *check, const struct kernels *kernels,
                             const struct bfloat16_kernels *bfloat16, enum conv_algorithm algorithm)
{
    struct conv_axis axis = {SIDE, SIDE, TAPS, 1, TAPS / 2, 1};
    struct conv_request request = {.kernels = kernels,
                                   .bfloat16 = bfloat16,
                                   .correlation = correlation_of(axis, axis, INPUTS, OUTPUTS, 1),
                                   .max_batch = IMAGES,
                                   .input_gradient = true,
                                   .learns = true};
    bool pairs = bfloat16 != NULL;
    struct convolution conv;
    convolution_plan(&conv, &request,
                     (struct conv_choice){algorithm, algorithm, .bfloat16 = {pairs, pairs, pairs}});
    struct conv_team team = {
        .pool = check->pool,
        .shared_scratch = scratch_of(check, conv.forward_shared_bytes, conv.backward_shared_bytes),
        .worker_scratch = scratch_of(check, conv.forward_worker_bytes, conv.backward_worker_bytes),
    };
    float *results = arena_alloc(&check->arena, ALL_FLOATS, sizeof(float));
    if (check->arena.failed)
        return NULL;
    struct conv_filter filter = {.weights = check->data + INPUT_FLOATS + OUTPUT_FLOATS};
    convolution_forward(&conv, &team, filter, check->data, IMAGES,
                        &(struct conv_store){.values = results + INPUT_FLOATS});
    convolution_backward(
        &conv, &team, filter,
        &(struct conv_backward){.input = check->data,
                                .output_gradient = check->data + INPUT_FLOATS,
                                .count = IMAGES,
                                .input_gradient = {.values = results},
                                .weight_gradient = results + INPUT_FLOATS + OUTPUT_FLOATS});
    return results;
}

static bool agree(const float *expected, const float *found, float tolerance)
{
    if (!expected || !found)
        return false;
    float largest = 0;
    for (int i = 0; i < ALL_FLOATS; i++)
        largest = fmaxf(largest, fabsf(expected[i]));
    for (int i = 0; i < ALL_FLOATS; i++)
        if (!(fabsf(found[i] - expected[i]) <= tolerance * largest))
            return false;
    return true;
}

static bool all_agree(struct check *check, const struct kernels *kernels,
                      const struct bfloat16_kernels *bfloat16)
{
    for (int i = 0; i < ALL_FLOATS; i++)
        check->data[i] = (float)random_below(1, i, 17) - 8;
    const float *expected = convolve(check, kernels_find("portable"), NULL, CONV_DIRECT);
    return agree(expected, convolve(check, kernels, bfloat16, CONV_DIRECT), 0) &&
           (!bfloat16->conv.winograd_multiply ||
            agree(expected, convolve(check, kernels, bfloat16, CONV_WINOGRAD), WINOGRAD_TOLERANCE));
}

bool conv_self_check(const struct kernels *kernels, const struct bfloat16_kernels *bfloat16)
{
    struct check check = {0};
    struct td_error err;
    check.data = arena_alloc(&check.arena, ALL_FLOATS, sizeof(float));
    bool ready = check.data && pool_create(1, &check.pool, &err) == TD_OK;
    bool passed = ready && all_agree(&check, kernels, bfloat16);
    if (!passed)
        log_warning("Not using %s: %s", bfloat16->name,
                    ready && !check.arena.failed
                        ? "its results differ from those of the portable kernels"
                        : "there is no memory to check it");
    pool_destroy(check.pool);
    arena_free(&check.arena);
    return passed;
}
