#include "trainctl/report/second_opinion.h"

#include <math.h>

#include "base/scoped.h"

/* For rows of length 1. A third or three times as much does nearly as well. */
#define RIDGE 0.3
/* A neighbour whose cosine is lower by this counts 1/e as much. */
#define NEIGHBOUR_SCALE 0.1
enum { NEIGHBOURS = 10, LANES = 8 };

struct work {
    const struct labelled_features *data;
    size_t width;    /* the data's, and one for the bias */
    float *columns;  /* [width, count]: the features, transposed */
    float *factor;   /* [width, width]: the lower triangle of X'X + ridge, then its Cholesky L */
    float *whitened; /* [count, width]: each row x as inverse(L) x */
    float *sums;     /* [classes, width]: of each class's whitened rows */
    double *votes;   /* [threads, classes] */
    struct opinion *out;
};

static float dot(const float *a, const float *b, size_t count)
{
    float lanes[LANES] = {0}, sum = 0;
    size_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (size_t k = 0; k < LANES; k++)
            lanes[k] += a[i + k] * b[i + k];
    for (; i < count; i++)
        sum += a[i] * b[i];
    for (size_t k = 0; k < LANES; k++)
        sum += lanes[k];
    return sum;
}

/* Gives each feature a mean of 0 and the same spread, and then each row a length of 1. */
static void standardize(const struct labelled_features *data)
{
    size_t count = data->count, width = data->width;
    for (float *column = data->values; column < data->values + width; column++) {
        double mean = 0, squares = 0;
        for (size_t i = 0; i < count; i++)
            mean += column[i * width];
        mean /= (double)count;
        for (size_t i = 0; i < count; i++)
            squares += (column[i * width] - mean) * (column[i * width] - mean);
        for (size_t i = 0; i < count; i++)
            column[i * width] =
                squares > 0 ? (float)((column[i * width] - mean) / sqrt(squares)) : 0;
    }
    for (float *row = data->values; row < data->values + count * width; row += width) {
        float length = sqrtf(dot(row, row, width));
        for (size_t k = 0; length > 0 && k < width; k++)
            row[k] /= length;
    }
}

static void correlate(void *context, int row, int worker)
{
    (void)worker;
    const struct work *work = context;
    size_t count = work->data->count, i = (size_t)row;
    for (size_t k = 0; k <= i; k++)
        work->factor[i * work->width + k] =
            dot(work->columns + i * count, work->columns + k * count, count);
    work->factor[i * work->width + i] += (float)RIDGE;
}

/* Replaces the first `count` values of `row` by inverse(L) times them. */
static void substitute(const struct work *work, float *row, size_t count)
{
    for (size_t k = 0; k < count; k++) {
        const float *lower = work->factor + k * work->width;
        row[k] = (row[k] - dot(row, lower, k)) / lower[k];
    }
}

static void whiten(void *context, int example, int worker)
{
    (void)worker;
    const struct work *work = context;
    substitute(work, work->whitened + (size_t)example * work->width, work->width);
}

static void add_neighbours(const struct labelled_features *data, size_t example, double *votes)
{
    struct neighbour {
        float cosine;
        int32_t label;
    } nearest[NEIGHBOURS + 1] = {{0}};
    int found = 0;
    for (size_t i = 0; i < data->count; i++) {
        if (i == example)
            continue;
        float cosine =
            dot(data->values + example * data->width, data->values + i * data->width, data->width);
        int place = found;
        for (; place > 0 && nearest[place - 1].cosine < cosine; place--)
            nearest[place] = nearest[place - 1];
        nearest[place] = (struct neighbour){cosine, data->labels[i]};
        found += found < NEIGHBOURS;
    }
    double total = 0;
    for (int i = 0; i < found; i++)
        total += exp(nearest[i].cosine / NEIGHBOUR_SCALE);
    for (int i = 0; i < found; i++)
        votes[nearest[i].label] += exp(nearest[i].cosine / NEIGHBOUR_SCALE) / total;
}

static void judge(void *context, int example, int worker)
{
    const struct work *work = context;
    const struct labelled_features *data = work->data;
    const float *row = work->whitened + (size_t)example * work->width;
    double *votes = work->votes + (size_t)worker * (size_t)data->classes;
    double leverage = dot(row, row, work->width); /* of its own label on its fit */
    int label = data->labels[example], other = label == 0;
    for (int i = 0; i < data->classes; i++) {
        double fit = dot(row, work->sums + (size_t)i * work->width, work->width);
        votes[i] = (fit - (i == label) * leverage) / (1 - leverage);
    }
    add_neighbours(data, (size_t)example, votes);
    for (int i = 0; i < data->classes; i++)
        other = i != label && votes[i] > votes[other] ? i : other;
    work->out[example] = (struct opinion){other, (votes[other] - votes[label]) / 2};
}

enum td_status second_opinions(const struct labelled_features *data, struct pool *pool,
                               struct opinion *out, struct td_error *err)
{
    SCOPED(arena_free) struct arena arena = {0};
    size_t count = data->count, width = data->width + 1, classes = (size_t)data->classes;
    struct work work = {data, width, .out = out};
    work.columns = arena_alloc(&arena, width * count, sizeof(float));
    work.factor = arena_alloc(&arena, width * width, sizeof(float));
    work.whitened = arena_alloc(&arena, count * width, sizeof(float));
    work.sums = arena_alloc(&arena, classes * width, sizeof(float));
    work.votes = arena_alloc(&arena, (size_t)pool_threads(pool) * classes, sizeof(double));
    if (arena.failed)
        return td_no_memory(err);

    standardize(data);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < width; k++)
            work.whitened[i * width + k] = work.columns[k * count + i] =
                k < data->width ? data->values[i * data->width + k] : 1;
    pool_run(pool, (int)width, correlate, &work);
    for (size_t k = 0; k < width; k++) {
        float *row = work.factor + k * width;
        substitute(&work, row, k);
        row[k] = sqrtf(row[k] - dot(row, row, k));
    }
    pool_run(pool, (int)count, whiten, &work);
    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < width; k++)
            work.sums[(size_t)data->labels[i] * width + k] += work.whitened[i * width + k];
    pool_run(pool, (int)count, judge, &work);
    return TD_OK;
}
