/* The packed filter is [group][panel][phase y][phase x][tap y][tap x][input][output in the panel].
 * A thin plan has a panel for each output. In bfloat16, an input is a pair of channels. */
#include "model/kernels/conv/direct.h"

enum {
    BAND_CELLS = 512,
    BAND_OUTPUTS = 16384, /* fetched ahead, so they must fit the second-level cache twice */
    /* They take all panels in turn, so the output is written in order. A multiple of the rows of
     * every tile, AMX's too. */
    CHUNK_CELLS = 48,
    FEWEST_CELLS = 12, /* for a thread that would else have none */
    LEAST_TASK_CELLS = 48,
    SLICE_BYTES = 256 << 10, /* of the filter: stays in the second-level cache for a band */
    PACK_FLOATS = 4096,      /* a task's share of packing */
    PACK_INPUTS = 32,        /* are not parted: a vector of pairs */
};

static ptrdiff_t filter_depth(const struct direct_plan *plan)
{
    return (ptrdiff_t)plan->correlation.y.taps * plan->correlation.x.taps * plan->band.channels;
}

static ptrdiff_t taps_before(const struct correlation *c, const struct phase *y,
                             const struct phase *x)
{
    return (ptrdiff_t)y->taps_before * c->x.taps + (ptrdiff_t)y->taps * x->taps_before;
}

static ptrdiff_t group_floats(const struct direct_plan *plan)
{
    const struct correlation *c = &plan->correlation;
    return filter_depth(plan) * round_up(c->output_channels, plan->thin ? 1 : plan->kernels->width);
}

bool direct_can_be_thin(const struct correlation *c)
{
    return c->x.dilation == 1;
}

struct direct_plan direct_plan_of(const struct kernels *kernels,
                                  const struct bfloat16_kernels *bfloat16,
                                  const struct correlation *c, bool thin, bool windows)
{
    struct correlation banded = windows ? correlation_of_windows(c) : *c;
    int cell_outputs = windows ? WINDOW_CELLS : 1;
    ptrdiff_t phases = c->transposed ? (ptrdiff_t)c->y.stride * c->x.stride : 1;
    int cells = smaller(BAND_CELLS, BAND_OUTPUTS / (phases * c->output_channels));
    struct direct_plan plan = {
        .kernels = kernels,
        .bfloat16 = bfloat16,
        .correlation = *c,
        .thin = thin,
        .windows = windows,
        .band = band_layout_of_whole_pixels(&banded, bfloat16 ? BAND_CHANNEL_PAIRS : BAND_FLOATS,
                                            cells / cell_outputs),
    };
    reserve(&plan.packed_bytes, c->groups * group_floats(&plan) * sizeof(float));
    size_t *size = &plan.worker_bytes;
    plan.staged_at = reserve(size, plan.band.staged_bytes);
    plan.lines_at = reserve(size, plan.band.max_lines * sizeof(struct band_line));
    plan.taps_at = reserve(size, filter_depth(&plan) * sizeof(ptrdiff_t));
    plan.sources_at = reserve(size, sizeof(ptrdiff_t) * plan.band.max_cells * cell_outputs);
    plan.targets_at = reserve(size, sizeof(ptrdiff_t) * plan.band.max_cells * cell_outputs);
    plan.sums_at = reserve(size, CHUNK_CELLS * widest_panel(kernels) * sizeof(float));
    return plan;
}

struct packing {
    const struct direct_plan *plan;
    const float *weights;
    float *packed;
    int input_shares, tap_shares;
};

/* Some inputs of one tap, which is number `place` in the packed order. */
static void pack_tap(const struct packing *job, const float *tap, ptrdiff_t place,
                     struct range inputs)
{
    const struct kernels *kernels = job->plan->kernels;
    const struct correlation *c = &job->plan->correlation;
    ptrdiff_t depth = filter_depth(job->plan);
    ptrdiff_t row =
        place * job->plan->band.channels + count_words(job->plan->bfloat16, inputs.first);
    tap += inputs.first * c->filter.input;
    if (job->plan->thin) {
        struct matrix_view from = {tap, c->filter.output, c->filter.input};
        kernels->conv->copy(job->packed + row, depth, from, c->output_channels, inputs.count);
        return;
    }
    for (int first = 0, columns; first < c->output_channels; first += columns) {
        columns = next_panel(kernels, c->output_channels - first);
        ptrdiff_t padded = round_up(columns, kernels->width);
        struct matrix_view from = {tap + first * c->filter.output, c->filter.input,
                                   c->filter.output};
        factor_kernels(kernels, job->plan->bfloat16)
            ->copy(job->packed + first * depth + row * padded, padded, from, inputs.count, columns);
    }
}

static void pack_task(void *context, int task, int worker)
{
    (void)worker;
    struct packing of_group = *(const struct packing *)context, *job = &of_group;
    const struct correlation *c = &job->plan->correlation;
    job->weights += task % c->groups * c->filter.group;
    job->packed += task % c->groups * group_floats(job->plan);
    task /= c->groups;
    struct range inputs = range_share_in_units(c->input_channels, PACK_INPUTS,
                                               task % job->input_shares, job->input_shares);
    struct range places = range_share((struct range){0, (ptrdiff_t)c->y.taps * c->x.taps},
                                      task / job->input_shares, job->tap_shares);
    for (int i = 0; i < job->plan->band.y.phases; i++) {
        struct phase y = phase_of(&c->y, c->transposed, i);
        for (int j = 0; j < job->plan->band.x.phases; j++) {
            struct phase x = phase_of(&c->x, c->transposed, j);
            ptrdiff_t place = taps_before(c, &y, &x);
            for (int u = 0; u < y.taps; u++) {
                ptrdiff_t row = c->filter.origin + (y.first_tap + u * y.tap_step) * c->filter.row;
                for (int v = 0; v < x.taps; v++, place++) {
                    ptrdiff_t tap = row + (x.first_tap + v * x.tap_step) * c->filter.column;
                    if (place >= places.first && place < range_end(places))
                        pack_tap(job, job->weights + tap, place, inputs);
                }
            }
        }
    }
}

void direct_pack(const struct direct_plan *plan, struct pool *pool, const float *weights,
                 float *packed)
{
    const struct correlation *c = &plan->correlation;
    ptrdiff_t tasks = group_floats(plan) / PACK_FLOATS;
    int tap_shares = clamped(tasks, 1, (ptrdiff_t)c->y.taps * c->x.taps);
    int input_shares =
        power_of_two_within(smaller(tasks / tap_shares, c->input_channels / PACK_INPUTS));
    pool_run(pool, c->groups * input_shares * tap_shares, pack_task,
             &(struct packing){plan, weights, packed, input_shares, tap_shares});
}

struct job {
    const struct direct_plan *plan;
    const struct conv_team *team;
    const float *packed, *input;
    const struct conv_store *store;
    int count;
    ptrdiff_t lines;
    int parts, slices; /* a task is a part of the lines, a group, and a slice of its panels */
};

/* One phase of a staged band. */
struct sweep {
    const struct job *job;
    struct band band;
    struct lookahead *ahead;
    int group;
    struct phase y, x;
    ptrdiff_t *taps;              /* staged offsets from a cell's first input */
    ptrdiff_t *sources, *targets; /* for each cell: that input, and its pixel in the output */
    int cells;
    float *sums; /* of a chunk, where the product cannot store them itself */
    ptrdiff_t sums_rows[CHUNK_CELLS];
};

static void list_cells(struct sweep *s, int phase_y, int phase_x)
{
    const struct correlation *c = s->band.correlation;
    const struct band_layout *layout = s->band.layout;
    ptrdiff_t first = (s->y.first_input - layout->y.first_input) * layout->row +
                      (ptrdiff_t)(s->x.first_input - layout->x.first_input) * layout->channels;
    ptrdiff_t source_step = (ptrdiff_t)layout->x.step * layout->channels;
    ptrdiff_t target_step = (ptrdiff_t)layout->x.phases * output_pixel(c);
    int count = 0;
    for (int i = 0; i < s->band.line_count; i++) {
        struct band_line line = s->band.lines[i];
        if (line.y >= s->y.outputs)
            continue;
        ptrdiff_t row = line.image * c->y.outputs + line.y * layout->y.phases + phase_y;
        ptrdiff_t target = (row * c->x.outputs + phase_x) * output_pixel(c);
        for (int j = 0; j < smaller(line.cells, s->x.outputs - line.x); j++, count++) {
            s->sources[count] = first + line.staged + j * source_step;
            s->targets[count] = target + (line.x + j) * target_step;
        }
    }
    s->cells = count;
}

/* A store that pools has one target for each window. */
static void list_windows(struct sweep *s)
{
    const struct correlation *c = s->band.correlation;
    const struct band_layout *layout = s->band.layout;
    ptrdiff_t pixel = c->output_channels, row = c->x.outputs * pixel, *target = s->targets;
    int count = 0;
    for (int i = 0; i < s->band.line_count; i++) {
        struct band_line line = s->band.lines[i];
        ptrdiff_t y = line.image * layout->y.cells + line.y;
        for (ptrdiff_t j = 0; j < line.cells; j++) {
            ptrdiff_t source = line.staged + 2 * j * layout->channels, x = line.x + j;
            s->sources[count++] = source;
            s->sources[count++] = source + layout->channels;
            s->sources[count++] = source + layout->row;
            s->sources[count++] = source + layout->row + layout->channels;
            if (s->job->store->pools)
                *target++ = (y * layout->x.cells + x) * pixel;
            else
                for (int k = 0; k < WINDOW_CELLS; k++)
                    *target++ = (2 * y + k / 2) * row + (2 * x + k % 2) * pixel;
        }
    }
    s->cells = count;
}

static void list_taps(struct sweep *s)
{
    ptrdiff_t channels = s->band.layout->channels, row = s->band.layout->row, *tap = s->taps;
    for (ptrdiff_t y = 0; y < s->y.taps; y++)
        for (ptrdiff_t x = 0; x < s->x.taps; x++)
            for (ptrdiff_t i = 0; i < channels; i++)
                *tap++ = y * s->y.input_step * row + x * s->x.input_step * channels + i;
}

static void multiply_chunk(const struct sweep *s, struct range cells, struct range outputs,
                           const float *filter)
{
    const struct direct_plan *plan = s->job->plan;
    struct conv_product product = {
        .a = s->band.values,
        .rows = s->sources + cells.first,
        .steps = s->taps,
        .row_count = cells.count,
        .depth = s->y.taps * s->x.taps * plan->band.channels,
        .b = filter,
        .first_channel = outputs.first,
        .columns = outputs.count,
        .store = s->job->store,
        .targets = s->targets + cells.first,
        .ahead = s->ahead,
    };
    struct conv_store into_sums = {.values = s->sums};
    if (s->job->store->pools) {
        product.first_channel = 0;
        product.columns = padded_columns(plan->kernels, outputs.count);
        product.store = &into_sums;
        product.targets = s->sums_rows;
    }
    factor_kernels(plan->kernels, plan->bfloat16)->multiply(&product);
}

static void dot_chunk(const struct sweep *s, struct range cells, int outputs, const float *filter)
{
    const struct direct_plan *plan = s->job->plan;
    for (int o = 0; o < outputs; o++)
        plan->kernels->conv->dot(&(struct conv_dots){
            .a = s->band.values,
            .rows = s->sources + cells.first,
            .row_count = cells.count,
            .runs = s->y.taps,
            .length = s->x.taps * plan->correlation.input_channels,
            .a_run = s->y.input_step * plan->band.row,
            .b = filter + o * filter_depth(plan),
            .c = s->sums + o,
            .c_row = widest_panel(plan->kernels),
            .ahead = s->ahead,
        });
}

/* `outputs` is one panel. */
static void run_chunk(const struct sweep *s, struct range cells, struct range outputs)
{
    const struct direct_plan *plan = s->job->plan;
    const struct correlation *c = &plan->correlation;
    const struct conv_store *store = s->job->store;
    const float *panel =
        s->job->packed + s->group * group_floats(plan) + outputs.first * filter_depth(plan);
    outputs.first += (ptrdiff_t)s->group * c->output_channels;
    ptrdiff_t first_row = taps_before(c, &s->y, &s->x) * plan->band.channels;
    if (plan->thin)
        dot_chunk(s, cells, outputs.count, panel + first_row);
    else
        multiply_chunk(s, cells, outputs,
                       panel + first_row * padded_columns(plan->kernels, outputs.count));
    if (store->pools)
        cells = (struct range){cells.first / WINDOW_CELLS, cells.count / WINDOW_CELLS};
    if (store->pools || plan->thin)
        plan->kernels->conv->store(store, s->targets + cells.first, cells.count, outputs.first,
                                   outputs.count, s->sums, widest_panel(plan->kernels));
}

static void sweep_phase(struct sweep *s, int phase_y, int phase_x, struct range outputs)
{
    const struct direct_plan *plan = s->job->plan;
    const struct correlation *c = &plan->correlation;
    s->y = phase_of(&c->y, c->transposed, phase_y);
    s->x = phase_of(&c->x, c->transposed, phase_x);
    if (plan->windows)
        list_windows(s);
    else
        list_cells(s, phase_y, phase_x);
    if (!plan->thin)
        list_taps(s);
    bool stores_in_order =
        !plan->thin && !s->job->store->pools && outputs.count <= widest_panel(plan->kernels);
    int chunk = stores_in_order ? s->cells : CHUNK_CELLS;
    for (int i = 0; i * chunk < s->cells; i++) {
        struct range panel = {outputs.first, 0};
        for (; panel.first < range_end(outputs); panel.first += panel.count) {
            panel.count = next_panel(plan->kernels, c->output_channels - panel.first);
            run_chunk(s, range_piece(s->cells, i, chunk), panel);
        }
    }
}

static void foresee(const struct sweep *s, struct range lines, struct range outputs)
{
    const struct job *job = s->job;
    const struct direct_plan *plan = job->plan;
    const struct correlation *c = &plan->correlation;
    struct extent cell = {plan->band.y.phases, plan->band.x.phases};
    if (plan->windows)
        cell = (struct extent){2, 2};
    ptrdiff_t sums = lines.count * plan->band.strip_cells * cell.height * cell.width;
    int pooling = job->store->pools;
    cell = (struct extent){cell.height >> pooling, cell.width >> pooling};
    struct images output = {
        job->store->values,
        job->count,
        c->y.outputs >> pooling,
        c->x.outputs >> pooling,
        output_pixel(c),
        {outputs.first + (ptrdiff_t)s->group * c->output_channels, outputs.count}};

    lookahead_clear(s->ahead);
    band_foresee_input(&s->band, job->input, lines, s->ahead);
    band_foresee_output(&s->band, &output, cell, lines, s->ahead);
    output.values = conv_store_companion(job->store);
    band_foresee_output(&s->band, &output, cell, lines, s->ahead);
    ptrdiff_t depth =
        plan->thin ? 1 : filter_depth(plan) / (plan->band.y.phases * plan->band.x.phases);
    lookahead_pace(s->ahead, count_tiles(plan->kernels, sums, outputs.count) *
                                 divide_up(depth, LOOKAHEAD_DEPTH));
}

static void run_task(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct direct_plan *plan = job->plan;
    int slice = task % job->slices, group = task / job->slices % plan->correlation.groups;
    int part = task / job->slices / plan->correlation.groups;
    ptrdiff_t inputs = plan->correlation.input_channels;
    struct lookahead ahead;
    struct sweep sweep = {
        .group = group,
        .ahead = &ahead,
        .job = job,
        .band = {.kernels = plan->kernels,
                 .bfloat16 = plan->bfloat16,
                 .correlation = &plan->correlation,
                 .layout = &plan->band,
                 .images = job->count,
                 .channels = {group * inputs, inputs},
                 .staged = team_scratch(job->team, worker, plan->staged_at),
                 .lines = team_scratch(job->team, worker, plan->lines_at)},
        .taps = team_scratch(job->team, worker, plan->taps_at),
        .sources = team_scratch(job->team, worker, plan->sources_at),
        .targets = team_scratch(job->team, worker, plan->targets_at),
        .sums = team_scratch(job->team, worker, plan->sums_at),
    };
    for (ptrdiff_t i = 0; i < CHUNK_CELLS; i++)
        sweep.sums_rows[i] = i * widest_panel(plan->kernels);
    struct range lines = range_share((struct range){0, job->lines}, part, job->parts);
    struct range outputs =
        panel_share(plan->kernels, plan->correlation.output_channels, slice, job->slices);
    ptrdiff_t bands = divide_up(lines.count, plan->band.max_lines);
    for (ptrdiff_t i = 0; i < bands; i++) {
        band_stage(&sweep.band, job->input, range_share(lines, i, bands));
        foresee(&sweep, range_share(lines, i, bands), outputs);
        for (int y = 0; y < plan->band.y.phases; y++)
            for (int x = 0; x < plan->band.x.phases; x++)
                sweep_phase(&sweep, y, x, outputs);
    }
}

void direct_run(const struct direct_plan *plan, const struct conv_team *team, const float *packed,
                const float *input, int count, const struct conv_store *store)
{
    const struct correlation *c = &plan->correlation;
    struct job job = {.plan = plan,
                      .team = team,
                      .packed = packed,
                      .input = input,
                      .store = store,
                      .count = count};
    job.lines = band_lines(&plan->band, count);
    double work = count * correlation_work(c, round_up(c->output_channels, LINE_FLOATS));
    int tasks = divide_up(tasks_worth(work), c->groups);
    ptrdiff_t cells = job.lines * plan->band.strip_cells * (plan->windows ? WINDOW_CELLS : 1);
    job.parts = power_of_two_within(smaller(tasks, smaller(job.lines, cells / LEAST_TASK_CELLS)));
    ptrdiff_t phases = (ptrdiff_t)plan->band.y.phases * plan->band.x.phases;
    job.slices =
        smaller(count_panels(plan->kernels, c->output_channels),
                larger(team_slices(team, job.parts, tasks / job.parts),
                       divide_up(plan->packed_bytes / c->groups / phases + 1, SLICE_BYTES)));
    job.parts =
        team_slices_for_all(team, job.slices, job.parts,
                            smaller(tasks / job.slices, smaller(job.lines, cells / FEWEST_CELLS)));
    pool_run(team->pool, job.parts * c->groups * job.slices, run_task, &job);
}
