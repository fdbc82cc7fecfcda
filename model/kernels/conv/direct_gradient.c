#include "model/kernels/conv/direct_gradient.h"

enum {
    BAND_CELLS = 200,
    SLICE_TAPS = 192,    /* times channels: enough rows to repay staging the gradient */
    SLICE_OUTPUTS = 128, /* enough columns to repay staging the input */
    LEAST_TASK_ROWS = 48,
    LEAST_PART_CELLS = 400,       /* enough terms to repay adding up the parts */
    LEAST_CACHED_PART_CELLS = 64, /* the same while all parts together ... */
    CACHED_FLOATS = 128 << 10,    /* ... stay in the second-level cache */
};

static int count_parts(const struct direct_gradient_plan *plan, int count)
{
    const struct correlation *c = &plan->correlation;
    ptrdiff_t lines = band_lines(&plan->band, count);
    double work = count * correlation_work(c, plan->sums.padded);
    ptrdiff_t wanted =
        divide_up(tasks_worth(work), (ptrdiff_t)c->groups * plan->input_slices *
                                         count_panels(plan->kernels, c->output_channels));
    ptrdiff_t cells = lines * plan->band.strip_cells;
    ptrdiff_t cached =
        smaller(cells / LEAST_CACHED_PART_CELLS, CACHED_FLOATS / plan->sums.part_floats);
    ptrdiff_t most = smaller(lines, larger(cells / LEAST_PART_CELLS, cached));
    return gradient_sums_parts(&plan->sums, smaller(wanted, most));
}

struct direct_gradient_plan direct_gradient_plan_of(const struct kernels *kernels,
                                                    const struct bfloat16_kernels *bfloat16,
                                                    const struct correlation *c, int biases,
                                                    int max_batch)
{
    ptrdiff_t taps = (ptrdiff_t)c->y.taps * c->x.taps;
    int slices =
        power_of_two_within(smaller(c->input_channels / 8, taps * c->input_channels / SLICE_TAPS));
    int channels = divide_up(c->input_channels, slices);
    /* A tile walks from pixel to pixel, and must not find them all in a few sets of the cache. */
    int pitch = channels % (4 * LINE_FLOATS) == 0 ? odd_lines(channels) : channels;
    enum band_format format = bfloat16 ? BAND_IMAGE_PAIRS : BAND_FLOATS;
    struct direct_gradient_plan plan = {
        .kernels = kernels,
        .bfloat16 = bfloat16,
        .correlation = *c,
        .band = pitch == c->input_channels && slices == 1
                    ? band_layout_of_whole_pixels(c, format, BAND_CELLS)
                    : band_layout_of(c, format, pitch, BAND_CELLS),
        .sums = gradient_sums_of(kernels, c, biases),
        .slice_channels = channels,
        .input_slices = divide_up(c->input_channels, channels),
    };
    plan.shared_bytes = count_parts(&plan, max_batch) * plan.sums.part_floats * sizeof(float);
    size_t *size = &plan.worker_bytes;
    plan.staged_at = reserve(size, plan.band.staged_bytes);
    plan.lines_at = reserve(size, plan.band.max_lines * sizeof(struct band_line));
    plan.taps_at = reserve(size, taps * channels * sizeof(ptrdiff_t));
    plan.targets_at = reserve(size, taps * channels * sizeof(ptrdiff_t));
    plan.cells_at = reserve(size, plan.band.max_cells * sizeof(ptrdiff_t));
    plan.panel_at = reserve(size, sizeof(float) * plan.band.max_cells * widest_panel(kernels));
    return plan;
}

struct job {
    const struct direct_gradient_plan *plan;
    const struct conv_team *team;
    const float *input, *output_gradient;
    const struct gradient_targets *targets;
    ptrdiff_t lines;
    int count, parts, output_slices, row_shares;
};

/* Each tap and channel: its offset in the band, and its row of the sums. Returns how many. */
static int list_taps(const struct band *band, const struct gradient_sums *sums, ptrdiff_t *taps,
                     ptrdiff_t *targets)
{
    const struct correlation *c = band->correlation;
    ptrdiff_t group = band->channels.first / sums->rows, first = band->channels.first % sums->rows;
    int count = 0;
    for (ptrdiff_t y = 0; y < sums->taps_y; y++) {
        for (ptrdiff_t x = 0; x < sums->taps_x; x++) {
            ptrdiff_t tap =
                y * c->y.dilation * band->layout->row + x * c->x.dilation * band->layout->channels;
            ptrdiff_t target = ((group * sums->taps_y + y) * sums->taps_x + x) * sums->tap_floats;
            for (int i = 0; i < band->channels.count; i++, count++) {
                taps[count] = tap + i;
                targets[count] = target + (first + i) * sums->padded;
            }
        }
    }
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
    ptrdiff_t image_floats = output_pixel(c) * c->y.outputs * c->x.outputs;
    for (int i = 0, together; i < band->line_count; i += together) {
        struct band_line line = band->lines[i];
        /* Lines as wide as the image follow one another in the gradient. */
        together =
            band->layout->strips > 1 ? 1 : smaller(band->line_count - i, c->y.outputs - line.y);
        line.cells *= together;
        ptrdiff_t pixel = (line.image * c->y.outputs + line.y) * c->x.outputs + line.x;
        band_copy_pixels(band,
                         &(struct pairing){panel, padded, output_pixel(c), line.cells, columns},
                         gradient + pixel * output_pixel(c), line.image, image_floats);
        panel += line.cells * padded;
    }
}

static void foresee(const struct job *job, const struct band *band, struct range lines,
                    struct range outputs, struct lookahead *ahead)
{
    const struct correlation *c = band->correlation;
    struct images gradient = {job->output_gradient, job->count,      c->y.outputs,
                              c->x.outputs,         output_pixel(c), outputs};
    lookahead_clear(ahead);
    band_foresee_input(band, job->input, lines, ahead);
    band_foresee_output(band, &gradient, (struct extent){1, 1}, lines, ahead);
}

/* Takes the pixels that the band is about to read, which for pairs lie in two images. */
static void add_biases(const struct job *job, float *part, struct range lines, bool first)
{
    const struct direct_gradient_plan *plan = job->plan;
    if (!plan->bfloat16) {
        gradient_sums_add_biases(&plan->sums, part, job->targets, lines, job->lines, first);
        return;
    }
    ptrdiff_t each = band_lines(&plan->band, 1);
    for (ptrdiff_t line = lines.first, count; line < range_end(lines); line += count) {
        count = smaller(range_end(lines) - line, each - line % each);
        ptrdiff_t image = line / each * 2, end = smaller(image + 2, job->count);
        for (; image < end; image++, first = false)
            gradient_sums_add_biases(&plan->sums, part, job->targets,
                                     (struct range){image * each + line % each, count},
                                     job->count * each, first);
    }
}

static void run_task(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct direct_gradient_plan *plan = job->plan;
    const struct correlation *c = &plan->correlation;
    int row_share = task % job->row_shares;
    task /= job->row_shares;
    int slices = plan->input_slices * job->output_slices, part = task / slices / c->groups;
    int slice = task % slices;
    ptrdiff_t group = task / slices % c->groups;
    struct range lines = range_share((struct range){0, job->lines}, part, job->parts);
    struct range outputs = panel_share(plan->kernels, c->output_channels,
                                       slice / plan->input_slices, job->output_slices);
    struct band band = {
        .kernels = plan->kernels,
        .bfloat16 = plan->bfloat16,
        .correlation = c,
        .layout = &plan->band,
        .images = job->count,
        .channels =
            range_piece(c->input_channels, slice % plan->input_slices, plan->slice_channels),
        .staged = team_scratch(job->team, worker, plan->staged_at),
        .lines = team_scratch(job->team, worker, plan->lines_at),
    };
    band.channels.first += group * c->input_channels;
    const float *gradient = job->output_gradient + group * c->output_channels;
    ptrdiff_t *taps = team_scratch(job->team, worker, plan->taps_at);
    ptrdiff_t *cells = team_scratch(job->team, worker, plan->cells_at);
    float *panel = team_scratch(job->team, worker, plan->panel_at);
    ptrdiff_t *targets = team_scratch(job->team, worker, plan->targets_at);
    struct conv_store sums = {.values = gradient_sums_part(&plan->sums, job->team, part)};
    struct range rows = range_share((struct range){0, list_taps(&band, &plan->sums, taps, targets)},
                                    row_share, job->row_shares);
    struct lookahead ahead;
    struct conv_product product = {
        .ahead = &ahead,
        .rows = taps + rows.first,
        .steps = cells,
        .row_count = rows.count,
        .b = panel,
        .store = &sums,
        .targets = targets + rows.first,
    };

    ptrdiff_t bands = divide_up(lines.count, plan->band.max_lines);
    for (ptrdiff_t i = 0; i < bands; i++) {
        struct range share = range_share(lines, i, bands);
        if (group == 0 && slice == 0 && row_share == 0)
            add_biases(job, sums.values, share, i == 0);
        band_stage(&band, job->input, share);
        foresee(job, &band, share,
                (struct range){group * c->output_channels + outputs.first, outputs.count}, &ahead);
        product.a = band.values;
        product.depth = list_cells(&band, cells);
        lookahead_pace(&ahead, count_tiles(plan->kernels, product.row_count, outputs.count) *
                                   divide_up(product.depth, LOOKAHEAD_DEPTH));
        sums.accumulates = i > 0;
        for (int first = outputs.first, columns; first < range_end(outputs); first += columns) {
            columns = next_panel(plan->kernels, c->output_channels - first);
            product.first_channel = first;
            product.columns = padded_columns(plan->kernels, columns);
            stage_panel(&band, gradient + first, columns, product.columns, panel);
            factor_kernels(plan->kernels, plan->bfloat16)->multiply(&product);
        }
    }
}

void direct_gradient_run(const struct direct_gradient_plan *plan, const struct conv_team *team,
                         const float *input, const float *output_gradient, int count,
                         const struct gradient_targets *targets)
{
    struct job job = {
        .plan = plan,
        .team = team,
        .input = input,
        .output_gradient = output_gradient,
        .targets = targets,
        .lines = band_lines(&plan->band, count),
        .count = count,
        .parts = count_parts(plan, count),
    };
    int outputs = plan->correlation.output_channels;
    int tasks = job.parts * plan->correlation.groups * plan->input_slices;
    job.output_slices = larger(team_slices(team, tasks, count_panels(plan->kernels, outputs)),
                               outputs / SLICE_OUTPUTS);
    tasks *= job.output_slices;
    ptrdiff_t rows = (ptrdiff_t)plan->slice_channels * plan->sums.taps_y * plan->sums.taps_x;
    job.row_shares = team_slices_for_all(team, tasks, 1, rows / LEAST_TASK_ROWS);
    pool_run(team->pool, tasks * job.row_shares, run_task, &job);
    gradient_sums_finish(&plan->sums, team, targets, job.parts);
}
