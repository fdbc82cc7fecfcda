#include "model/kernels/conv/direct_gradient.h"

enum {
    BAND_CELLS = 128,
    SLICE_TAPS = 192,       /* times channels: enough rows to repay staging the gradient */
    SLICE_OUTPUTS = 64,     /* enough columns to repay staging the input */
    LEAST_PART_CELLS = 200, /* enough terms to repay adding up the parts */
};

static int count_parts(const struct direct_gradient_plan *plan, int count)
{
    const struct correlation *c = &plan->correlation;
    ptrdiff_t lines = band_lines(&plan->band, count);
    double work = count * correlation_multiply_adds(c) * plan->sums.padded / c->output_channels;
    ptrdiff_t wanted = divide_up(tasks_worth(work), plan->input_slices * plan->output_slices);
    ptrdiff_t most = smaller(lines, lines * plan->band.strip_cells / LEAST_PART_CELLS);
    return gradient_sums_parts(&plan->sums, smaller(wanted, most));
}

struct direct_gradient_plan direct_gradient_plan_of(const struct kernels *kernels,
                                                    const struct correlation *c, int biases,
                                                    int max_batch)
{
    ptrdiff_t taps = (ptrdiff_t)c->y.taps * c->x.taps;
    int slices =
        power_of_two_within(smaller(c->input_channels / 8, taps * c->input_channels / SLICE_TAPS));
    int channels = divide_up(c->input_channels, slices);
    struct direct_gradient_plan plan = {
        .kernels = kernels,
        .correlation = *c,
        .band = band_layout_of(c, channels, BAND_CELLS),
        .sums = gradient_sums_of(kernels, c, biases),
        .input_slices = divide_up(c->input_channels, channels),
        .output_slices = divide_up(c->output_channels, SLICE_OUTPUTS),
    };
    plan.shared_bytes = count_parts(&plan, max_batch) * plan.sums.part_floats * sizeof(float);
    size_t *size = &plan.worker_bytes;
    plan.staged_at = reserve(size, plan.band.staged_bytes);
    plan.lines_at = reserve(size, plan.band.max_lines * sizeof(struct band_line));
    plan.taps_at = reserve(size, taps * channels * sizeof(ptrdiff_t));
    plan.cells_at = reserve(size, plan.band.max_cells * sizeof(ptrdiff_t));
    plan.panel_at = reserve(size, plan.band.max_cells * panel_columns(kernels) * sizeof(float));
    return plan;
}

struct job {
    const struct direct_gradient_plan *plan;
    const struct conv_team *team;
    const float *input, *output_gradient;
    const struct gradient_targets *targets;
    ptrdiff_t lines;
    int parts;
};

/* In the order of the sums: channel, y, x. Returns how many. */
static int list_taps(const struct band *band, ptrdiff_t *taps)
{
    const struct correlation *c = band->correlation;
    int count = 0;
    for (int i = 0; i < band->channels.count; i++)
        for (int y = 0; y < c->y.taps; y++)
            for (int x = 0; x < c->x.taps; x++)
                taps[count++] = y * band->layout->row + (ptrdiff_t)x * band->layout->channels + i;
    return count;
}

static int list_cells(const struct band *band, ptrdiff_t *cells)
{
    ptrdiff_t step = (ptrdiff_t)band->layout->x.step * band->layout->channels;
    int count = 0;
    for (int i = 0; i < band->line_count; i++) {
        struct band_line line = band->lines[i];
        for (int j = 0; j < line.cells; j++)
            cells[count++] = line.staged + j * step;
    }
    return count;
}

static void stage_panel(const struct band *band, const float *gradient, int columns,
                        ptrdiff_t padded, float *panel)
{
    const struct correlation *c = band->correlation;
    for (int i = 0; i < band->line_count; i++) {
        struct band_line line = band->lines[i];
        ptrdiff_t pixel = (line.image * c->y.outputs + line.y) * c->x.outputs + line.x;
        struct matrix_view from = {gradient + pixel * c->output_channels, c->output_channels, 1};
        band->kernels->conv->copy(panel, padded, from, line.cells, columns);
        panel += line.cells * padded;
    }
}

static void run_task(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct direct_gradient_plan *plan = job->plan;
    const struct correlation *c = &plan->correlation;
    int slices = plan->input_slices * plan->output_slices, part = task / slices;
    int slice = task % slices;
    struct range lines = range_share((struct range){0, job->lines}, part, job->parts);
    struct range outputs =
        range_piece(c->output_channels, slice / plan->input_slices, SLICE_OUTPUTS);
    struct band band = {
        .kernels = plan->kernels,
        .correlation = c,
        .layout = &plan->band,
        .channels = range_piece(c->input_channels, slice % plan->input_slices, plan->band.channels),
        .staged = team_scratch(job->team, worker, plan->staged_at),
        .lines = team_scratch(job->team, worker, plan->lines_at),
    };
    ptrdiff_t *taps = team_scratch(job->team, worker, plan->taps_at);
    ptrdiff_t *cells = team_scratch(job->team, worker, plan->cells_at);
    float *panel = team_scratch(job->team, worker, plan->panel_at);
    float *sums = gradient_sums_part(&plan->sums, job->team, part) +
                  band.channels.first * c->y.taps * c->x.taps * plan->sums.padded;
    struct conv_product product = {
        .a = band.staged,
        .rows = taps,
        .steps = cells,
        .row_count = list_taps(&band, taps),
        .b = panel,
        .c_row = plan->sums.padded,
    };

    ptrdiff_t bands = divide_up(lines.count, plan->band.max_lines),
              end = outputs.first + outputs.count;
    for (ptrdiff_t i = 0; i < bands; i++) {
        band_stage(&band, job->input, range_share(lines, i, bands));
        product.depth = list_cells(&band, cells);
        product.accumulate = i > 0;
        for (ptrdiff_t first = outputs.first; first < end; first += product.columns) {
            product.columns = smaller(panel_columns(plan->kernels), end - first);
            product.b_row = round_up(product.columns, plan->kernels->width);
            product.c = sums + first;
            stage_panel(&band, job->output_gradient + first, product.columns, product.b_row, panel);
            plan->kernels->conv->multiply(&product);
        }
    }
    if (slice == 0)
        gradient_sums_fill_biases(&plan->sums, job->team, job->targets, part, job->parts);
}

void direct_gradient_run(const struct direct_gradient_plan *plan, const struct conv_team *team,
                         const float *input, const float *output_gradient, int count,
                         const struct gradient_targets *targets)
{
    struct job job = {plan,
                      team,
                      input,
                      output_gradient,
                      targets,
                      band_lines(&plan->band, count),
                      count_parts(plan, count)};
    pool_run(team->pool, job.parts * plan->input_slices * plan->output_slices, run_task, &job);
    gradient_sums_finish(&plan->sums, team, targets, job.parts);
}
