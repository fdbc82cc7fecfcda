#include "model/kernels/conv/winograd_stages.h"

#include <string.h>

#include "model/kernels/conv/squares.h"

enum { MOST_BYTES = 64 << 20, FEWEST_THREADS = 4 };

/* Floats from one square to the next. The gradients have a row for each output instead. */
struct rows {
    ptrdiff_t inputs, products, layer_inputs, gradients;
};

static struct rows rows_of(const struct winograd_plan *plan)
{
    ptrdiff_t outputs = padded_columns(plan->kernels, plan->correlation.output_channels);
    return (struct rows){count_words(plan->bfloat16, plan->padded_inputs), outputs,
                         count_words(plan->bfloat16, outputs), plan->padded_inputs};
}

static size_t spectra_bytes(ptrdiff_t rows, ptrdiff_t row)
{
    return WINOGRAD_POINTS * odd_lines(rows * row) * sizeof(float);
}

void winograd_plan_stages(struct winograd_plan *plan, int max_batch, int threads)
{
    const struct correlation *c = &plan->correlation;
    ptrdiff_t squares = count_squares(c, max_batch), parts = winograd_count_parts(plan, max_batch);
    double work = (double)squares * WINOGRAD_POINTS * plan->padded_inputs * c->output_channels;
    int tasks = smaller(threads, tasks_worth(work));
    if (tasks < FEWEST_THREADS ||
        tasks < 2 * parts * count_panels(plan->kernels, c->output_channels))
        return;
    struct rows rows = rows_of(plan);
    size_t bytes = plan->shared_bytes;
    plan->stages.inputs_at = reserve(&bytes, spectra_bytes(squares, rows.inputs));
    plan->stages.products_at = reserve(&bytes, spectra_bytes(squares, rows.products));
    if (plan->learns) {
        plan->stages.layer_inputs_at = reserve(&bytes, spectra_bytes(squares, rows.layer_inputs));
        plan->stages.gradients_at =
            reserve(&bytes, spectra_bytes(parts * c->output_channels, rows.gradients));
    }
    if (bytes <= MOST_BYTES) {
        plan->stages.tasks = tasks;
        plan->shared_bytes = bytes;
    }
}

struct job {
    const struct winograd_plan *plan;
    const struct conv_team *team;
    const struct winograd_pass *pass;
    struct range squares;
    int parts, tasks;
    struct spectra inputs, products, layer_inputs;
    struct spectra gradients; /* the rows of one part after another's */
};

static struct spectra from_row(struct spectra spectra, ptrdiff_t row)
{
    spectra.values += row * spectra.row;
    return spectra;
}

/* `squares` are at most a block. */
static struct square_list list_for(const struct job *job, struct range squares, int worker)
{
    return list_squares(&job->plan->correlation, squares,
                        job->pass->store && job->pass->store->pools,
                        team_scratch(job->team, worker, job->plan->patches_at));
}

static void transform_inputs(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct winograd_plan *plan = job->plan;
    const struct conv_kernels *factors = factor_kernels(plan->kernels, plan->bfloat16);
    const float *zeros = memset(team_scratch(job->team, worker, plan->zeros_at), 0,
                                patch_row_bytes(&plan->correlation));
    struct range own = range_share(job->squares, task, job->tasks);
    for (ptrdiff_t i = 0, blocks = winograd_count_blocks(plan, own); i < blocks; i++) {
        struct range squares = range_share(own, i, blocks);
        struct square_list list = list_for(job, squares, worker);
        factors->winograd_input(job->pass->input, &list.inputs, zeros,
                                from_row(job->inputs, squares.first));
        if (plan->learns)
            factors->winograd_output_adjoint(job->pass->layer_input, &list.outputs, zeros,
                                             from_row(job->layer_inputs, squares.first));
    }
}

static void add_up_biases(void *context, int part, int worker)
{
    (void)worker;
    const struct job *job = context;
    const struct gradient_sums *sums = &job->plan->sums;
    struct range own = squares_share(job->squares, part, job->parts);
    for (ptrdiff_t i = 0, blocks = winograd_count_blocks(job->plan, own); i < blocks; i++)
        gradient_sums_add_biases(sums, gradient_sums_part(sums, job->team, part),
                                 job->pass->targets, squares_share(own, i, blocks),
                                 job->squares.count, i == 0);
}

/* The squares at all points, one point after another, are shared out. */
static void multiply_by_filter(const struct job *job, int task)
{
    const struct winograd_plan *plan = job->plan;
    ptrdiff_t squares = job->squares.count;
    struct range own =
        squares_share((struct range){0, WINOGRAD_POINTS * squares}, task, job->tasks);
    struct lookahead ahead;
    lookahead_clear(&ahead);
    for (ptrdiff_t at = own.first, count; at < range_end(own); at += count) {
        int point = at / squares;
        count = smaller(range_end(own) - at, squares - at % squares);
        factor_kernels(plan->kernels, plan->bfloat16)
            ->winograd_multiply(&(struct point_product){
                .a = {spectrum_at(from_row(job->inputs, at % squares), point), job->inputs.row, 1},
                .rows = count,
                .depth = count_words(plan->bfloat16, plan->correlation.input_channels),
                .columns = plan->correlation.output_channels,
                .b = job->pass->filter + point * plan->filter_point,
                .c = spectrum_at(from_row(job->products, at % squares), point),
                .c_row = job->products.row,
                .ahead = &ahead,
            });
    }
}

/* `outputs` start on a cache line, and are at most a slice. */
static void multiply_part(const struct job *job, int part, int point, struct range outputs,
                          int worker)
{
    const struct winograd_plan *plan = job->plan;
    ptrdiff_t row = (ptrdiff_t)part * plan->correlation.output_channels + outputs.first;
    struct range own = squares_share(job->squares, part, job->parts);
    struct lookahead ahead;
    lookahead_clear(&ahead);
    for (ptrdiff_t i = 0, blocks = winograd_count_blocks(plan, own); i < blocks; i++) {
        struct range squares = squares_share(own, i, blocks);
        const float *layer_inputs = spectrum_at(from_row(job->layer_inputs, squares.first), point);
        struct point_product product = {
            .a = {layer_inputs + count_words(plan->bfloat16, outputs.first), 1,
                  job->layer_inputs.row},
            .rows = outputs.count,
            .depth = squares.count,
            .columns = plan->correlation.input_channels,
            .b = spectrum_at(from_row(job->inputs, squares.first), point),
            .b_row = job->inputs.row,
            .c = spectrum_at(from_row(job->gradients, row), point),
            .c_row = job->gradients.row,
            .accumulate = i > 0,
            .ahead = &ahead,
        };
        multiply_over_squares(plan->kernels, plan->bfloat16, product,
                              team_scratch(job->team, worker, plan->pairs_at));
    }
}

static void multiply_for_gradient(const struct job *job, int task, int worker)
{
    ptrdiff_t outputs = job->plan->correlation.output_channels;
    ptrdiff_t lines = divide_up(outputs, LINE_FLOATS);
    ptrdiff_t most = larger(1, job->plan->slice_channels / LINE_FLOATS);
    struct range own =
        range_share((struct range){0, lines * WINOGRAD_POINTS * job->parts}, task, job->tasks);
    for (ptrdiff_t at = own.first, count; at < range_end(own); at += count) {
        ptrdiff_t first = at % lines * LINE_FLOATS;
        count = smaller(most, smaller(range_end(own) - at, lines - at % lines));
        multiply_part(job, at / lines % job->parts, at / lines / job->parts,
                      (struct range){first, smaller(count * LINE_FLOATS, outputs - first)}, worker);
    }
}

static void transform_outputs(const struct job *job, int task, int worker)
{
    struct range own = range_share(job->squares, task, job->tasks);
    for (ptrdiff_t i = 0, blocks = winograd_count_blocks(job->plan, own); i < blocks; i++) {
        struct range squares = range_share(own, i, blocks);
        struct square_list list = list_for(job, squares, worker);
        job->plan->kernels->conv->winograd_output(from_row(job->products, squares.first),
                                                  &list.outputs, job->pass->store);
    }
}

static void transform_gradients(const struct job *job, int task)
{
    const struct gradient_sums *sums = &job->plan->sums;
    ptrdiff_t outputs = job->plan->correlation.output_channels;
    struct range own = range_share((struct range){0, job->parts * outputs}, task, job->tasks);
    for (ptrdiff_t at = own.first, count; at < range_end(own); at += count) {
        float *part = gradient_sums_part(sums, job->team, at / outputs);
        count = smaller(range_end(own) - at, outputs - at % outputs);
        job->plan->kernels->conv->winograd_filter_adjoint(
            from_row(job->gradients, at),
            &(struct small_filters){part + at % outputs * sums->padded, sums->padded,
                                    sums->tap_floats, count, sums->taps_y, sums->columns});
    }
}

static void multiply(void *context, int task, int worker)
{
    const struct job *job = context;
    if (job->pass->store)
        multiply_by_filter(job, task);
    if (job->plan->learns)
        multiply_for_gradient(job, task, worker);
}

static void transform_results(void *context, int task, int worker)
{
    const struct job *job = context;
    if (job->pass->store)
        transform_outputs(job, task, worker);
    if (job->plan->learns)
        transform_gradients(job, task);
}

static struct spectra spectra_at(const struct conv_team *team, size_t offset, ptrdiff_t rows,
                                 ptrdiff_t row)
{
    return (struct spectra){team_shared(team, offset), odd_lines(rows * row), row};
}

void winograd_run_stages(const struct winograd_plan *plan, const struct conv_team *team,
                         const struct winograd_pass *pass, struct pool_loop beside)
{
    struct rows rows = rows_of(plan);
    ptrdiff_t squares = count_squares(&plan->correlation, pass->count);
    int parts = winograd_count_parts(plan, pass->count);
    struct job job = {
        plan,
        team,
        pass,
        {0, squares},
        parts,
        plan->stages.tasks,
        spectra_at(team, plan->stages.inputs_at, squares, rows.inputs),
        spectra_at(team, plan->stages.products_at, squares, rows.products),
        spectra_at(team, plan->stages.layer_inputs_at, squares, rows.layer_inputs),
        spectra_at(team, plan->stages.gradients_at,
                   (ptrdiff_t)parts * plan->correlation.output_channels, rows.gradients),
    };
    /* The first stage takes the threads that the loops beside it leave in their last round. */
    struct job first = job;
    int bias_tasks = plan->learns && pass->targets->biases ? parts : 0;
    first.tasks =
        round_up(beside.count + bias_tasks + job.tasks / 2, job.tasks) - beside.count - bias_tasks;
    struct pool_loop loops[] = {
        beside, {bias_tasks, add_up_biases, &job}, {first.tasks, transform_inputs, &first}};
    pool_run_together(team->pool, loops, COUNT_OF(loops));
    pool_run(team->pool, job.tasks, multiply, &job);
    pool_run(team->pool, job.tasks, transform_results, &job);
    if (plan->learns)
        gradient_sums_finish(&plan->sums, team, pass->targets, parts);
}
