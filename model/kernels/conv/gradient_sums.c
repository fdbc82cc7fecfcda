#include "model/kernels/conv/gradient_sums.h"

enum { MOST_PARTS = 64, ALL_PARTS_BYTES = 5 << 20, TASK_FLOATS = 16384 };

struct gradient_sums gradient_sums_of(const struct kernels *kernels, const struct correlation *c,
                                      int biases)
{
    struct gradient_sums sums = {
        .kernels = kernels,
        .rows = c->input_channels,
        .taps_y = c->y.taps,
        .taps_x = c->x.taps,
        .columns = c->output_channels,
        .padded = round_up(c->output_channels, kernels->width),
        .layout = c->filter,
        .biases = biases,
    };
    sums.biases_at = (ptrdiff_t)sums.rows * sums.taps_y * sums.taps_x * sums.padded;
    /* An odd number of lines, so that the parts do not compete for the same cache sets. */
    sums.part_floats = (divide_up(sums.biases_at + biases, LINE_FLOATS) | 1) * LINE_FLOATS;
    return sums;
}

int gradient_sums_parts(const struct gradient_sums *sums, double wanted)
{
    int affordable = smaller(MOST_PARTS, ALL_PARTS_BYTES / sizeof(float) / sums->part_floats);
    return power_of_two_within(wanted < affordable ? wanted : affordable);
}

void gradient_sums_fill_biases(const struct gradient_sums *sums, const struct conv_team *team,
                               const struct gradient_targets *targets, int part, int parts)
{
    if (!targets->biases)
        return;
    struct range pixels = range_share((struct range){0, targets->pixels}, part, parts);
    sums->kernels->conv->add_rows(gradient_sums_part(sums, team, part) + sums->biases_at,
                                  targets->output_gradient + pixels.first * sums->biases,
                                  sums->biases, pixels.count, sums->biases);
}

struct job {
    const struct gradient_sums *sums;
    const struct gradient_targets *targets;
    float *first_part;
    int parts, tasks;
};

static void write_tap(const struct gradient_sums *sums, const float *from, struct range rows,
                      float *to)
{
    ptrdiff_t from_row = (ptrdiff_t)sums->taps_y * sums->taps_x * sums->padded;
    to += rows.first * sums->layout.input;
    if (sums->layout.output == 1)
        sums->kernels->conv->copy(to, sums->layout.input, (struct matrix_view){from, from_row, 1},
                                  rows.count, sums->columns);
    else
        sums->kernels->conv->copy(to, sums->layout.output, (struct matrix_view){from, 1, from_row},
                                  sums->columns, rows.count);
}

static void finish_task(void *context, int task, int worker)
{
    (void)worker;
    const struct job *job = context;
    const struct gradient_sums *sums = job->sums;
    const struct conv_kernels *conv = sums->kernels->conv;
    struct range rows = range_share((struct range){0, sums->rows}, task, job->tasks);
    ptrdiff_t row_floats = sums->biases_at / sums->rows;
    float *total = job->first_part + rows.first * row_floats;
    if (job->parts > 1)
        conv->add_rows(total, total, sums->part_floats, job->parts, rows.count * row_floats);

    float *filter = job->targets->weights + sums->layout.origin;
    for (int y = 0; y < sums->taps_y; y++)
        for (int x = 0; x < sums->taps_x; x++, total += sums->padded)
            write_tap(sums, total, rows, filter + y * sums->layout.row + x * sums->layout.column);
    if (task == 0 && job->targets->biases)
        conv->add_rows(job->targets->biases, job->first_part + sums->biases_at, sums->part_floats,
                       job->parts, sums->biases);
}

void gradient_sums_finish(const struct gradient_sums *sums, const struct conv_team *team,
                          const struct gradient_targets *targets, int parts)
{
    int tasks = power_of_two_within(smaller(sums->rows, parts * sums->part_floats / TASK_FLOATS));
    pool_run(team->pool, tasks, finish_task,
             &(struct job){sums, targets, team->shared_scratch, parts, tasks});
}
