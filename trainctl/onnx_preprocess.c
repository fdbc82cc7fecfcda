/* Follows pipeline/fit.c, codec/resize.c, codec/transform.c and levels.c step by step. ONNX's own
 * Resize is no substitute: it has no antialiasing before opset 18, and no exact region.
 *
 * Pictures are float [height, width, channels]. Sizes and positions are doubles, as in those files,
 * so that they round the same way. */
#include "trainctl/onnx_preprocess.h"

#include <math.h>

#include "model/onnx/types.h"
#include "pipeline/fit.h"
#include "pipeline/levels.h"

enum { MAX_CONVERTED_CHANNELS = 4 };

enum td_status onnx_preprocess_check(const struct pipeline_options *options, struct td_error *err)
{
    struct shape shape = options->input.shape;
    if (shape.rank > 1 && shape.height > 1 && !options->input.sample_rate)
        return TD_OK;
    return td_fail(err, TD_BAD_USAGE,
                   "--preprocess is for models of pictures, but this one takes %s, of shape %s",
                   shape.rank == 1 ? "a list of numbers" : "a sound or a series",
                   shape_format(shape).text);
}

static const char *apply(struct onnx_graph *graph, const char *op, const char *x)
{
    return onnx_node(graph, op, &x, 1);
}

/* A double that a float holds exactly. */
static const char *number(struct onnx_graph *graph, double value)
{
    return onnx_cast(graph, onnx_float(graph, (float)value), ONNX_DOUBLE);
}

static const char *with_number(struct onnx_graph *graph, const char *op, const char *x, double y)
{
    return onnx_binary(graph, op, x, number(graph, y));
}

static const char *reshape(struct onnx_graph *graph, const char *x, const int64_t *sizes, int count)
{
    return onnx_binary(graph, "Reshape", x, onnx_integers(graph, sizes, count));
}

/* A double as a vector of one integer. */
static const char *as_index(struct onnx_graph *graph, const char *x)
{
    return reshape(graph, onnx_cast(graph, x, ONNX_INT64), INTS(1));
}

static const char *join(struct onnx_graph *graph, const char *const *vectors, int count)
{
    const char *joined = onnx_node(graph, "Concat", vectors, count);
    onnx_set_int(graph, "axis", 0);
    return joined;
}

static const char *size_of(struct onnx_graph *graph, const char *x, int axis)
{
    const char *index = onnx_cast(graph, onnx_float(graph, (float)axis), ONNX_INT64);
    return onnx_cast(graph, onnx_binary(graph, "Gather", apply(graph, "Shape", x), index),
                     ONNX_DOUBLE);
}

/* 0, 1, ... up to but without `end`. */
static const char *count_to(struct onnx_graph *graph, const char *end)
{
    const char *zero = number(graph, 0), *one = number(graph, 1);
    return onnx_node(graph, "Range", (const char *[]){zero, end, one}, 3);
}

static const char *half_of_rest(struct onnx_graph *graph, const char *whole, const char *part)
{
    return with_number(graph, "Div", onnx_binary(graph, "Sub", whole, part), 2);
}

static const char *rounded(struct onnx_graph *graph, const char *x, enum sample_type type)
{
    return sample_type_info(type).maximum ? apply(graph, "Round", x) : x;
}

/* How much of channel `from`, of `have`, goes into channel `to`, of `want`. */
static float channel_share(int have, int from, int want, int to)
{
    static const float rec601[] = {19595.f / 65536, 38470.f / 65536, 7471.f / 65536, 0};
    if (want % 2 == 0 && to == want - 1)
        return have % 2 == 0 && from == have - 1 ? 1 : 0;
    if (have < 3)
        return from == 0 ? 1 : 0;
    return want < 3 ? rec601[from] : from == to ? 1 : 0;
}

/* The picture's number of channels picks a matrix that mixes them, and an alpha to add. */
static const char *set_channels(struct onnx_graph *graph, const char *x, int want,
                                enum sample_type type)
{
    enum { MOST = MAX_CONVERTED_CHANNELS };
    float *shares = arena_alloc(&graph->arena, (size_t)want * MOST * MOST, sizeof *shares);
    float *alphas = arena_alloc(&graph->arena, (size_t)want * MOST, sizeof *alphas);
    if (!shares || !alphas)
        return x;
    for (int i = 0; i < MOST * MOST * want; i++)
        shares[i] = channel_share(i / want / MOST + 1, i / want % MOST, want, i % want);
    for (int have = 1; want % 2 == 0 && have <= MOST; have += 2)
        alphas[have * want - 1] = (float)fmax(sample_type_info(type).maximum, 1);

    const char *have = size_of(graph, x, 2), *end = as_index(graph, have);
    const char *row = onnx_cast(graph, with_number(graph, "Sub", have, 1), ONNX_INT64);
    const char *mix =
        onnx_floats(graph, "shares", shares, (struct dimensions){3, {MOST, MOST, want}});
    mix = onnx_binary(graph, "Gather", mix, row);
    const char *start = onnx_integers(graph, INTS(0));
    x = onnx_binary(graph, "MatMul", x, onnx_node(graph, "Slice", NAMES(mix, start, end)));
    if (want % 2 == 0) {
        const char *alpha =
            onnx_floats(graph, "alphas", alphas, (struct dimensions){2, {MOST, want}});
        x = onnx_binary(graph, "Add", x, onnx_binary(graph, "Gather", alpha, row));
    }
    if (want >= 3)
        return x;
    return type == SAMPLE_UINT8
               ? apply(graph, "Floor", onnx_binary(graph, "Add", x, onnx_float(graph, 0.5f)))
               : rounded(graph, x, type);
}

/* Makes `to` rows of the middle `length` rows, with a triangle filter, and swaps the two axes. */
static const char *resize_rows(struct onnx_graph *graph, const char *x, const char *length,
                               const char *to, int channels)
{
    const char *from = size_of(graph, x, 0), *step = onnx_binary(graph, "Div", length, to);
    const char *radius = with_number(graph, "Max", step, 1);
    const char *centres = reshape(graph, count_to(graph, to), INTS(-1, 1)); /* [to, 1] */
    centres = onnx_binary(graph, "Mul", with_number(graph, "Add", centres, 0.5), step);
    centres = onnx_binary(graph, "Add", half_of_rest(graph, from, length), centres);
    centres = with_number(graph, "Sub", centres, 0.5);

    const char *first = with_number(graph, "Max", onnx_binary(graph, "Sub", centres, radius), 0);
    first = onnx_cast(graph, onnx_cast(graph, first, ONNX_INT64), ONNX_DOUBLE);
    const char *taps = with_number(graph, "Add", with_number(graph, "Mul", radius, 2), 1);
    const char *rows = onnx_binary(graph, "Add", first, count_to(graph, taps)); /* [to, taps] */
    const char *inside = onnx_cast(graph, onnx_binary(graph, "Less", rows, from), ONNX_FLOAT);
    const char *distances = apply(graph, "Abs", onnx_binary(graph, "Sub", rows, centres));
    const char *weights =
        onnx_cast(graph, onnx_binary(graph, "Sub", radius, distances), ONNX_FLOAT);
    weights = onnx_binary(graph, "Mul", apply(graph, "Relu", weights), inside);
    const char *totals = onnx_binary(graph, "ReduceSum", weights, onnx_integers(graph, INTS(1)));
    weights = reshape(graph, onnx_binary(graph, "Div", weights, totals), INTS(0, 1, -1));

    rows = onnx_binary(graph, "Min", rows, with_number(graph, "Sub", from, 1));
    x = onnx_binary(graph, "Gather", apply(graph, "Flatten", x),
                    onnx_cast(graph, rows, ONNX_INT64));
    x = reshape(graph, onnx_binary(graph, "MatMul", weights, x), INTS(0, -1, channels));
    x = apply(graph, "Transpose", x);
    onnx_set_ints(graph, "perm", INTS(1, 0, 2));
    return x;
}

/* For `resize`, `center_crop` and `pad`. Arrays hold the height and then the width. */
static const char *resize(struct onnx_graph *graph, const char *x, struct shape shape, enum fit fit)
{
    const char *found[] = {size_of(graph, x, 0), size_of(graph, x, 1)};
    const char *wanted[] = {number(graph, shape.height), number(graph, shape.width)};
    const char *before[2], *after[2];
    for (int axis = 0; axis < 2; axis++) {
        const char *kept = found[axis], *filled = wanted[axis];
        if (fit == FIT_CENTER_CROP) {
            kept = onnx_binary(graph, "Mul", found[1 - axis], wanted[axis]);
            kept = onnx_binary(graph, "Div", kept, wanted[1 - axis]);
            kept = onnx_binary(graph, "Min", kept, found[axis]);
        } else if (fit == FIT_PAD) {
            filled = onnx_binary(graph, "Div", found[axis], found[1 - axis]);
            filled = apply(graph, "Round", onnx_binary(graph, "Mul", filled, wanted[1 - axis]));
            filled = onnx_binary(graph, "Min", with_number(graph, "Max", filled, 1), wanted[axis]);
            const char *bar = apply(graph, "Round", half_of_rest(graph, wanted[axis], filled));
            const char *bars = onnx_binary(graph, "Sub", wanted[axis], filled);
            before[axis] = as_index(graph, bar);
            after[axis] = as_index(graph, onnx_binary(graph, "Sub", bars, bar));
        }
        x = resize_rows(graph, x, kept, filled, shape.channels);
    }
    if (fit != FIT_PAD)
        return x;
    const char *none = onnx_integers(graph, INTS(0));
    return onnx_binary(graph, "Pad", x,
                       join(graph, NAMES(before[0], before[1], none, after[0], after[1], none)));
}

/* Too small a picture gives too small a window, which the runtime refuses to reshape. */
static const char *crop(struct onnx_graph *graph, const char *x, struct shape shape)
{
    const char *top = half_of_rest(graph, size_of(graph, x, 0), number(graph, shape.height));
    const char *left = half_of_rest(graph, size_of(graph, x, 1), number(graph, shape.width));
    top = as_index(graph, top);
    left = as_index(graph, left);
    const char *starts = join(graph, NAMES(top, left));
    const char *ends =
        onnx_binary(graph, "Add", starts, onnx_integers(graph, INTS(shape.height, shape.width)));
    return onnx_node(graph, "Slice", NAMES(x, starts, ends));
}

/* By the nearest rank, counted from the nearer end. A vector of one value. */
static const char *percentile(struct onnx_graph *graph, const char *x, double percent)
{
    bool from_top = percent > 50;
    const char *count = onnx_cast(graph, apply(graph, "Size", x), ONNX_DOUBLE);
    const char *share = with_number(graph, "Div", number(graph, rint(percent * 1000)), 1000);
    const char *rank = onnx_binary(graph, "Mul", with_number(graph, "Sub", count, 1),
                                   with_number(graph, "Div", share, 100));
    rank = apply(graph, "Round", rank);
    const char *taken =
        from_top ? onnx_binary(graph, "Sub", count, rank) : with_number(graph, "Add", rank, 1);
    const char *ends = onnx_top_k(graph, reshape(graph, x, INTS(-1)), as_index(graph, taken));
    onnx_set_int(graph, "largest", from_top);
    return apply(graph, from_top ? "ReduceMin" : "ReduceMax", ends);
}

/* Moves the picture's dark and bright levels to the ends of the stored scale. */
static const char *stretch(struct onnx_graph *graph, const char *x, struct value_range stored,
                           const char **levels)
{
    const char *dark = percentile(graph, x, LOW_PERCENTILE);
    const char *bright = percentile(graph, x, HIGH_PERCENTILE);
    const char *width = onnx_float(graph, (float)(stored.high - stored.low));
    const char *flat = onnx_binary(graph, "Equal", dark, bright);
    const char *span = onnx_binary(graph, "Sub", bright, dark);
    span = onnx_node(graph, "Where", NAMES(flat, width, span));
    bright = onnx_binary(graph, "Add", dark, span);
    *levels = join(graph, NAMES(dark, bright));
    x = onnx_binary(graph, "Sub", x, dark);
    x = onnx_binary(graph, "Mul", x, onnx_binary(graph, "Div", width, span));
    return onnx_binary(graph, "Add", x, onnx_float(graph, (float)stored.low));
}

static const char *scale(struct onnx_graph *graph, const char *x,
                         const struct tensor_options *input)
{
    struct scaling *scaling = arena_alloc(&graph->arena, 1, sizeof *scaling);
    if (!scaling)
        return x;
    scaling_init(scaling, input, tensor_type(input));
    struct dimensions each = {1, {scaling->period == 1 ? 1 : input->shape.channels}};
    x = onnx_binary(graph, "Mul", x, onnx_floats(graph, "gain", scaling->gain, each));
    return onnx_binary(graph, "Add", x, onnx_floats(graph, "offset", scaling->offset, each));
}

static const char *add_port(struct onnx_graph *graph, const struct tensor_options *input,
                            bool any_size)
{
    static const int types[SAMPLE_TYPE_COUNT] = {
        [SAMPLE_UINT8] = ONNX_UINT8,   [SAMPLE_INT8] = ONNX_INT8,
        [SAMPLE_UINT16] = ONNX_UINT16, [SAMPLE_INT16] = ONNX_INT16,
        [SAMPLE_UINT32] = ONNX_UINT32, [SAMPLE_INT32] = ONNX_INT32,
        [SAMPLE_INT64] = ONNX_INT64,   [SAMPLE_FLOAT16] = ONNX_FLOAT16,
        [SAMPLE_FLOAT32] = ONNX_FLOAT, [SAMPLE_FLOAT64] = ONNX_DOUBLE,
    };
    struct shape shape = input->shape;
    struct onnx_port port = {
        "input",
        {4, {1, shape.height, shape.width, shape.channels}},
        {NULL, any_size ? "height" : NULL, any_size ? "width" : NULL,
         shape.channels <= MAX_CONVERTED_CHANNELS ? "channels" : NULL},
    };
    onnx_typed_input(graph, &port, types[tensor_type(input)]);
    return onnx_cast(graph, port.name, ONNX_FLOAT);
}

struct export_input onnx_preprocess(struct onnx_graph *graph, bool free_size, const void *context)
{
    const struct pipeline_options *options = context;
    const struct tensor_options *input = &options->input;
    struct shape shape = input->shape;
    enum sample_type type = tensor_type(input);
    const char *batch_axis = onnx_integers(graph, INTS(0)), *levels = NULL;
    const char *x = add_port(graph, input, free_size || options->fit != FIT_EXACT);
    x = onnx_binary(graph, "Squeeze", x, batch_axis);
    if (shape.channels <= MAX_CONVERTED_CHANNELS)
        x = set_channels(graph, x, shape.channels, type);
    if (fit_resizes(options->fit))
        x = rounded(graph, resize(graph, x, shape, options->fit), type);
    if (options->normalize == NORMALIZE_PERCENTILE)
        x = stretch(graph, x, scaling_stored_range(input, type), &levels);
    if (options->fit == FIT_CROP && !free_size)
        x = crop(graph, x, shape);
    x = free_size ? onnx_binary(graph, "Unsqueeze", x, batch_axis)
                  : reshape(graph, x, INTS(1, shape.height, shape.width, shape.channels));
    bool stretches_target = !options->classes && shape_is_spatial(options->target.shape);
    return (struct export_input){scale(graph, x, input), stretches_target ? levels : NULL};
}
