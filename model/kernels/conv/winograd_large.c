/* A round is the squares that are transformed together. A chunk is CHUNK_INPUTS of the input
 * channels, and the transformed patches are [chunk][point][square][input in the chunk].
 * The packed filter is [task][input][tap][output in the task]. */
#include "model/kernels/conv/winograd_large.h"

#include <string.h>

#include "model/kernels/conv/squares.h"

enum { ROUND_SQUARES = 72, CHUNK_INPUTS = 64, TASK_PATCHES = 8 };

bool winograd_large_applies(const struct correlation *c, bool learns)
{
    return winograd_applies(c) && (!learns || c->filter.input == 1);
}

static int count_chunks(const struct correlation *c)
{
    return divide_up(c->input_channels, CHUNK_INPUTS);
}

/* Of the packed filter, for one input and the outputs of one task. */
static ptrdiff_t input_floats(const struct winograd_large_plan *plan)
{
    return (ptrdiff_t)plan->correlation.y.taps * plan->correlation.x.taps * plan->columns;
}

static int count_tasks(const struct winograd_large_plan *plan)
{
    return divide_up(plan->correlation.output_channels, plan->columns);
}

struct winograd_large_plan winograd_large_plan_of(const struct kernels *kernels,
                                                  const struct bfloat16_kernels *bfloat16,
                                                  const struct correlation *c, bool learns,
                                                  bool packs, int max_batch)
{
    ptrdiff_t squares = smaller(ROUND_SQUARES, count_squares(c, max_batch));
    ptrdiff_t columns = larger(LINE_FLOATS, 2 * (ptrdiff_t)kernels->width);
    struct winograd_large_plan plan = {
        .kernels = kernels,
        .bfloat16 = bfloat16,
        .correlation = *c,
        .learns = learns,
        .columns = columns,
        .input_point = odd_lines(squares * count_words(bfloat16, CHUNK_INPUTS)),
        .square_point = odd_lines(squares * columns),
        .filter_point = odd_lines(CHUNK_INPUTS * columns),
    };
    if (packs)
        plan.packed_bytes =
            input_floats(&plan) * c->input_channels * count_tasks(&plan) * sizeof(float);
    size_t *size = &plan.shared_bytes, all_points = WINOGRAD_POINTS * sizeof(float);
    plan.patches_at = reserve(size, 2 * squares * sizeof(struct patch));
    plan.zeros_at = reserve(size, patch_row_bytes(c));
    plan.inputs_at = reserve(size, count_chunks(c) * plan.input_point * all_points);
    size = &plan.worker_bytes;
    plan.taps_at = reserve(size, plan.filter_point * c->y.taps * c->x.taps * sizeof(float));
    plan.filter_at = reserve(size, plan.filter_point * all_points);
    plan.products_at = reserve(size, plan.square_point * all_points);
    plan.squares_at = reserve(size, learns ? plan.square_point * all_points : 0);
    plan.pairs_at = reserve(size, over_squares_bytes(bfloat16, squares, columns, CHUNK_INPUTS));
    return plan;
}

static ptrdiff_t tap_offset(const struct correlation *c, int tap, ptrdiff_t input, ptrdiff_t output)
{
    return c->filter.origin + tap / c->x.taps * c->filter.row + tap % c->x.taps * c->filter.column +
           input * c->filter.input + output * c->filter.output;
}

/* Copies some weights to where they are [input][tap][output in the task]. */
static void gather_filter(const struct winograd_large_plan *plan, const float *weights,
                          struct range inputs, struct range outputs, float *to)
{
    const struct correlation *c = &plan->correlation;
    for (int tap = 0; tap < c->y.taps * c->x.taps; tap++, to += plan->columns) {
        struct matrix_view from = {weights + tap_offset(c, tap, inputs.first, outputs.first),
                                   c->filter.input, c->filter.output};
        plan->kernels->conv->copy(to, input_floats(plan), from, inputs.count, outputs.count);
    }
}

struct packing {
    const struct winograd_large_plan *plan;
    const float *weights;
    float *packed;
};

static void pack_task(void *context, int task, int worker)
{
    (void)worker;
    const struct packing *job = context;
    const struct correlation *c = &job->plan->correlation;
    gather_filter(job->plan, job->weights, (struct range){0, c->input_channels},
                  range_piece(c->output_channels, task, job->plan->columns),
                  job->packed + input_floats(job->plan) * c->input_channels * task);
}

void winograd_large_pack(const struct winograd_large_plan *plan, struct pool *pool,
                         const float *weights, float *packed)
{
    pool_run(pool, count_tasks(plan), pack_task, &(struct packing){plan, weights, packed});
}

struct round {
    const struct winograd_large_plan *plan;
    const struct conv_team *team;
    const struct winograd_pass *pass;
    const struct conv_kernels *factors;
    ptrdiff_t input_row; /* floats from square to square */
    struct square_list squares;
    const float *zeros;
    float *inputs;
    bool first;
};

static float *inputs_of(const struct round *round, ptrdiff_t chunk, int point)
{
    return round->inputs + (chunk * WINOGRAD_POINTS + point) * round->plan->input_point;
}

static void transform_task(void *context, int task, int worker)
{
    (void)worker;
    const struct round *round = context;
    const struct correlation *c = &round->plan->correlation;
    const struct conv_kernels *conv = round->plan->kernels->conv;
    const struct gradient_targets *targets = round->pass->targets;
    int chunk = task % count_chunks(c);
    struct range inputs = range_piece(c->input_channels, chunk, CHUNK_INPUTS);
    struct patches patches = round->squares.inputs;
    struct range share = range_piece(patches.count, task / count_chunks(c), TASK_PATCHES);
    patches.items += share.first;
    patches.count = share.count;
    patches.first_channel = inputs.first;
    patches.channels = inputs.count;
    round->factors->winograd_input(
        round->pass->input, &patches, round->zeros,
        (struct spectra){inputs_of(round, chunk, 0) + share.first * round->input_row,
                         round->plan->input_point, round->input_row});
    if (round->plan->learns && targets->biases && round->first && share.first == 0)
        conv->add_rows(targets->biases + inputs.first, targets->output_gradient + inputs.first,
                       c->input_channels, targets->pixels, inputs.count, false);
}

/* A task's view of the current chunk. */
struct piece {
    const struct round *round;
    int chunk;
    struct range inputs, outputs;
    float *taps, *pairs;
    /* Once a point of the filter has been used, its gradient takes its place. */
    struct spectra filter, products, layer_inputs;
};

/* Of the packed filter, for this piece. */
static ptrdiff_t packed_offset(const struct piece *p)
{
    const struct winograd_large_plan *plan = p->round->plan;
    ptrdiff_t task = p->outputs.first / plan->columns;
    return (task * plan->correlation.input_channels + p->inputs.first) * input_floats(plan);
}

/* The weights that join some inputs to the piece's outputs, or their gradients. */
static void foresee_weights(const struct piece *p, const float *weights, struct range inputs,
                            struct lookahead *ahead)
{
    const struct correlation *c = &p->round->plan->correlation;
    for (int tap = 0; tap < c->y.taps * c->x.taps; tap++) {
        ptrdiff_t first = tap_offset(c, tap, inputs.first, p->outputs.first);
        if (c->filter.output == 1)
            lookahead_add_rows(ahead, weights, (struct range){first, p->outputs.count},
                               inputs.count, c->filter.input);
        else
            lookahead_add_rows(ahead, weights, (struct range){first, inputs.count},
                               p->outputs.count, c->filter.output);
    }
}

/* While a chunk is multiplied: the place of its gradient, and the weights of the next. */
static void foresee(const struct piece *p, struct lookahead *ahead)
{
    const struct winograd_large_plan *plan = p->round->plan;
    const struct winograd_pass *pass = p->round->pass;
    const struct correlation *c = &plan->correlation;
    ptrdiff_t tiles = 0;
    lookahead_clear(ahead);
    if (plan->learns) {
        foresee_weights(p, pass->targets->weights, p->inputs, ahead);
        tiles += divide_up(p->outputs.count, plan->kernels->tile_rows);
    }
    if (pass->store && plan->packed_bytes > 0) {
        ptrdiff_t next = packed_offset(p) + p->inputs.count * input_floats(plan);
        ptrdiff_t left = (ptrdiff_t)(plan->packed_bytes / sizeof(float)) - next;
        lookahead_add(ahead, pass->filter,
                      (struct range){next, smaller(left, CHUNK_INPUTS * input_floats(plan))});
    } else if (pass->store && p->chunk + 1 < count_chunks(c)) {
        foresee_weights(p, pass->filter, range_piece(c->input_channels, p->chunk + 1, CHUNK_INPUTS),
                        ahead);
    }
    if (pass->store)
        tiles += divide_up(p->round->squares.inputs.count, plan->kernels->tile_rows);
    lookahead_pace(ahead, WINOGRAD_POINTS * tiles);
}

static void transform_filter(const struct piece *p)
{
    const struct winograd_large_plan *plan = p->round->plan;
    const struct correlation *c = &plan->correlation;
    float *taps = p->taps;
    if (plan->packed_bytes == 0)
        gather_filter(plan, p->round->pass->filter, p->inputs, p->outputs, taps);
    else
        taps = (float *)p->round->pass->filter + packed_offset(p);
    p->round->factors->winograd_filter(&(struct small_filters){taps, input_floats(plan),
                                                               plan->columns, p->inputs.count,
                                                               c->y.taps, p->outputs.count},
                                       p->filter);
}

static void add_to_weight_gradient(const struct piece *p)
{
    const struct winograd_large_plan *plan = p->round->plan;
    const struct correlation *c = &plan->correlation;
    plan->kernels->conv->winograd_filter_adjoint(
        (struct spectra){p->filter.values, p->filter.point, CHUNK_INPUTS},
        &(struct small_filters){p->taps, CHUNK_INPUTS, plan->filter_point, p->outputs.count,
                                c->y.taps, p->inputs.count});
    for (int tap = 0; tap < c->y.taps * c->x.taps; tap++) {
        float *to = p->round->pass->targets->weights +
                    tap_offset(c, tap, p->inputs.first, p->outputs.first);
        const float *from = p->taps + tap * plan->filter_point;
        for (ptrdiff_t i = 0; i < p->outputs.count; i++)
            plan->kernels->conv->add_rows(to + i * c->filter.output, from + i * CHUNK_INPUTS, 0, 1,
                                          p->inputs.count, !p->round->first);
    }
}

static void multiply_point(const struct piece *p, int point, struct lookahead *ahead)
{
    const struct winograd_large_plan *plan = p->round->plan;
    const float *inputs = inputs_of(p->round, p->chunk, point);
    int squares = p->round->squares.inputs.count;
    if (p->round->pass->store)
        p->round->factors->winograd_multiply(&(struct point_product){
            .a = {inputs, p->round->input_row, 1},
            .rows = squares,
            .depth = count_words(plan->bfloat16, p->inputs.count),
            .columns = p->outputs.count,
            .b = spectrum_at(p->filter, point),
            .b_row = p->filter.row,
            .c = spectrum_at(p->products, point),
            .c_row = p->products.row,
            .continues = p->chunk > 0,
            .ahead = ahead,
        });
    if (!plan->learns)
        return;
    struct point_product gradient = {
        .a = {spectrum_at(p->layer_inputs, point), 1, p->layer_inputs.row},
        .rows = p->outputs.count,
        .depth = squares,
        .columns = p->inputs.count,
        .b = inputs,
        .b_row = p->round->input_row,
        .c = spectrum_at(p->filter, point),
        .c_row = CHUNK_INPUTS,
        .ahead = ahead,
    };
    multiply_over_squares(plan->kernels, plan->bfloat16, gradient, p->pairs);
}

static void multiply_task(void *context, int task, int worker)
{
    const struct round *round = context;
    const struct winograd_large_plan *plan = round->plan;
    const struct winograd_pass *pass = round->pass;
    const struct correlation *c = &plan->correlation;
    const struct conv_team *team = round->team;
    struct piece p = {
        .round = round,
        .outputs = range_piece(c->output_channels, task, plan->columns),
        .taps = team_scratch(team, worker, plan->taps_at),
        .filter = {team_scratch(team, worker, plan->filter_at), plan->filter_point, plan->columns},
        .products = {team_scratch(team, worker, plan->products_at), plan->square_point,
                     plan->columns},
        .layer_inputs = {team_scratch(team, worker, plan->squares_at), plan->square_point,
                         count_words(plan->bfloat16, plan->columns)},
        .pairs = team_scratch(team, worker, plan->pairs_at),
    };
    struct patches squares = round->squares.outputs;
    squares.first_channel = p.outputs.first;
    squares.channels = p.outputs.count;
    if (plan->learns)
        round->factors->winograd_output_adjoint(pass->layer_input, &squares, round->zeros,
                                                p.layer_inputs);
    struct lookahead ahead;
    for (; p.chunk < count_chunks(c); p.chunk++) {
        p.inputs = range_piece(c->input_channels, p.chunk, CHUNK_INPUTS);
        if (pass->store)
            transform_filter(&p);
        foresee(&p, &ahead);
        for (int point = 0; point < WINOGRAD_POINTS; point++)
            multiply_point(&p, point, &ahead);
        if (plan->learns)
            add_to_weight_gradient(&p);
    }
    if (pass->store)
        plan->kernels->conv->winograd_output(p.products, &squares, pass->store);
}

void winograd_large_run(const struct winograd_large_plan *plan, const struct conv_team *team,
                        const struct winograd_pass *pass)
{
    const struct correlation *c = &plan->correlation;
    struct round round = {
        .plan = plan,
        .team = team,
        .pass = pass,
        .factors = factor_kernels(plan->kernels, plan->bfloat16),
        .input_row = count_words(plan->bfloat16, CHUNK_INPUTS),
        .zeros = memset(team_shared(team, plan->zeros_at), 0, patch_row_bytes(c)),
        .inputs = team_shared(team, plan->inputs_at),
    };
    struct range all = {0, count_squares(c, pass->count)};
    ptrdiff_t rounds = divide_up(all.count, ROUND_SQUARES);
    for (ptrdiff_t i = 0; i < rounds; i++) {
        round.first = i == 0;
        round.squares =
            list_squares(c, range_share(all, i, rounds), pass->store && pass->store->pools,
                         team_shared(team, plan->patches_at));
        pool_run(team->pool, count_chunks(c) * divide_up(round.squares.inputs.count, TASK_PATCHES),
                 transform_task, &round);
        pool_run(team->pool, count_tasks(plan), multiply_task, &round);
    }
}
