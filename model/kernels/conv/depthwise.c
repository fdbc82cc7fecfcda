/* A line is one row of one image's output, and a task is some lines and a slice of the channels. */
#include "model/kernels/conv/depthwise.h"

#include <string.h>

enum { LEAST_SLICE_CHANNELS = 64, LEAST_PART_CELLS = 49, STAGED_FLOATS = 16384 };

bool depthwise_applies(const struct correlation *c)
{
    return c->groups > 1 && c->input_channels == 1 && c->output_channels == 1;
}

bool depthwise_can_finish_norm(const struct correlation *c)
{
    return depthwise_applies(c) && !c->transposed && c->y.dilation == 1;
}

static int count_tasks(const struct correlation *c, int count)
{
    return tasks_worth(2 * count * correlation_multiply_adds(c)); /* each needs more loads */
}

/* The weight gradient needs a plain correlation. */
static const struct correlation *plain_of(const struct depthwise_plan *plan)
{
    return plan->forward.transposed ? &plan->adjoint : &plan->forward;
}

static int most_slices(const struct correlation *c)
{
    return larger(1, c->groups / LEAST_SLICE_CHANNELS);
}

static int count_parts(const struct depthwise_plan *plan, int count)
{
    const struct correlation *c = plain_of(plan);
    ptrdiff_t lines = (ptrdiff_t)count * c->y.outputs;
    ptrdiff_t most = smaller(lines, lines * c->x.outputs / LEAST_PART_CELLS);
    return gradient_sums_parts(&plan->sums,
                               smaller(divide_up(count_tasks(c, count), most_slices(c)), most));
}

struct depthwise_plan depthwise_plan_of(const struct kernels *kernels, const struct correlation *c,
                                        const struct pending_norm *norm, int max_batch)
{
    struct depthwise_plan plan = {
        .kernels = kernels,
        .forward = *c,
        .adjoint = correlation_adjoint(c),
        .norm = norm,
    };
    struct correlation side_by_side = *plain_of(&plan);
    side_by_side.output_channels = c->groups;
    side_by_side.groups = 1;
    side_by_side.filter.output = c->filter.group;
    plan.sums = gradient_sums_of(kernels, &side_by_side, c->groups);
    size_t parts = count_parts(&plan, max_batch);
    reserve(&plan.shared_bytes, parts * plan.sums.part_floats * sizeof(float));
    reserve(&plan.worker_bytes, c->x.taps * sizeof(struct depthwise_run));
    if (norm) {
        plan.staged_pixel = round_up(c->groups, kernels->width);
        ptrdiff_t row = c->x.inputs * plan.staged_pixel;
        plan.staged_rows = smaller(c->y.inputs, larger(3 * c->y.taps, STAGED_FLOATS / row));
        plan.staged_at = reserve(&plan.worker_bytes, plan.staged_rows * row * sizeof(float));
        plan.norm_part_at = reserve(&plan.worker_bytes, 2 * plan.staged_pixel * sizeof(float));
        plan.norm_sums_at = reserve(&plan.shared_bytes, parts * 2 * c->groups * sizeof(float));
    }
    return plan;
}

struct job {
    const struct depthwise_plan *plan;
    const struct conv_team *team;
    const float *weights, *input;
    const struct conv_store *store;
    const struct gradient_targets *targets;
    int count, parts, slices;
};

struct task {
    const struct job *job;
    struct range channels;
    struct depthwise_run *runs;
    struct lookahead *ahead;
    float *staged;            /* with a norm: its output ... */
    struct range staged_rows; /* ... for these rows of the batch */
    float *norm_sums;         /* and in the backward pass, its sums and then its products */
};

/* What a line reads: pixels so many floats apart, from a row of the batch on. */
struct source {
    const float *values;
    ptrdiff_t pixel, first_row;
};

/* The indices i below `count` for which first + i * step lies within 0 to size - 1. */
static struct range indices_within(ptrdiff_t first, ptrdiff_t step, ptrdiff_t count, ptrdiff_t size)
{
    ptrdiff_t begin = first < 0 ? divide_up(-first, step) : 0;
    ptrdiff_t end = first < size ? smaller(count, divide_up(size - first, step)) : 0;
    return (struct range){begin, larger(0, end - begin)};
}

/* Taps can share a run if their inputs are as far apart as those of neighbouring cells. */
static void list_runs(const struct task *task, const struct correlation *c, const struct phase *x,
                      ptrdiff_t pixel, struct filter_layout filter, struct depthwise_line *line)
{
    int cell_step = c->transposed ? 1 : c->x.stride;
    bool shares = cell_step % x->input_step == 0;
    int apart = shares ? cell_step / x->input_step : x->taps;
    line->runs = task->runs;
    line->run_count = 0;
    line->cells = x->outputs;
    line->input_step = cell_step * pixel;
    line->filter_step = filter.column * apart * x->tap_step;
    for (int lowest = 0; lowest < smaller(apart, x->taps); lowest++) {
        for (ptrdiff_t k = lowest; k < x->taps; k += (ptrdiff_t)apart * DEPTHWISE_TAPS) {
            ptrdiff_t taps = smaller(DEPTHWISE_TAPS, divide_up(x->taps - k, apart));
            ptrdiff_t first = x->first_input + k * x->input_step;
            struct range inside =
                indices_within(first, cell_step, x->outputs + taps - 1, c->x.inputs);
            task->runs[line->run_count++] = (struct depthwise_run){
                .taps = taps,
                .begin = inside.first,
                .end = range_end(inside),
                .input = first * pixel,
                .filter = (x->first_tap + k * x->tap_step) * filter.column,
            };
        }
    }
}

/* All of a line but its runs. Rows of taps that meet only padding are left out. */
static struct depthwise_line line_at(const struct task *task, const struct correlation *c,
                                     struct source source, struct filter_layout filter,
                                     ptrdiff_t index)
{
    ptrdiff_t image = index / c->y.outputs, row = c->x.inputs * source.pixel;
    int output = index % c->y.outputs, phases = c->transposed ? c->y.stride : 1;
    struct phase y = phase_of(&c->y, c->transposed, output % phases);
    ptrdiff_t first = y.first_input + (c->transposed ? output / phases : output * c->y.stride);
    struct range taps = indices_within(first, y.input_step, y.taps, c->y.inputs);
    return (struct depthwise_line){
        .input = source.values,
        .first_input =
            (image * c->y.inputs + first + taps.first * y.input_step - source.first_row) * row,
        .first_weight = filter.origin + (y.first_tap + taps.first * y.tap_step) * filter.row,
        .rows = taps.count,
        .input_row = y.input_step * row,
        .filter_row = y.tap_step * filter.row,
        .first_channel = task->channels.first,
        .channels = task->channels.count,
        .target = index * c->x.outputs * c->groups,
        .target_step = (ptrdiff_t)(c->transposed ? c->x.stride : 1) * c->groups,
        .ahead = task->ahead,
    };
}

static struct source in_place(const struct task *task, const float *values)
{
    return (struct source){values, task->job->plan->forward.groups, 0};
}

/* Appends rows of the batch to the staged ones, up to `end`. */
static void stage_rows(struct task *task, ptrdiff_t end)
{
    const struct depthwise_plan *plan = task->job->plan;
    ptrdiff_t width = plan->forward.x.inputs, first = range_end(task->staged_rows);
    plan->kernels->conv->depthwise_stage(&(struct depthwise_staging){
        .norm = plan->norm,
        .first_input = first * width * plan->forward.groups,
        .input_step = plan->forward.groups,
        .pixels = (end - first) * width,
        .staged = task->staged + task->staged_rows.count * width * plan->staged_pixel,
        .staged_step = plan->staged_pixel,
        .first_channel = task->channels.first,
        .channels = task->channels.count,
        .ahead = task->ahead,
    });
    task->staged_rows.count += end - first;
}

/* The layer's input for a line. Staged rows are added until there is no room, and then the line's
 * own start anew. */
static struct source input_of_line(struct task *task, ptrdiff_t index)
{
    const struct depthwise_plan *plan = task->job->plan;
    if (!plan->norm)
        return in_place(task, task->job->input);
    const struct conv_axis *y = &plan->forward.y;
    ptrdiff_t top = index % y->outputs * y->stride - y->padding;
    struct range rows = indices_within(top, 1, y->taps, y->inputs), *staged = &task->staged_rows;
    rows.first += index / y->outputs * y->inputs + top;
    if (rows.count > 0) {
        if (rows.first >= range_end(*staged) || range_end(rows) > staged->first + plan->staged_rows)
            *staged = (struct range){rows.first, 0};
        stage_rows(task, range_end(rows));
    }
    return (struct source){task->staged, plan->staged_pixel, staged->first};
}

static void multiply_line(const struct task *task, const struct correlation *c, struct source input,
                          ptrdiff_t index)
{
    const struct job *job = task->job;
    struct depthwise_line line = line_at(task, c, input, c->filter, index);
    if (task->norm_sums) {
        line.norm = job->plan->norm;
        line.norm_sums = task->norm_sums;
        line.norm_products = task->norm_sums + job->plan->staged_pixel;
    }
    for (int i = 0; i < (c->transposed ? smaller(c->x.stride, c->x.outputs) : 1); i++) {
        struct phase x = phase_of(&c->x, c->transposed, i);
        list_runs(task, c, &x, input.pixel, c->filter, &line);
        job->plan->kernels->conv->depthwise(&line, job->weights, job->store);
        line.target += c->groups;
    }
}

static void add_line_to_sums(struct task *task, float *part, ptrdiff_t index)
{
    const struct job *job = task->job;
    const struct correlation *c = plain_of(job->plan);
    bool transposed = job->plan->forward.transposed;
    const float *small = transposed ? job->input : job->targets->output_gradient;
    struct source large =
        transposed ? in_place(task, job->targets->output_gradient) : input_of_line(task, index);
    ptrdiff_t tap = job->plan->sums.tap_floats;
    struct filter_layout sums = {.row = c->x.taps * tap, .column = tap};
    struct depthwise_line line = line_at(task, c, large, sums, index);
    struct phase x = phase_of(&c->x, false, 0);
    list_runs(task, c, &x, large.pixel, sums, &line);
    job->plan->kernels->conv->depthwise_gradient(&line, small, part);
}

/* Share `index` of `shares` of a tensor, moved on by `rows`. */
static void foresee(const struct task *task, const struct images *images, ptrdiff_t index,
                    ptrdiff_t shares, int rows)
{
    ptrdiff_t total = images->count * images->height, row = images->width * images->channels;
    struct range lines = range_share((struct range){rows, total}, index, shares);
    if (images->values && range_end(lines) <= total && task->job->slices == 1)
        lookahead_add(task->ahead, images->values,
                      (struct range){lines.first * row, lines.count * row});
}

/* About how many tiles the kernels go through for each line. */
static ptrdiff_t count_line_tiles(const struct job *job)
{
    const struct correlation *c = plain_of(job->plan);
    ptrdiff_t small = c->x.outputs, large = (ptrdiff_t)c->x.inputs * c->y.stride;
    ptrdiff_t cells =
        small + (job->plan->norm ? large : 0) + (job->targets && job->store ? large : 0);
    return cells / DEPTHWISE_CELLS * divide_up(c->groups, job->plan->kernels->width);
}

/* What the line after `index` will touch first, in the layer's input and output or their like. */
static void foresee_line(const struct task *task, const float *const inputs[2], const float *output,
                         ptrdiff_t index, ptrdiff_t lines)
{
    const struct correlation *c = &task->job->plan->forward;
    int count = task->job->count, margin = c->y.taps / 2;
    lookahead_clear(task->ahead);
    for (int i = 0; i < 2; i++)
        foresee(
            task,
            &(struct images){inputs[i], count, c->y.inputs, c->x.inputs, c->groups, ALL_CHANNELS},
            index + 1, lines, i == 0 ? margin : 0);
    foresee(task,
            &(struct images){output, count, c->y.outputs, c->x.outputs, c->groups, ALL_CHANNELS},
            index + 1, lines, inputs[1] ? margin : 0);
    lookahead_pace(task->ahead, count_line_tiles(task->job));
}

static struct task task_of(const struct job *job, int index, int worker, struct lookahead *ahead)
{
    int channels = job->plan->forward.groups, slices = job->slices;
    struct range lines =
        range_share((struct range){0, divide_up(channels, LINE_FLOATS)}, index % slices, slices);
    ptrdiff_t first = lines.first * LINE_FLOATS;
    return (struct task){job,
                         {first, smaller(lines.count * LINE_FLOATS, channels - first)},
                         team_scratch(job->team, worker, 0),
                         ahead,
                         .staged = team_scratch(job->team, worker, job->plan->staged_at)};
}

static void forward_task(void *context, int index, int worker)
{
    const struct job *job = context;
    const struct correlation *c = &job->plan->forward;
    struct lookahead ahead;
    struct task task = task_of(job, index, worker, &ahead);
    struct range all = {0, (ptrdiff_t)job->count * c->y.outputs};
    struct range lines = range_share(all, index / job->slices, job->parts);
    for (ptrdiff_t i = lines.first; i < range_end(lines); i++) {
        foresee_line(&task, (const float *[]){job->input, NULL}, job->store->values, i, all.count);
        multiply_line(&task, c, input_of_line(&task, i), i);
    }
}

void depthwise_forward(const struct depthwise_plan *plan, const struct conv_team *team,
                       const float *weights, const float *input, int count,
                       const struct conv_store *output)
{
    const struct correlation *c = &plan->forward;
    int tasks = count_tasks(c, count);
    input = plan->norm ? plan->norm->normalization.x : input;
    int parts = power_of_two_within(smaller(tasks, (ptrdiff_t)count * c->y.outputs));
    int slices = team_slices(team, parts, smaller(most_slices(c), tasks / parts));
    pool_run(team->pool, parts * slices, forward_task,
             &(struct job){plan, team, weights, input, output, NULL, count, parts, slices});
}

static void clear_sums(const struct task *task, float *part)
{
    const struct depthwise_plan *plan = task->job->plan;
    size_t bytes = padded_columns(plan->kernels, task->channels.count) * sizeof(float);
    for (ptrdiff_t at = 0; at < plan->sums.biases_at; at += plan->sums.tap_floats)
        memset(part + at + task->channels.first, 0, bytes);
}

static void keep_norm_sums(const struct task *task, ptrdiff_t part)
{
    const struct depthwise_plan *plan = task->job->plan;
    ptrdiff_t channels = plan->forward.groups;
    float *kept = team_shared(task->job->team, plan->norm_sums_at);
    plan->kernels->conv->copy(
        kept + 2 * part * channels + task->channels.first, channels,
        (struct matrix_view){task->norm_sums + task->channels.first, plan->staged_pixel, 1}, 2,
        task->channels.count);
}

static void backward_task(void *context, int index, int worker)
{
    const struct job *job = context;
    const struct depthwise_plan *plan = job->plan;
    const float *gradient = job->targets->output_gradient;
    struct lookahead ahead;
    struct task task = task_of(job, index, worker, &ahead);
    int part = index / job->slices;
    struct range all = {0, (ptrdiff_t)job->count * plain_of(plan)->y.outputs};
    struct range input_lines = {0, (ptrdiff_t)job->count * plan->forward.y.inputs};
    struct range lines = range_share(all, part, job->parts);
    float *sums = job->targets->weights ? gradient_sums_part(&plan->sums, job->team, part) : NULL;
    const float *inputs[] = {sums ? job->input : NULL, job->store ? job->store->values : NULL};
    if (sums)
        clear_sums(&task, sums);
    if (plan->norm)
        task.norm_sums = memset(team_scratch(job->team, worker, plan->norm_part_at), 0,
                                2 * plan->staged_pixel * sizeof(float));
    for (ptrdiff_t i = lines.first; i < range_end(lines); i++) {
        foresee_line(&task, inputs, gradient, i, all.count);
        if (sums)
            add_line_to_sums(&task, sums, i);
        if (sums && task.channels.first == 0)
            gradient_sums_add_biases(&plan->sums, sums, job->targets, (struct range){i, 1},
                                     all.count, i == lines.first);
        struct range under = range_share(input_lines, i, all.count);
        for (ptrdiff_t j = under.first; job->store && j < range_end(under); j++)
            multiply_line(&task, &plan->adjoint, in_place(&task, gradient), j);
    }
    if (plan->norm)
        keep_norm_sums(&task, part);
}

void depthwise_backward(const struct depthwise_plan *plan, const struct conv_team *team,
                        const float *weights, const float *input, int count,
                        const struct conv_store *input_gradient,
                        const struct gradient_targets *targets)
{
    int parts = count_parts(plan, count);
    input = plan->norm ? plan->norm->normalization.x : input;
    int slices = team_slices(team, parts, most_slices(&plan->forward));
    pool_run(
        team->pool, parts * slices, backward_task,
        &(struct job){plan, team, weights, input, input_gradient, targets, count, parts, slices});
    if (targets->weights)
        gradient_sums_finish(&plan->sums, team, targets, parts);
    if (plan->norm)
        plan->kernels->elementwise->total(team_shared(team, plan->norm_sums_at), plan->norm->totals,
                                          parts, 2 * (size_t)plan->forward.groups);
}
