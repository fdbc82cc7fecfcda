/* The packed filter is [point][panel][input][output in the panel], then a row of zeros. */
#include "model/kernels/conv/winograd.h"

#include <string.h>

enum {
    BLOCK_SQUARES = 24,
    LEARNING_BLOCK_SQUARES = 36,
    SLICE_CHANNELS = 128,
    LEARNING_SLICE_CHANNELS = 64,
    LEAST_PART_SQUARES = 48,
    LEAST_TASK_SQUARES = 12, /* enough to repay reading the filter */
    PACK_SIDE = LINE_FLOATS, /* inputs and outputs that are packed at a time */
};

bool winograd_applies(const struct correlation *c)
{
    return c->y.stride == 1 && c->x.stride == 1 && c->y.taps == c->x.taps &&
           (c->y.taps == 3 || c->y.taps == 5);
}

/* An odd number of lines, so that the 36 points do not compete for the same cache sets. */
static ptrdiff_t point_stride(ptrdiff_t floats)
{
    return (divide_up(floats, LINE_FLOATS) | 1) * LINE_FLOATS;
}

static ptrdiff_t count_squares(const struct winograd_plan *plan, int count)
{
    return (ptrdiff_t)count * plan->squares_y * plan->squares_x;
}

static int count_parts(const struct winograd_plan *plan, int count)
{
    ptrdiff_t squares = count_squares(plan, count);
    int tasks = tasks_worth((double)squares * WINOGRAD_POINTS * plan->padded_inputs *
                            plan->correlation.output_channels);
    ptrdiff_t wanted = divide_up(tasks, plan->slices);
    if (!plan->learns)
        return power_of_two_within(smaller(wanted, squares / LEAST_TASK_SQUARES));
    ptrdiff_t most = larger(squares / LEAST_PART_SQUARES, smaller(2, squares / LEAST_TASK_SQUARES));
    return gradient_sums_parts(&plan->sums, smaller(wanted, most));
}

/* Rows of the sums are the adjoint's outputs, so that vectors run along the layer's outputs. */
static struct gradient_sums sums_for(const struct kernels *kernels, struct correlation c)
{
    struct correlation swapped = c;
    swapped.input_channels = c.output_channels;
    swapped.output_channels = c.input_channels;
    swapped.filter.input = c.filter.output;
    swapped.filter.output = c.filter.input;
    return gradient_sums_of(kernels, &swapped, c.input_channels);
}

struct winograd_plan winograd_plan_of(const struct kernels *kernels, const struct correlation *c,
                                      bool learns, int max_batch)
{
    int side = WINOGRAD_SIDE + 1 - c->y.taps;
    ptrdiff_t padded_outputs = round_up(c->output_channels, kernels->width);
    struct winograd_plan plan = {
        .kernels = kernels,
        .correlation = *c,
        .side = side,
        .squares_y = divide_up(c->y.outputs, side),
        .squares_x = divide_up(c->x.outputs, side),
        .block_squares = learns ? LEARNING_BLOCK_SQUARES : BLOCK_SQUARES,
        .slice_channels =
            smaller(padded_outputs, learns ? LEARNING_SLICE_CHANNELS : SLICE_CHANNELS),
        .padded_inputs = round_up(c->input_channels, kernels->width),
        .filter_point = point_stride(c->input_channels * padded_outputs),
        .learns = learns,
    };
    plan.slices = divide_up(c->output_channels, plan.slice_channels);
    plan.block_point =
        point_stride(plan.block_squares * larger(plan.padded_inputs, plan.slice_channels));
    ptrdiff_t zeros = WINOGRAD_SIDE * larger(c->input_channels, c->output_channels);
    reserve(&plan.packed_bytes, (WINOGRAD_POINTS * plan.filter_point + zeros) * sizeof(float));

    size_t *size = &plan.worker_bytes, point_bytes = plan.block_point * sizeof(float);
    plan.patches_at = reserve(size, 2 * plan.block_squares * sizeof(struct patch));
    plan.tables_at =
        reserve(size, (2 * plan.block_squares + larger(c->input_channels, plan.slice_channels)) *
                          sizeof(ptrdiff_t));
    plan.spectra_at = reserve(size, (WINOGRAD_POINTS + 1) * point_bytes);
    if (learns) {
        plan.sums = sums_for(kernels, *c);
        plan.shared_bytes = count_parts(&plan, max_batch) * plan.sums.part_floats * sizeof(float);
        plan.gradient_point = point_stride((ptrdiff_t)plan.slice_channels * plan.padded_inputs);
        plan.squares_at =
            reserve(size, WINOGRAD_POINTS * point_stride(plan.block_squares * plan.slice_channels) *
                              sizeof(float));
        plan.gradient_at = reserve(size, WINOGRAD_POINTS * plan.gradient_point * sizeof(float));
    }
    return plan;
}

struct packing {
    const struct winograd_plan *plan;
    const float *weights;
    float *packed;
};

static void pack_task(void *context, int task, int worker)
{
    (void)worker;
    const struct packing *job = context;
    const struct kernels *kernels = job->plan->kernels;
    const struct correlation *c = &job->plan->correlation;
    int across = divide_up(c->output_channels, PACK_SIDE), side = c->y.taps;
    struct range inputs = range_piece(c->input_channels, task / across, PACK_SIDE);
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
        struct range panel =
            range_piece(c->output_channels, first / panel_columns(kernels), panel_columns(kernels));
        ptrdiff_t padded = round_up(panel.count, kernels->width);
        columns = smaller(outputs.count - done, panel.count);
        float *to = job->packed + panel.first * c->input_channels + inputs.first * padded +
                    (first - panel.first);
        kernels->conv->winograd_filter(&(struct small_filters){&taps[0][0][done], PACK_SIDE,
                                                               sizeof taps[0] / sizeof(float),
                                                               inputs.count, side, columns},
                                       (struct spectra){to, job->plan->filter_point, padded});
    }
}

void winograd_pack(const struct winograd_plan *plan, struct pool *pool, const float *weights,
                   float *packed)
{
    const struct correlation *c = &plan->correlation;
    int tasks = divide_up(c->input_channels, PACK_SIDE) * divide_up(c->output_channels, PACK_SIDE);
    pool_run(pool, tasks, pack_task, &(struct packing){plan, weights, packed});
}

struct job {
    const struct winograd_plan *plan;
    const struct conv_team *team;
    const struct winograd_pass *pass;
    int parts;
};

/* A task's view of its current block of squares. */
struct block {
    const struct winograd_plan *plan;
    const struct winograd_pass *pass;
    struct patch *patch_items, *square_items;
    struct patches patches, squares;
    /* The products for point p take the place of the inputs for p - 1, which are still in cache. */
    struct spectra inputs, products;
    struct spectra layer_inputs, gradient;
    ptrdiff_t *input_rows, *layer_input_rows, *counting; /* tables for conv_product */
};

static struct patch patch_at(ptrdiff_t image, int y, int x, int side, int height, int width,
                             int channels)
{
    return (struct patch){
        .offset = ((image * height + y) * width + x) * channels,
        .top = larger(0, -y),
        .bottom = smaller(side, height - y),
        .left = larger(0, -x),
        .right = smaller(side, width - x),
    };
}

static void list_squares(struct block *b, struct range squares)
{
    const struct winograd_plan *plan = b->plan;
    const struct correlation *c = &plan->correlation;
    ptrdiff_t row = squares.first / plan->squares_x, image = row / plan->squares_y;
    int y = row % plan->squares_y * plan->side, x = squares.first % plan->squares_x * plan->side;
    for (int t = 0; t < squares.count; t++) {
        b->patch_items[t] = patch_at(image, y - c->y.padding, x - c->x.padding, WINOGRAD_SIDE,
                                     c->y.inputs, c->x.inputs, c->input_channels);
        b->square_items[t] =
            patch_at(image, y, x, plan->side, c->y.outputs, c->x.outputs, c->output_channels);
        x += plan->side;
        if (x >= c->x.outputs) {
            x = 0;
            y += plan->side;
        }
        if (y >= c->y.outputs) {
            y = 0;
            image++;
        }
    }
    b->patches.count = b->squares.count = squares.count;
}

static void multiply_by_filter(const struct block *b, int point)
{
    const struct kernels *kernels = b->plan->kernels;
    int inputs = b->plan->correlation.input_channels;
    const float *filter = b->pass->packed + point * b->plan->filter_point;
    struct conv_product product = {
        .a = b->inputs.values + point * b->inputs.point,
        .rows = b->input_rows,
        .steps = b->counting,
        .row_count = b->squares.count,
        .depth = inputs,
        .c_row = b->products.row,
    };
    for (int done = 0; done < b->squares.channels; done += product.columns) {
        product.columns = smaller(panel_columns(kernels), b->squares.channels - done);
        product.b = filter + (ptrdiff_t)(b->squares.first_channel + done) * inputs;
        product.b_row = (product.columns + kernels->width - 1) & -kernels->width;
        product.c = b->products.values + point * b->products.point + done;
        kernels->conv->multiply(&product);
    }
}

static void add_to_gradient(const struct block *b, int point, bool accumulate)
{
    const struct kernels *kernels = b->plan->kernels;
    struct conv_product product = {
        .a = b->layer_inputs.values + point * b->layer_inputs.point,
        .rows = b->counting,
        .steps = b->layer_input_rows,
        .row_count = b->squares.channels,
        .depth = b->squares.count,
        .b_row = b->inputs.row,
        .c_row = b->gradient.row,
        .accumulate = accumulate,
    };
    for (int done = 0; done < b->patches.channels; done += product.columns) {
        product.columns = smaller(panel_columns(kernels), b->patches.channels - done);
        product.b = b->inputs.values + point * b->inputs.point + done;
        product.c = b->gradient.values + point * b->gradient.point + done;
        kernels->conv->multiply(&product);
    }
}

static void run_block(const struct block *b, bool first)
{
    const struct winograd_pass *pass = b->pass;
    const struct conv_kernels *conv = b->plan->kernels->conv;
    const float *zeros = pass->packed + WINOGRAD_POINTS * b->plan->filter_point;
    conv->winograd_input(pass->input, &b->patches, zeros, b->inputs);
    if (b->plan->learns)
        conv->winograd_output_adjoint(pass->layer_input, &b->squares, zeros, b->layer_inputs);
    for (int point = 0; point < WINOGRAD_POINTS; point++) {
        if (pass->store)
            multiply_by_filter(b, point);
        if (b->plan->learns)
            add_to_gradient(b, point, !first);
    }
    if (pass->store)
        conv->winograd_output(b->products, &b->squares, pass->store);
}

static struct block block_for(const struct job *job, int slice, int worker)
{
    const struct winograd_plan *plan = job->plan;
    const struct correlation *c = &plan->correlation;
    struct range outputs = range_piece(c->output_channels, slice, plan->slice_channels);
    struct patch *items = team_scratch(job->team, worker, plan->patches_at);
    ptrdiff_t *tables = team_scratch(job->team, worker, plan->tables_at);
    float *spectra = team_scratch(job->team, worker, plan->spectra_at);
    struct block b = {
        .plan = plan,
        .pass = job->pass,
        .patch_items = items,
        .square_items = items + plan->block_squares,
        .patches = {items, 0, WINOGRAD_SIDE, (ptrdiff_t)c->x.inputs * c->input_channels,
                    c->input_channels, 0, c->input_channels},
        .squares = {items + plan->block_squares, 0, plan->side,
                    (ptrdiff_t)c->x.outputs * c->output_channels, c->output_channels, outputs.first,
                    outputs.count},
        .inputs = {spectra + plan->block_point, plan->block_point, plan->padded_inputs},
        .products = {spectra, plan->block_point, plan->slice_channels},
        .layer_inputs = {team_scratch(job->team, worker, plan->squares_at),
                         point_stride(plan->block_squares * plan->slice_channels),
                         plan->slice_channels},
        .gradient = {team_scratch(job->team, worker, plan->gradient_at), plan->gradient_point,
                     plan->padded_inputs},
        .input_rows = tables,
        .layer_input_rows = tables + plan->block_squares,
        .counting = tables + 2 * plan->block_squares,
    };
    for (int t = 0; t < plan->block_squares; t++) {
        b.input_rows[t] = t * b.inputs.row;
        b.layer_input_rows[t] = t * b.layer_inputs.row;
    }
    for (int i = 0; i < larger(c->input_channels, plan->slice_channels); i++)
        b.counting[i] = i;
    return b;
}

static void finish_part(const struct job *job, const struct block *b, int part)
{
    const struct gradient_sums *sums = &job->plan->sums;
    ptrdiff_t row = (ptrdiff_t)sums->taps_y * sums->taps_x * sums->padded;
    float *first = gradient_sums_part(sums, job->team, part) + b->squares.first_channel * row;
    job->plan->kernels->conv->winograd_filter_adjoint(
        b->gradient, &(struct small_filters){first, row, sums->padded, b->squares.channels,
                                             sums->taps_y, sums->columns});
}

static void run_task(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct winograd_plan *plan = job->plan;
    int part = task / plan->slices, slice = task % plan->slices;
    struct block block = block_for(job, slice, worker);

    /* Shared out in pairs, because tiles have an even number of rows. */
    ptrdiff_t squares = count_squares(plan, job->pass->count);
    struct range pairs = range_share((struct range){0, divide_up(squares, 2)}, part, job->parts);
    ptrdiff_t blocks = divide_up(pairs.count, plan->block_squares / 2);
    for (ptrdiff_t i = 0; i < blocks; i++) {
        struct range share = range_share(pairs, i, blocks);
        list_squares(&block, (struct range){2 * share.first,
                                            smaller(2 * share.count, squares - 2 * share.first)});
        run_block(&block, i == 0);
    }
    if (plan->learns && slice == 0)
        gradient_sums_fill_biases(&plan->sums, job->team, job->pass->targets, part, job->parts);
    if (plan->learns)
        finish_part(job, &block, part);
}

void winograd_run(const struct winograd_plan *plan, const struct conv_team *team,
                  const struct winograd_pass *pass)
{
    struct job job = {plan, team, pass, count_parts(plan, pass->count)};
    pool_run(team->pool, job.parts * plan->slices, run_task, &job);
    if (plan->learns)
        gradient_sums_finish(&plan->sums, team, pass->targets, job.parts);
}
