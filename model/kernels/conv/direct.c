/* The packed filter is [panel][phase y][phase x][tap y][tap x][input][output in the panel]. A thin
 * plan has a panel for each output. */
#include "model/kernels/conv/direct.h"

enum {
    BAND_CELLS = 512,
    CHUNK_CELLS = 48, /* sums wait in the first-level cache for their store */
    LEAST_TASK_CELLS = 48,
    PACK_FLOATS = 8192, /* a task's share of packing */
};

static ptrdiff_t filter_depth(const struct correlation *c)
{
    return (ptrdiff_t)c->y.taps * c->x.taps * c->input_channels;
}

static ptrdiff_t taps_before(const struct correlation *c, const struct phase *y,
                             const struct phase *x)
{
    return (ptrdiff_t)y->taps_before * c->x.taps + (ptrdiff_t)y->taps * x->taps_before;
}

struct direct_plan direct_plan_of(const struct kernels *kernels, const struct correlation *c,
                                  bool thin)
{
    struct direct_plan plan = {
        .kernels = kernels,
        .correlation = *c,
        .thin = thin,
        .band = band_layout_of(c, c->input_channels, BAND_CELLS),
    };
    ptrdiff_t columns = round_up(c->output_channels, thin ? 1 : kernels->width);
    reserve(&plan.packed_bytes, filter_depth(c) * columns * sizeof(float));
    size_t *size = &plan.worker_bytes;
    plan.staged_at = reserve(size, plan.band.staged_bytes);
    plan.lines_at = reserve(size, plan.band.max_lines * sizeof(struct band_line));
    plan.taps_at = reserve(size, filter_depth(c) * sizeof(ptrdiff_t));
    plan.sources_at = reserve(size, plan.band.max_cells * sizeof(ptrdiff_t));
    plan.targets_at = reserve(size, plan.band.max_cells * sizeof(ptrdiff_t));
    plan.sums_at = reserve(size, CHUNK_CELLS * panel_columns(kernels) * sizeof(float));
    return plan;
}

struct packing {
    const struct direct_plan *plan;
    const float *weights;
    float *packed;
    int tasks;
};

/* Some inputs of one tap, which is number `place` in the packed order. */
static void pack_tap(const struct packing *job, const float *tap, ptrdiff_t place,
                     struct range inputs)
{
    const struct kernels *kernels = job->plan->kernels;
    const struct correlation *c = &job->plan->correlation;
    ptrdiff_t depth = filter_depth(c), row = place * c->input_channels + inputs.first;
    tap += inputs.first * c->filter.input;
    if (job->plan->thin) {
        struct matrix_view from = {tap, c->filter.output, c->filter.input};
        kernels->conv->copy(job->packed + row, depth, from, c->output_channels, inputs.count);
        return;
    }
    for (int first = 0; first < c->output_channels; first += panel_columns(kernels)) {
        int columns = smaller(panel_columns(kernels), c->output_channels - first);
        ptrdiff_t padded = round_up(columns, kernels->width);
        struct matrix_view from = {tap + first * c->filter.output, c->filter.input,
                                   c->filter.output};
        kernels->conv->copy(job->packed + first * depth + row * padded, padded, from, inputs.count,
                            columns);
    }
}

static void pack_task(void *context, int task, int worker)
{
    (void)worker;
    const struct packing *job = context;
    const struct correlation *c = &job->plan->correlation;
    struct range inputs = range_share((struct range){0, c->input_channels}, task, job->tasks);
    for (int i = 0; i < job->plan->band.y.phases; i++) {
        struct phase y = phase_of(&c->y, c->transposed, i);
        for (int j = 0; j < job->plan->band.x.phases; j++) {
            struct phase x = phase_of(&c->x, c->transposed, j);
            ptrdiff_t place = taps_before(c, &y, &x);
            for (int u = 0; u < y.taps; u++) {
                ptrdiff_t row = c->filter.origin + (y.first_tap + u * y.tap_step) * c->filter.row;
                for (int v = 0; v < x.taps; v++) {
                    ptrdiff_t tap = row + (x.first_tap + v * x.tap_step) * c->filter.column;
                    pack_tap(job, job->weights + tap, place++, inputs);
                }
            }
        }
    }
}

void direct_pack(const struct direct_plan *plan, struct pool *pool, const float *weights,
                 float *packed)
{
    int tasks = power_of_two_within(smaller(plan->packed_bytes / sizeof(float) / PACK_FLOATS,
                                            plan->correlation.input_channels / LINE_FLOATS));
    pool_run(pool, tasks, pack_task, &(struct packing){plan, weights, packed, tasks});
}

struct job {
    const struct direct_plan *plan;
    const struct conv_team *team;
    const float *packed, *input;
    const struct conv_store *store;
    ptrdiff_t lines;
    int parts, slices; /* a task is a part of the lines and a slice of the panels */
};

/* One phase of a staged band. */
struct sweep {
    const struct job *job;
    struct band band;
    struct phase y, x;
    ptrdiff_t *taps;              /* staged offsets from a cell's first input */
    ptrdiff_t *sources, *targets; /* for each cell: that input, and its pixel in the output */
    int cells;
    float *sums;
};

static void list_cells(struct sweep *s, int phase_y, int phase_x)
{
    const struct correlation *c = s->band.correlation;
    const struct band_layout *layout = s->band.layout;
    ptrdiff_t first = (s->y.first_input - layout->y.first_input) * layout->row +
                      (ptrdiff_t)(s->x.first_input - layout->x.first_input) * layout->channels;
    ptrdiff_t source_step = (ptrdiff_t)layout->x.step * layout->channels;
    ptrdiff_t target_step = (ptrdiff_t)layout->x.phases * c->output_channels;
    int count = 0;
    for (int i = 0; i < s->band.line_count; i++) {
        struct band_line line = s->band.lines[i];
        if (line.y >= s->y.outputs)
            continue;
        ptrdiff_t row = line.image * c->y.outputs + line.y * layout->y.phases + phase_y;
        ptrdiff_t target = (row * c->x.outputs + phase_x) * c->output_channels;
        for (int j = 0; j < smaller(line.cells, s->x.outputs - line.x); j++, count++) {
            s->sources[count] = first + line.staged + j * source_step;
            s->targets[count] = target + (line.x + j) * target_step;
        }
    }
    s->cells = count;
}

static void list_taps(struct sweep *s)
{
    ptrdiff_t run = (ptrdiff_t)s->x.taps * s->band.layout->channels, row = s->band.layout->row;
    for (int y = 0; y < s->y.taps; y++)
        for (ptrdiff_t k = 0; k < run; k++)
            s->taps[y * run + k] = y * row + k;
}

/* Fills `sums`, whose rows are `padded` apart. */
static void sum_chunk(const struct sweep *s, struct range cells, struct range outputs,
                      ptrdiff_t padded)
{
    const struct direct_plan *plan = s->job->plan;
    const struct correlation *c = &plan->correlation;
    const float *panel = s->job->packed + outputs.first * filter_depth(c);
    ptrdiff_t first_row = taps_before(c, &s->y, &s->x) * c->input_channels;
    if (!plan->thin) {
        plan->kernels->conv->multiply(&(struct conv_product){
            .a = s->band.staged,
            .rows = s->sources + cells.first,
            .steps = s->taps,
            .row_count = cells.count,
            .depth = s->y.taps * s->x.taps * c->input_channels,
            .b = panel + first_row * padded,
            .b_row = padded,
            .columns = outputs.count,
            .c = s->sums,
            .c_row = padded,
        });
        return;
    }
    for (int o = 0; o < outputs.count; o++)
        plan->kernels->conv->dot(&(struct conv_dots){
            .a = s->band.staged,
            .rows = s->sources + cells.first,
            .row_count = cells.count,
            .runs = s->y.taps,
            .length = s->x.taps * c->input_channels,
            .a_run = plan->band.row,
            .b = panel + o * filter_depth(c) + first_row,
            .c = s->sums + o,
            .c_row = padded,
        });
}

static void sweep_phase(struct sweep *s, int phase_y, int phase_x, struct range panels)
{
    const struct direct_plan *plan = s->job->plan;
    const struct correlation *c = &plan->correlation;
    s->y = phase_of(&c->y, c->transposed, phase_y);
    s->x = phase_of(&c->x, c->transposed, phase_x);
    list_cells(s, phase_y, phase_x);
    if (!plan->thin)
        list_taps(s);
    for (ptrdiff_t p = panels.first; p < panels.first + panels.count; p++) {
        struct range outputs = range_piece(c->output_channels, p, panel_columns(plan->kernels));
        ptrdiff_t padded = round_up(outputs.count, plan->kernels->width);
        for (int i = 0; i * CHUNK_CELLS < s->cells; i++) {
            struct range cells = range_piece(s->cells, i, CHUNK_CELLS);
            sum_chunk(s, cells, outputs, padded);
            plan->kernels->conv->store(s->job->store, s->targets + cells.first, cells.count,
                                       outputs.first, outputs.count, s->sums, padded);
        }
    }
}

static int count_panels(const struct direct_plan *plan)
{
    return divide_up(plan->correlation.output_channels, panel_columns(plan->kernels));
}

static void run_task(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct direct_plan *plan = job->plan;
    struct sweep sweep = {
        .job = job,
        .band = {.kernels = plan->kernels,
                 .correlation = &plan->correlation,
                 .layout = &plan->band,
                 .channels = {0, plan->correlation.input_channels},
                 .staged = team_scratch(job->team, worker, plan->staged_at),
                 .lines = team_scratch(job->team, worker, plan->lines_at)},
        .taps = team_scratch(job->team, worker, plan->taps_at),
        .sources = team_scratch(job->team, worker, plan->sources_at),
        .targets = team_scratch(job->team, worker, plan->targets_at),
        .sums = team_scratch(job->team, worker, plan->sums_at),
    };
    struct range lines = range_share((struct range){0, job->lines}, task / job->slices, job->parts);
    struct range panels =
        range_share((struct range){0, count_panels(plan)}, task % job->slices, job->slices);
    ptrdiff_t bands = divide_up(lines.count, plan->band.max_lines);
    for (ptrdiff_t i = 0; i < bands; i++) {
        band_stage(&sweep.band, job->input, range_share(lines, i, bands));
        for (int y = 0; y < plan->band.y.phases; y++)
            for (int x = 0; x < plan->band.x.phases; x++)
                sweep_phase(&sweep, y, x, panels);
    }
}

void direct_run(const struct direct_plan *plan, const struct conv_team *team, const float *packed,
                const float *input, int count, const struct conv_store *store)
{
    const struct correlation *c = &plan->correlation;
    struct job job = {.plan = plan, .team = team, .packed = packed, .input = input, .store = store};
    job.lines = band_lines(&plan->band, count);
    double lanes_per_output =
        (double)round_up(c->output_channels, LINE_FLOATS) / c->output_channels;
    int tasks = tasks_worth(count * correlation_multiply_adds(c) * lanes_per_output);
    ptrdiff_t most_parts =
        smaller(job.lines, job.lines * plan->band.strip_cells / LEAST_TASK_CELLS);
    job.parts = power_of_two_within(smaller(tasks, most_parts));
    job.slices = smaller(tasks / job.parts, count_panels(plan));
    pool_run(team->pool, job.parts * job.slices, run_task, &job);
}
