/* The packed filter is [point][panel][input][output in the panel]. */
#include "model/kernels/conv/winograd.h"

#include <string.h>

#include "model/kernels/conv/squares.h"

enum {
    BLOCK_SQUARES = 24,
    LEARNING_BLOCK_SQUARES = 32,
    SLICE_CHANNELS = 128,
    LEARNING_SLICE_CHANNELS = 64,
    LEAST_PART_SQUARES = 48,
    /* Products in bfloat16 take half the time, and the same bytes hold twice the squares. */
    PAIRED_LEARNING_BLOCK_SQUARES = 64,
    PAIRED_LEAST_PART_SQUARES = 192,
    LEAST_TASK_SQUARES = 18, /* enough to repay reading the filter */
    PACK_SIDE = LINE_FLOATS, /* inputs and outputs that are packed at a time */
};

bool winograd_applies(const struct correlation *c)
{
    return correlation_is_dense(c) && c->y.stride == 1 && c->x.stride == 1 &&
           c->y.taps == c->x.taps && (c->y.taps == 3 || c->y.taps == 5);
}

int winograd_count_parts(const struct winograd_plan *plan, int count)
{
    ptrdiff_t squares = count_squares(&plan->correlation, count);
    int tasks = tasks_worth((double)squares * WINOGRAD_POINTS * plan->padded_inputs *
                            plan->correlation.output_channels);
    ptrdiff_t wanted = divide_up(tasks, plan->slices);
    if (!plan->learns)
        return power_of_two_within(smaller(wanted, squares / LEAST_TASK_SQUARES));
    int least = plan->bfloat16 ? PAIRED_LEAST_PART_SQUARES : LEAST_PART_SQUARES;
    ptrdiff_t most = larger(squares / least, smaller(2, squares / LEAST_TASK_SQUARES));
    return gradient_sums_parts(&plan->sums, smaller(wanted, most));
}

ptrdiff_t winograd_count_blocks(const struct winograd_plan *plan, struct range part)
{
    return divide_up(part.count, plan->block_squares);
}

static ptrdiff_t layer_input_point(const struct winograd_plan *plan)
{
    return odd_lines(plan->block_squares * count_words(plan->bfloat16, plan->slice_channels));
}

struct winograd_plan winograd_plan_of(const struct kernels *kernels,
                                      const struct bfloat16_kernels *bfloat16,
                                      const struct correlation *c, bool learns, int max_batch)
{
    int side = square_side(c);
    ptrdiff_t padded_outputs = round_up(c->output_channels, kernels->width);
    struct winograd_plan plan = {
        .kernels = kernels,
        .bfloat16 = bfloat16,
        .correlation = *c,
        .side = side,
        .squares_y = divide_up(c->y.outputs, side),
        .squares_x = divide_up(c->x.outputs, side),
        .block_squares = !learns    ? BLOCK_SQUARES
                         : bfloat16 ? PAIRED_LEARNING_BLOCK_SQUARES
                                    : LEARNING_BLOCK_SQUARES,
        .padded_inputs = round_up(c->input_channels, kernels->width),
        .filter_point = odd_lines(count_words(bfloat16, c->input_channels) * padded_outputs),
        .learns = learns,
    };
    int panels = count_panels(kernels, c->output_channels);
    int slice_panels = (learns ? LEARNING_SLICE_CHANNELS : SLICE_CHANNELS) / panel_columns(kernels);
    plan.slices = divide_up(panels, slice_panels);
    plan.slice_channels = divide_up(panels, plan.slices) * panel_columns(kernels);
    if (padded_outputs > (ptrdiff_t)panels * panel_columns(kernels))
        plan.slice_channels += kernels->width;
    plan.slice_channels = smaller(plan.slice_channels, padded_outputs);
    plan.block_point =
        odd_lines(plan.block_squares * larger(plan.padded_inputs, plan.slice_channels));
    reserve(&plan.packed_bytes, WINOGRAD_POINTS * plan.filter_point * sizeof(float));

    size_t *size = &plan.worker_bytes, point_bytes = plan.block_point * sizeof(float);
    plan.patches_at = reserve(size, 2 * plan.block_squares * sizeof(struct patch));
    plan.zeros_at = reserve(size, patch_row_bytes(c));
    plan.spectra_at = reserve(size, (WINOGRAD_POINTS + 1) * point_bytes);
    if (learns) {
        /* Rows of the sums are the adjoint's outputs, so vectors run along the layer's outputs. */
        struct correlation exchanged = correlation_exchanged(c);
        plan.sums = gradient_sums_of(kernels, &exchanged, c->input_channels);
        plan.shared_bytes =
            winograd_count_parts(&plan, max_batch) * plan.sums.part_floats * sizeof(float);
        plan.gradient_point = odd_lines((ptrdiff_t)plan.slice_channels * plan.padded_inputs);
        plan.squares_at = reserve(size, WINOGRAD_POINTS * layer_input_point(&plan) * sizeof(float));
        plan.pairs_at = reserve(size, over_squares_bytes(bfloat16, plan.block_squares,
                                                         plan.slice_channels, plan.padded_inputs));
        plan.gradient_at = reserve(size, WINOGRAD_POINTS * plan.gradient_point * sizeof(float));
    }
    return plan;
}

static void pack_task(void *context, int task, int worker)
{
    (void)worker;
    const struct winograd_packing *job = context;
    const struct kernels *kernels = job->plan->kernels;
    const struct bfloat16_kernels *bfloat16 = job->plan->bfloat16;
    const struct correlation *c = &job->plan->correlation;
    int across = divide_up(c->output_channels, PACK_SIDE), side = c->y.taps;
    struct range inputs = range_piece(c->input_channels, task / across, job->task_inputs);
    struct range outputs = range_piece(c->output_channels, task % across, PACK_SIDE);

    _Alignas(64) float taps[5 * 5][PACK_SIDE + 1][PACK_SIDE];
    if (outputs.count < PACK_SIDE)
        memset(taps, 0, sizeof taps);
    const float *corner = job->weights + c->filter.origin + inputs.first * c->filter.input +
                          outputs.first * c->filter.output;
    for (int y = 0; y < side; y++) {
        for (int x = 0; x < side; x++) {
            struct matrix_view from = {corner + y * c->filter.row + x * c->filter.column,
                                       c->filter.input, c->filter.output};
            kernels->conv->copy(taps[y * side + x][0], PACK_SIDE, from, inputs.count,
                                outputs.count);
        }
    }

    for (int done = 0, columns; done < outputs.count; done += columns) {
        ptrdiff_t first = outputs.first + done;
        int panels = count_panels(kernels, c->output_channels);
        struct range panel =
            panel_share(kernels, c->output_channels,
                        smaller(first / panel_columns(kernels), panels - 1), panels);
        ptrdiff_t padded = padded_columns(kernels, panel.count);
        columns = smaller(outputs.count - done, range_end(panel) - first);
        float *to = job->packed + panel.first * count_words(bfloat16, c->input_channels) +
                    count_words(bfloat16, inputs.first) * padded + (first - panel.first);
        factor_kernels(kernels, bfloat16)
            ->winograd_filter(&(struct small_filters){&taps[0][0][done], PACK_SIDE,
                                                      sizeof taps[0] / sizeof(float), inputs.count,
                                                      side, columns},
                              (struct spectra){to, job->plan->filter_point, padded});
    }
}

struct pool_loop winograd_pack_loop(struct winograd_packing *packing, const struct pool *pool)
{
    const struct correlation *c = &packing->plan->correlation;
    int across = divide_up(c->output_channels, PACK_SIDE);
    bool few = 2 * across * divide_up(c->input_channels, PACK_SIDE) < pool_width(pool);
    packing->task_inputs = few ? PACK_SIDE / 2 : PACK_SIDE;
    int tasks = divide_up(c->input_channels, packing->task_inputs) * across;
    return (struct pool_loop){tasks, pack_task, packing};
}

void winograd_pack(const struct winograd_plan *plan, struct pool *pool, const float *weights,
                   float *packed)
{
    struct winograd_packing packing = {.plan = plan, .weights = weights, .packed = packed};
    struct pool_loop loop = winograd_pack_loop(&packing, pool);
    pool_run_together(pool, &loop, 1);
}

struct job {
    const struct winograd_plan *plan;
    const struct conv_team *team;
    const struct winograd_pass *pass;
    int parts, slices;
};

/* A task's view of its current block of squares. */
struct block {
    const struct winograd_plan *plan;
    const struct winograd_pass *pass;
    struct patches patches, squares;
    const float *zeros;
    /* The products for point p take the place of the inputs for p - 1, which are still in cache. */
    struct spectra inputs, products;
    struct spectra layer_inputs, gradient;
    float *pairs;
    struct lookahead *ahead;
    int pooling; /* 1 if the store halves the output, else 0 */
};

static const float *filter_at(const struct block *b, int point)
{
    return b->pass->filter + point * b->plan->filter_point +
           b->squares.first_channel * count_words(b->plan->bfloat16, b->patches.channels);
}

static void multiply_by_filter(const struct block *b, int point)
{
    const struct conv_kernels *factors = factor_kernels(b->plan->kernels, b->plan->bfloat16);
    factors->winograd_multiply(&(struct point_product){
        .a = {spectrum_at(b->inputs, point), b->inputs.row, 1},
        .rows = b->squares.count,
        .depth = count_words(b->plan->bfloat16, b->patches.channels),
        .columns = b->squares.channels,
        .b = filter_at(b, point),
        .c = spectrum_at(b->products, point),
        .c_row = b->products.row,
        .ahead = b->ahead,
    });
}

static void add_to_gradient(const struct block *b, int point, bool accumulate)
{
    struct point_product product = {
        .a = {spectrum_at(b->layer_inputs, point), 1, b->layer_inputs.row},
        .rows = b->squares.channels,
        .depth = b->squares.count,
        .columns = b->patches.channels,
        .b = spectrum_at(b->inputs, point),
        .b_row = b->inputs.row,
        .c = spectrum_at(b->gradient, point),
        .c_row = b->gradient.row,
        .accumulate = accumulate,
        .ahead = b->ahead,
    };
    multiply_over_squares(b->plan->kernels, b->plan->bfloat16, product, b->pairs);
}

/* What lies under some squares in a tensor where they are `side` apart, with a margin. */
static void foresee_squares(const struct block *b, const struct images *images,
                            struct range squares, int side, int margin)
{
    const struct winograd_plan *plan = b->plan;
    for (ptrdiff_t at = squares.first, count; images->values && at < range_end(squares);
         at += count) {
        ptrdiff_t row = at / plan->squares_x, x = at % plan->squares_x;
        count = smaller(range_end(squares) - at, plan->squares_x - x);
        /* The upper rows were read for the squares above. */
        struct range rows = {row % plan->squares_y * side + margin, side};
        if (rows.first == margin)
            rows = (struct range){0, side + margin};
        lookahead_add_pixels(b->ahead, images, row / plan->squares_y, rows,
                             (struct range){x * side, count * side});
    }
}

/* What this block will store, and what the next will read. */
static void foresee(const struct block *b, struct range squares, bool whole_pixels)
{
    const struct winograd_plan *plan = b->plan;
    const struct winograd_pass *pass = b->pass;
    const struct correlation *c = &plan->correlation;
    struct range next = {range_end(squares), squares.count};
    struct images input = {pass->input, pass->count,       c->y.inputs,
                           c->x.inputs, c->input_channels, ALL_CHANNELS};
    struct images output = {NULL,
                            pass->count,
                            c->y.outputs >> b->pooling,
                            c->x.outputs >> b->pooling,
                            c->output_channels,
                            ALL_CHANNELS};
    lookahead_clear(b->ahead);
    foresee_squares(b, &input, next, plan->side, c->y.taps - 1 - c->y.padding);
    if (whole_pixels) {
        output.values = plan->learns ? pass->layer_input : NULL;
        foresee_squares(b, &output, next, plan->side, 0);
    }
    if (whole_pixels && pass->store) {
        output.values = pass->store->values;
        foresee_squares(b, &output, squares, plan->side >> b->pooling, 0);
        output.values = plan->learns ? NULL : conv_store_companion(pass->store);
        foresee_squares(b, &output, squares, plan->side >> b->pooling, 0);
    }
}

static ptrdiff_t count_block_tiles(const struct block *b)
{
    const struct kernels *kernels = b->plan->kernels;
    ptrdiff_t points = WINOGRAD_POINTS, tiles = 0;
    if (b->pass->store)
        tiles += count_tiles(kernels, points * b->squares.count, b->squares.channels);
    if (b->plan->learns)
        tiles += count_tiles(kernels, points * b->squares.channels, b->patches.channels);
    return tiles;
}

static void run_block(const struct block *b, bool first)
{
    const struct winograd_pass *pass = b->pass;
    const struct conv_kernels *factors = factor_kernels(b->plan->kernels, b->plan->bfloat16);
    factors->winograd_input(pass->input, &b->patches, b->zeros, b->inputs);
    if (b->plan->learns)
        factors->winograd_output_adjoint(pass->layer_input, &b->squares, b->zeros, b->layer_inputs);
    for (int point = 0; point < WINOGRAD_POINTS; point++) {
        if (pass->store)
            multiply_by_filter(b, point);
        if (b->plan->learns)
            add_to_gradient(b, point, !first);
    }
    if (pass->store)
        b->plan->kernels->conv->winograd_output(b->products, &b->squares, pass->store);
}

static struct block block_for(const struct job *job, int worker)
{
    const struct winograd_plan *plan = job->plan;
    const struct correlation *c = &plan->correlation;
    int pooling = job->pass->store && job->pass->store->pools;
    float *spectra = team_scratch(job->team, worker, plan->spectra_at);
    return (struct block){
        .plan = plan,
        .pass = job->pass,
        .zeros = memset(team_scratch(job->team, worker, plan->zeros_at), 0, patch_row_bytes(c)),
        .inputs = {spectra + plan->block_point, plan->block_point,
                   count_words(plan->bfloat16, plan->padded_inputs)},
        .products = {spectra, plan->block_point, plan->slice_channels},
        .layer_inputs = {team_scratch(job->team, worker, plan->squares_at), layer_input_point(plan),
                         count_words(plan->bfloat16, plan->slice_channels)},
        .gradient = {team_scratch(job->team, worker, plan->gradient_at), plan->gradient_point,
                     plan->padded_inputs},
        .pairs = team_scratch(job->team, worker, plan->pairs_at),
        .pooling = pooling,
    };
}

static void finish_part(const struct block *b, float *part)
{
    const struct gradient_sums *sums = &b->plan->sums;
    float *first = part + (ptrdiff_t)b->squares.first_channel * sums->padded;
    b->plan->kernels->conv->winograd_filter_adjoint(
        b->gradient, &(struct small_filters){first, sums->padded, sums->tap_floats,
                                             b->squares.channels, sums->taps_y, sums->columns});
}

static void run_task(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct winograd_plan *plan = job->plan;
    int part = task / job->slices, slice = task % job->slices;
    struct lookahead ahead;
    struct block block = block_for(job, worker);
    struct patch *room = team_scratch(job->team, worker, plan->patches_at);
    struct range outputs =
        panel_share(plan->kernels, plan->correlation.output_channels, slice, job->slices);
    block.ahead = &ahead;
    float *sums = plan->learns ? gradient_sums_part(&plan->sums, job->team, part) : NULL;

    ptrdiff_t total = count_squares(&plan->correlation, job->pass->count);
    struct range own = squares_share((struct range){0, total}, part, job->parts);
    ptrdiff_t blocks = winograd_count_blocks(plan, own);
    for (ptrdiff_t i = 0; i < blocks; i++) {
        struct range squares = squares_share(own, i, blocks);
        if (sums && slice == 0)
            gradient_sums_add_biases(&plan->sums, sums, job->pass->targets, squares, total, i == 0);
        struct square_list list = list_squares(&plan->correlation, squares, block.pooling, room);
        block.patches = list.inputs;
        block.squares = list.outputs;
        block.squares.first_channel = outputs.first;
        block.squares.channels = outputs.count;
        foresee(&block, squares, job->slices == 1);
        if (sums && i == blocks - 1 && job->slices == 1)
            lookahead_add(&ahead, sums, (struct range){0, plan->sums.biases_at});
        lookahead_pace(&ahead, count_block_tiles(&block));
        run_block(&block, i == 0);
    }
    if (sums)
        finish_part(&block, sums);
}

void winograd_run(const struct winograd_plan *plan, const struct conv_team *team,
                  const struct winograd_pass *pass)
{
    struct job job = {plan, team, pass, winograd_count_parts(plan, pass->count), plan->slices};
    int panels = count_panels(plan->kernels, plan->correlation.output_channels);
    job.slices = team_slices_for_all(team, job.parts, job.slices, panels);
    pool_run(team->pool, job.parts * job.slices, run_task, &job);
    if (plan->learns)
        gradient_sums_finish(&plan->sums, team, pass->targets, job.parts);
}
