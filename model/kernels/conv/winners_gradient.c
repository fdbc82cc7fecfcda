#include "model/kernels/conv/winners_gradient.h"

#include <string.h>

enum {
    BAND_BYTES = 16 << 10, /* under the windows, not counting the edges */
    MOST_BAND_WINDOWS = 128,
    LEAST_BAND_WINDOWS = 48,
    LEAST_PART_WINDOWS = 200, /* enough terms to repay adding up the parts */
    LEAST_TASK_OUTPUTS = 8,   /* enough lists to repay staging the input */
};

static int count_parts(const struct winners_gradient_plan *plan, int count)
{
    ptrdiff_t lines = band_lines(&plan->band, count);
    int wanted = tasks_worth(count * correlation_multiply_adds(&plan->correlation));
    ptrdiff_t most = smaller(lines, lines * plan->band.strip_cells / LEAST_PART_WINDOWS);
    return gradient_sums_parts(&plan->sums, smaller(divide_up(wanted, plan->slices), most));
}

struct winners_gradient_plan winners_gradient_plan_of(const struct kernels *kernels,
                                                      const struct correlation *c, int max_batch)
{
    /* With less than a vector of channels, a whole row of taps counts as one tap. */
    struct correlation filter = *c;
    int channels = winners_slice_channels(kernels, c);
    if (c->input_channels < kernels->width) {
        channels = c->input_channels;
        filter.input_channels *= c->x.taps;
        filter.x.taps = 1;
    }
    filter = correlation_exchanged(&filter);
    struct correlation windows = correlation_of_windows(c);
    ptrdiff_t band_windows = BAND_BYTES / (sizeof(float) * WINDOW_CELLS * channels);
    struct winners_gradient_plan plan = {
        .kernels = kernels,
        .correlation = *c,
        .band = band_layout_of(&windows, BAND_FLOATS, channels,
                               clamped(band_windows, LEAST_BAND_WINDOWS, MOST_BAND_WINDOWS)),
        .sums = gradient_sums_of(kernels, &filter, c->output_channels),
        .slices = divide_up(c->input_channels, channels),
    };
    ptrdiff_t term_floats = sizeof(struct winner_term) / sizeof(float);
    plan.list_capacity = odd_lines(plan.band.max_cells * term_floats) / term_floats;
    plan.shared_bytes = count_parts(&plan, max_batch) * plan.sums.part_floats * sizeof(float);

    size_t *size = &plan.worker_bytes;
    ptrdiff_t most_spots = divide_up(channels, kernels->width) * c->y.taps * c->x.taps;
    plan.staged_at = reserve(size, plan.band.staged_bytes + kernels->width * sizeof(float));
    plan.lines_at = reserve(size, plan.band.max_lines * sizeof(struct band_line));
    plan.terms_at = reserve(size, WINNER_GROUP * plan.list_capacity * sizeof(struct winner_term));
    plan.spots_at = reserve(size, most_spots * sizeof(ptrdiff_t));
    plan.targets_at = reserve(size, most_spots * sizeof(ptrdiff_t));
    return plan;
}

struct job {
    const struct winners_gradient_plan *plan;
    const struct conv_team *team;
    const float *input;
    const struct pooled_gradient *gradient;
    const struct gradient_targets *targets;
    ptrdiff_t lines;
    int parts, input_shares, output_shares;
};

struct task {
    const struct job *job;
    struct band band;
    struct lookahead *ahead;
    struct range outputs;
    struct winner_term *terms, *ends[WINNER_GROUP];
    ptrdiff_t *spots, *targets;
    float *sums; /* of the first output */
};

/* One list for each output channel, without the gradients that are zero. */
static void list_terms(struct task *t)
{
    const struct winners_gradient_plan *plan = t->job->plan;
    const struct band_layout *layout = &plan->band;
    const uint32_t column = layout->channels, row = layout->row;
    const uint32_t cell_offsets[WINDOW_CELLS] = {0, column, row, row + column};
    const ptrdiff_t pixel = plan->correlation.output_channels, outputs = t->outputs.count;
    struct winner_term **ends = t->ends;
    for (ptrdiff_t o = 0; o < outputs; o++)
        ends[o] = t->terms + o * plan->list_capacity;

    for (int i = 0; i < t->band.line_count; i++) {
        struct band_line line = t->band.lines[i];
        ptrdiff_t window = (line.image * layout->y.cells + line.y) * layout->x.cells + line.x;
        const float *gradients = t->job->gradient->values + window * pixel + t->outputs.first;
        const int32_t *winners = t->job->gradient->winners + window * pixel + t->outputs.first;
        uint32_t corner = line.staged;
        for (int j = 0; j < line.cells; j++) {
            for (ptrdiff_t o = 0; o < outputs; o++) {
                uint32_t bits;
                memcpy(&bits, &gradients[o], sizeof bits);
                struct winner_term *term = ends[o];
                term->offset = corner + cell_offsets[winners[o]];
                memcpy(&term->gradient, &bits, sizeof bits);
                ends[o] = term + (bits << 1 != 0); /* a branch could not be predicted */
            }
            corner += 2 * column;
            gradients += pixel;
            winners += pixel;
        }
    }
}

/* Of the staged slice. Returns how many. */
static int list_spots(const struct task *t)
{
    const struct winners_gradient_plan *plan = t->job->plan;
    const struct gradient_sums *sums = &plan->sums;
    ptrdiff_t run = plan->slices == 1 ? sums->columns : t->band.channels.count;
    int count = 0;
    for (ptrdiff_t y = 0; y < sums->taps_y; y++) {
        for (ptrdiff_t x = 0; x < sums->taps_x; x++) {
            for (ptrdiff_t i = 0; i < run; i += plan->kernels->width, count++) {
                t->spots[count] = y * plan->band.row + x * plan->band.channels + i;
                t->targets[count] =
                    (y * sums->taps_x + x) * sums->tap_floats + t->band.channels.first + i;
            }
        }
    }
    return count;
}

static void gather_slice(const struct task *t, bool accumulate)
{
    const struct winners_gradient_plan *plan = t->job->plan;
    struct range spots = {0, list_spots(t)};
    ptrdiff_t chunks = divide_up(spots.count, MOST_SPOTS);
    for (ptrdiff_t i = 0; i < chunks; i++) {
        struct range chunk = range_share(spots, i, chunks);
        plan->kernels->conv->gather_winners(&(struct winner_gather){
            .terms = t->terms,
            .ends = t->ends,
            .capacity = plan->list_capacity,
            .lists = t->outputs.count,
            .a = t->band.values,
            .spots = t->spots + chunk.first,
            .targets = t->targets + chunk.first,
            .spot_count = chunk.count,
            .c = t->sums,
            .c_row = plan->sums.padded,
            .accumulate = accumulate,
            .ahead = t->ahead,
        });
    }
}

static void foresee(const struct task *t, struct range lines, ptrdiff_t slices)
{
    const struct winners_gradient_plan *plan = t->job->plan;
    const struct pooled_gradient *gradient = t->job->gradient;
    struct images pooled = {gradient->values,
                            gradient->count,
                            plan->band.y.cells,
                            plan->band.x.cells,
                            plan->correlation.output_channels,
                            ALL_CHANNELS};
    lookahead_clear(t->ahead);
    band_foresee_output(&t->band, &pooled, (struct extent){1, 1}, lines, t->ahead);
    pooled.values = gradient->winners;
    band_foresee_output(&t->band, &pooled, (struct extent){1, 1}, lines, t->ahead);
    band_foresee_input(&t->band, t->job->input, lines, t->ahead);
    lookahead_pace(t->ahead, slices * t->outputs.count);
}

static void run_task(void *context, int task, int worker)
{
    const struct job *job = context;
    const struct winners_gradient_plan *plan = job->plan;
    const struct correlation *c = &plan->correlation;
    int shares = job->input_shares * job->output_shares, part = task / shares;
    int share = task % shares;
    float *sums = gradient_sums_part(&plan->sums, job->team, part);
    struct lookahead ahead;
    struct task t = {
        .ahead = &ahead,
        .job = job,
        .band = {.kernels = plan->kernels,
                 .correlation = c,
                 .layout = &plan->band,
                 .images = job->gradient->count,
                 .staged = team_scratch(job->team, worker, plan->staged_at),
                 .lines = team_scratch(job->team, worker, plan->lines_at)},
        .outputs = range_share((struct range){0, c->output_channels}, share / job->input_shares,
                               job->output_shares),
        .terms = team_scratch(job->team, worker, plan->terms_at),
        .spots = team_scratch(job->team, worker, plan->spots_at),
        .targets = team_scratch(job->team, worker, plan->targets_at),
    };
    t.sums = sums + t.outputs.first * plan->sums.padded;
    struct range slices =
        range_share((struct range){0, plan->slices}, share % job->input_shares, job->input_shares);
    struct range lines = range_share((struct range){0, job->lines}, part, job->parts);

    ptrdiff_t bands = divide_up(lines.count, plan->band.max_lines);
    for (ptrdiff_t i = 0; i < bands; i++) {
        struct range band = range_share(lines, i, bands);
        foresee(&t, band, slices.count);
        if (share == 0)
            gradient_sums_add_biases(&plan->sums, sums, job->targets, band, job->lines, i == 0);
        for (ptrdiff_t slice = slices.first; slice < range_end(slices); slice++) {
            t.band.channels = range_piece(c->input_channels, slice, plan->band.channels);
            band_stage(&t.band, job->input, band);
            if (slice == slices.first)
                list_terms(&t);
            gather_slice(&t, i > 0);
        }
    }
}

void winners_gradient_run(const struct winners_gradient_plan *plan, const struct conv_team *team,
                          const float *input, const struct pooled_gradient *gradient,
                          const struct gradient_targets *targets)
{
    struct job job = {
        .plan = plan,
        .team = team,
        .input = input,
        .gradient = gradient,
        .targets = targets,
        .lines = band_lines(&plan->band, gradient->count),
        .parts = count_parts(plan, gradient->count),
    };
    int outputs = plan->correlation.output_channels;
    job.output_shares = larger(team_slices(team, job.parts, outputs / LEAST_TASK_OUTPUTS),
                               divide_up(outputs, WINNER_GROUP));
    int tasks = job.parts * job.output_shares;
    job.input_shares = team_slices(team, tasks, plan->slices);
    pool_run(team->pool, tasks * job.input_shares, run_task, &job);
    gradient_sums_finish(&plan->sums, team, targets, job.parts);
}
