#include "model/kernels/conv/gradient_sums.h"

enum { MOST_PARTS = 64, ALL_PARTS_BYTES = 5 << 20, TASK_FLOATS = 16384, BLOCK_ROWS = 32 };

struct gradient_sums gradient_sums_of(const struct kernels *kernels, const struct correlation *c,
                                      int biases)
{
    struct gradient_sums sums = {
        .kernels = kernels,
        .groups = c->groups,
        .rows = c->input_channels,
        .taps_y = c->y.taps,
        .taps_x = c->x.taps,
        .columns = c->output_channels,
        .padded = round_up(c->output_channels, kernels->width),
        .layout = c->filter,
        .biases = biases,
    };
    sums.tap_floats = odd_lines((ptrdiff_t)sums.rows * sums.padded);
    sums.biases_at = sums.tap_floats * sums.groups * sums.taps_y * sums.taps_x;
    sums.part_floats = odd_lines(sums.biases_at + biases);
    return sums;
}

int gradient_sums_parts(const struct gradient_sums *sums, double wanted)
{
    int affordable = smaller(MOST_PARTS, ALL_PARTS_BYTES / sizeof(float) / sums->part_floats);
    return power_of_two_within(wanted < affordable ? wanted : affordable);
}

static ptrdiff_t pixels_before(const struct gradient_targets *targets, ptrdiff_t piece,
                               ptrdiff_t total)
{
    return targets->pixels / total * piece + targets->pixels % total * piece / total;
}

void gradient_sums_add_biases(const struct gradient_sums *sums, float *part,
                              const struct gradient_targets *targets, struct range pieces,
                              ptrdiff_t total, bool first)
{
    if (!targets->biases)
        return;
    ptrdiff_t begin = pixels_before(targets, pieces.first, total);
    ptrdiff_t end = pixels_before(targets, range_end(pieces), total);
    sums->kernels->conv->add_rows(part + sums->biases_at,
                                  targets->output_gradient + begin * sums->biases, sums->biases,
                                  end - begin, sums->biases, !first);
}

struct job {
    const struct gradient_sums *sums;
    const struct gradient_targets *targets;
    float *first_part;
    int parts;
    ptrdiff_t blocks; /* of rows, in a tap */
};

static void finish_block(const struct job *job, ptrdiff_t tap, struct range rows)
{
    const struct gradient_sums *sums = job->sums;
    const struct conv_kernels *conv = sums->kernels->conv;
    struct filter_layout layout = sums->layout;
    float *from = job->first_part + tap * sums->tap_floats + rows.first * sums->padded;
    ptrdiff_t row = tap / sums->taps_x;
    float *to = job->targets->weights + layout.origin + row / sums->taps_y * layout.group +
                row % sums->taps_y * layout.row + tap % sums->taps_x * layout.column +
                rows.first * layout.input;
    bool same_layout =
        layout.output == 1 && layout.input == sums->padded && sums->columns == sums->padded;
    if (job->parts > 1 || same_layout)
        conv->add_rows(same_layout ? to : from, from, sums->part_floats, job->parts,
                       rows.count * sums->padded, false);
    if (same_layout)
        return;
    if (layout.output == 1)
        conv->copy(to, layout.input, (struct matrix_view){from, sums->padded, 1}, rows.count,
                   sums->columns);
    else
        conv->copy(to, layout.output, (struct matrix_view){from, 1, sums->padded}, sums->columns,
                   rows.count);
}

static void finish_blocks(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct job *job = context;
    const struct gradient_sums *sums = job->sums;
    for (ptrdiff_t i = first; i < (ptrdiff_t)end; i++)
        finish_block(job, i / job->blocks, range_piece(sums->rows, i % job->blocks, BLOCK_ROWS));
    if (first == 0 && job->targets->biases)
        sums->kernels->conv->add_rows(job->targets->biases, job->first_part + sums->biases_at,
                                      sums->part_floats, job->parts, sums->biases, false);
}

void gradient_sums_finish(const struct gradient_sums *sums, const struct conv_team *team,
                          const struct gradient_targets *targets, int parts)
{
    struct job job = {sums, targets, team->shared_scratch, parts,
                      divide_up(sums->rows, BLOCK_ROWS)};
    ptrdiff_t block_floats = smaller(sums->rows, BLOCK_ROWS) * sums->padded * parts;
    size_t blocks = job.blocks * sums->groups * sums->taps_y * sums->taps_x;
    size_t grain = pool_even_grain(team->pool, blocks, divide_up(TASK_FLOATS, block_floats));
    pool_run_ranges(team->pool, blocks, grain, finish_blocks, &job);
}
