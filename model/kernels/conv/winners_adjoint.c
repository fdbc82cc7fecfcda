/* The packed filter is [slice][chunk][output][spot in the chunk][lane]. */
#include "model/kernels/conv/winners_adjoint.h"

#include <string.h>

enum {
    REGION_SIDE = 48,
    SORTED_CELLS = 192, /* at a time: their patches stay in the first-level cache */
};

/* The windows with a cell that reads any of `inputs`. */
static struct range windows_over(const struct conv_axis *axis, struct range inputs)
{
    ptrdiff_t first = larger(0, inputs.first + axis->padding - (axis->taps - 1)) / 2;
    ptrdiff_t end = divide_up(smaller(axis->outputs, range_end(inputs) + axis->padding), 2);
    return (struct range){first, end - first};
}

static ptrdiff_t most_cells(const struct conv_axis *axis, int regions)
{
    return smaller(axis->outputs, divide_up(axis->inputs, regions) + axis->taps + 1);
}

struct winners_adjoint_plan winners_adjoint_plan_of(const struct kernels *kernels,
                                                    const struct correlation *c)
{
    struct winners_adjoint_plan plan = {
        .kernels = kernels,
        .correlation = *c,
        .regions_y = divide_up(c->y.inputs, REGION_SIDE),
        .regions_x = divide_up(c->x.inputs, REGION_SIDE),
        .slice_channels = winners_slice_channels(kernels, c),
        .groups = divide_up(c->output_channels, WINNER_GROUP),
    };
    plan.slices = divide_up(c->input_channels, plan.slice_channels);
    plan.spots = c->y.taps * c->x.taps * (plan.slice_channels / kernels->width);
    plan.chunks = divide_up(plan.spots, MOST_SPOTS);
    ptrdiff_t height = most_cells(&c->y, plan.regions_y), width = most_cells(&c->x, plan.regions_x);
    plan.row = (width + c->x.taps - 1) * plan.slice_channels;
    reserve(&plan.packed_bytes,
            sizeof(float) * plan.slices * plan.spots * c->output_channels * kernels->width);

    size_t *size = &plan.worker_bytes;
    plan.sums_at = reserve(size, (height + c->y.taps - 1) * plan.row * sizeof(float));
    plan.cells_at = reserve(size, plan.groups * height * width * sizeof(struct winner_cell));
    plan.unsorted_at = reserve(size, (SORTED_CELLS + 2 * width) * sizeof(struct winner_cell));
    plan.ends_at = reserve(size, plan.groups * sizeof(struct winner_cell *));
    plan.spots_at = reserve(size, plan.spots * sizeof(ptrdiff_t));
    return plan;
}

static struct range chunk_of(const struct winners_adjoint_plan *plan, int index)
{
    return range_share((struct range){0, plan->spots}, index, plan->chunks);
}

static ptrdiff_t packed_offset(const struct winners_adjoint_plan *plan, ptrdiff_t slice,
                               struct range chunk, ptrdiff_t output)
{
    return ((slice * plan->spots + chunk.first) * plan->correlation.output_channels +
            output * chunk.count) *
           plan->kernels->width;
}

/* Where a spot lies in a patch of one slice. */
struct spot {
    ptrdiff_t y, x, channel;
};

static struct spot spot_at(const struct winners_adjoint_plan *plan, ptrdiff_t index)
{
    ptrdiff_t lane = index * plan->kernels->width, tap = lane / plan->slice_channels;
    ptrdiff_t taps_x = plan->correlation.x.taps;
    return (struct spot){tap / taps_x, tap % taps_x, lane % plan->slice_channels};
}

struct packing {
    const struct winners_adjoint_plan *plan;
    const float *weights;
    float *packed;
};

static void pack_task(void *context, int task, int worker)
{
    (void)worker;
    const struct packing *job = context;
    const struct winners_adjoint_plan *plan = job->plan;
    const struct correlation *c = &plan->correlation;
    ptrdiff_t slice = task / plan->chunks, width = plan->kernels->width;
    struct range chunk = chunk_of(plan, task % plan->chunks);
    float *to = job->packed + packed_offset(plan, slice, chunk, 0);
    for (ptrdiff_t i = 0; i < chunk.count; i++) {
        struct spot spot = spot_at(plan, chunk.first + i);
        ptrdiff_t input = slice * plan->slice_channels + spot.channel;
        if (input >= c->input_channels)
            continue;
        const float *from = job->weights + c->filter.origin + spot.y * c->filter.row +
                            spot.x * c->filter.column + input * c->filter.input;
        plan->kernels->conv->copy(to + i * width, chunk.count * width,
                                  (struct matrix_view){from, c->filter.output, c->filter.input},
                                  c->output_channels, smaller(width, c->input_channels - input));
    }
}

void winners_adjoint_pack(const struct winners_adjoint_plan *plan, struct pool *pool,
                          const float *weights, float *packed)
{
    pool_run(pool, plan->slices * plan->chunks, pack_task,
             &(struct packing){plan, weights, packed});
}

struct job {
    const struct winners_adjoint_plan *plan;
    const struct conv_team *team;
    const float *packed;
    const struct pooled_gradient *gradient;
    const struct conv_store *store;
    int shares; /* of the slices, for each region */
};

struct region {
    const struct job *job;
    ptrdiff_t image;
    struct range y, x, windows_y, windows_x;
    float *sums; /* of one slice, under all those windows */
    struct winner_cell *cells, *unsorted;
    struct winner_cell **ends; /* of each group's cells */
    ptrdiff_t *spots;
    struct lookahead *ahead;
};

/* By their number of channels, so that the length of the loop over those can be predicted. */
static void sort_cells(const struct winner_cell *cells, ptrdiff_t count, struct winner_cell *sorted)
{
    int places[WINNER_GROUP + 2] = {0};
    for (ptrdiff_t i = 0; i < count; i++)
        places[cells[i].count + 1]++;
    for (int n = 1; n <= WINNER_GROUP; n++)
        places[n] += places[n - 1];
    for (ptrdiff_t i = 0; i < count; i++)
        sorted[places[cells[i].count]++] = cells[i];
}

/* Returns the new end. */
static struct winner_cell *list_group(const struct region *r, int group, struct winner_cell *end)
{
    const struct winners_adjoint_plan *plan = r->job->plan;
    const struct correlation *c = &plan->correlation;
    struct range outputs = range_piece(c->output_channels, group, WINNER_GROUP);
    struct winner_cell *found = r->unsorted;
    for (ptrdiff_t i = 0; i < r->windows_y.count; i++) {
        ptrdiff_t y = r->image * (c->y.outputs / 2) + r->windows_y.first + i;
        ptrdiff_t window = y * (c->x.outputs / 2) + r->windows_x.first;
        ptrdiff_t at = window * c->output_channels + outputs.first;
        struct winner_windows windows = {
            .gradient = r->job->gradient->values + at,
            .winners = r->job->gradient->winners + at,
            .count = r->windows_x.count,
            .channels = outputs.count,
            .pixel = c->output_channels,
            .target = 2 * i * plan->row,
            .target_row = plan->row,
            .target_column = plan->slice_channels,
        };
        found = plan->kernels->conv->find_winners(&windows, found);
        if (found - r->unsorted >= SORTED_CELLS || i == r->windows_y.count - 1) {
            sort_cells(r->unsorted, found - r->unsorted, end);
            end += found - r->unsorted;
            found = r->unsorted;
        }
    }
    return end;
}

static void sum_slice(const struct region *r, ptrdiff_t slice)
{
    const struct winners_adjoint_plan *plan = r->job->plan;
    ptrdiff_t rows = 2 * r->windows_y.count + plan->correlation.y.taps - 1;
    memset(r->sums, 0, rows * plan->row * sizeof(float));
    for (ptrdiff_t group = 0; group < plan->groups; group++) {
        const struct winner_cell *cells = group > 0 ? r->ends[group - 1] : r->cells;
        for (int i = 0; i < plan->chunks; i++) {
            struct range chunk = chunk_of(plan, i);
            plan->kernels->conv->scatter_winners(&(struct winner_scatter){
                .cells = cells,
                .cell_count = r->ends[group] - cells,
                .b = r->job->packed + packed_offset(plan, slice, chunk, group * WINNER_GROUP),
                .spots = r->spots + chunk.first,
                .spot_count = chunk.count,
                .c = r->sums,
                .ahead = r->ahead,
            });
        }
    }
}

static void store_slice(const struct region *r, ptrdiff_t slice)
{
    const struct winners_adjoint_plan *plan = r->job->plan;
    const struct correlation *c = &plan->correlation;
    struct range inputs = range_piece(c->input_channels, slice, plan->slice_channels);
    ptrdiff_t top = r->y.first + c->y.padding - 2 * r->windows_y.first;
    ptrdiff_t left = r->x.first + c->x.padding - 2 * r->windows_x.first;
    const float *sums = r->sums + top * plan->row + left * plan->slice_channels;
    for (ptrdiff_t y = r->y.first; y < range_end(r->y); y++, sums += plan->row) {
        ptrdiff_t pixels[REGION_SIDE];
        ptrdiff_t first = (r->image * c->y.inputs + y) * c->x.inputs + r->x.first;
        for (ptrdiff_t j = 0; j < r->x.count; j++)
            pixels[j] = (first + j) * c->input_channels;
        plan->kernels->conv->store(r->job->store, pixels, r->x.count, inputs.first, inputs.count,
                                   sums, plan->slice_channels);
    }
}

static struct region region_at(const struct job *job, int index)
{
    const struct winners_adjoint_plan *plan = job->plan;
    const struct correlation *c = &plan->correlation;
    int row = index / plan->regions_x;
    struct region r = {
        .job = job,
        .image = row / plan->regions_y,
        .y = range_share((struct range){0, c->y.inputs}, row % plan->regions_y, plan->regions_y),
        .x = range_share((struct range){0, c->x.inputs}, index % plan->regions_x, plan->regions_x),
    };
    r.windows_y = windows_over(&c->y, r.y);
    r.windows_x = windows_over(&c->x, r.x);
    return r;
}

static void foresee(const struct region *next, struct lookahead *ahead)
{
    const struct job *job = next->job;
    const struct correlation *c = &job->plan->correlation;
    struct images pooled = {job->gradient->values, job->gradient->count, c->y.outputs / 2,
                            c->x.outputs / 2,      c->output_channels,   ALL_CHANNELS};
    struct images input = {job->store->values, job->gradient->count, c->y.inputs,
                           c->x.inputs,        c->input_channels,    ALL_CHANNELS};
    lookahead_add_pixels(ahead, &input, next->image, next->y, next->x);
    input.values = conv_store_companion(job->store);
    lookahead_add_pixels(ahead, &input, next->image, next->y, next->x);
    lookahead_add_pixels(ahead, &pooled, next->image, next->windows_y, next->windows_x);
    pooled.values = job->gradient->winners;
    lookahead_add_pixels(ahead, &pooled, next->image, next->windows_y, next->windows_x);
}

static void run_task(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct winners_adjoint_plan *plan = job->plan;
    struct lookahead ahead;
    struct region r = region_at(job, task / job->shares);
    struct region next = region_at(job, task / job->shares + 1);
    r.sums = team_scratch(job->team, worker, plan->sums_at);
    r.cells = team_scratch(job->team, worker, plan->cells_at);
    r.unsorted = team_scratch(job->team, worker, plan->unsorted_at);
    r.ends = team_scratch(job->team, worker, plan->ends_at);
    r.spots = team_scratch(job->team, worker, plan->spots_at);
    r.ahead = &ahead;
    for (int i = 0; i < plan->spots; i++) {
        struct spot spot = spot_at(plan, i);
        r.spots[i] = spot.y * plan->row + spot.x * plan->slice_channels + spot.channel;
    }
    for (int group = 0; group < plan->groups; group++)
        r.ends[group] = list_group(&r, group, group > 0 ? r.ends[group - 1] : r.cells);

    struct range slices =
        range_share((struct range){0, plan->slices}, task % job->shares, job->shares);
    lookahead_clear(&ahead);
    if (job->shares == 1) /* else the lines are shared with other threads */
        foresee(&next, &ahead);
    ptrdiff_t cells = r.ends[plan->groups - 1] - r.cells;
    lookahead_pace(&ahead, slices.count * plan->chunks * cells / SCATTER_STEP_CELLS);
    for (ptrdiff_t slice = slices.first; slice < range_end(slices); slice++) {
        sum_slice(&r, slice);
        store_slice(&r, slice);
    }
}

void winners_adjoint_run(const struct winners_adjoint_plan *plan, const struct conv_team *team,
                         const float *packed, const struct pooled_gradient *gradient,
                         const struct conv_store *store)
{
    int regions = gradient->count * plan->regions_y * plan->regions_x;
    struct job job = {plan,     team,  packed,
                      gradient, store, team_slices(team, regions, plan->slices)};
    pool_run(team->pool, regions * job.shares, run_task, &job);
}
