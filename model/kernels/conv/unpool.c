#include "model/kernels/conv/unpool.h"

enum { TASK_FLOATS = 16384 };

struct job {
    const struct kernels *kernels;
    const struct pooled_gradient *gradient;
    float *to;
    int windows, channels; /* in a row */
};

static void unpool_rows(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct job *job = context;
    size_t floats = (size_t)job->windows * job->channels;
    for (size_t row = first; row < end; row++)
        job->kernels->conv->spread_winners(
            &(struct winner_windows){.gradient = job->gradient->values + row * floats,
                                     .winners = job->gradient->winners + row * floats,
                                     .count = job->windows,
                                     .channels = job->channels,
                                     .pixel = job->channels,
                                     .target_row = 2 * floats,
                                     .target_column = job->channels},
            job->to + row * WINDOW_CELLS * floats);
}

void conv_unpool(const struct kernels *kernels, struct pool *pool, const struct correlation *c,
                 const struct pooled_gradient *gradient, float *to)
{
    struct job job = {kernels, gradient, to, c->x.outputs / 2, c->output_channels};
    pool_run_ranges(pool, (size_t)gradient->count * (c->y.outputs / 2),
                    divide_up(TASK_FLOATS, 2 * output_pixel(c) * c->x.outputs), unpool_rows, &job);
}
