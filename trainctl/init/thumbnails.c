#include "trainctl/init/thumbnails.h"

#include <math.h>
#include <stdlib.h>

#include "pipeline/fit.h"

enum { LEAST_PER_CLASS = 8, LEAST_TO_JUDGE = 4 };

void thumbnails_offer(struct thumbnails *thumbnails, struct samples *picture, int label, int place,
                      int classes)
{
    int room = COUNT_OF(thumbnails->items);
    struct fitting fitting = {
        .shape = shape_of_image(THUMBNAIL_SIDE, THUMBNAIL_SIDE, THUMBNAIL_CHANNELS),
        .fit = FIT_RESIZE,
        .scale = 1};
    if (thumbnails->count == room || (place >= LEAST_PER_CLASS && place >= room / classes) ||
        fit_samples(picture, fitting, &(struct td_error){{0}}) != TD_OK)
        return;
    thumbnails->items[thumbnails->count++] = (struct thumbnail){*picture, label, place};
    picture->data = NULL;
}

void thumbnails_free(struct thumbnails *thumbnails)
{
    for (int i = 0; i < thumbnails->count; i++)
        free(thumbnails->items[i].picture.data);
}

static void standardise(float *features, int count, size_t width)
{
    for (float *column = features; column < features + width; column++) {
        double sum = 0, squares = 0;
        for (int i = 0; i < count; i++) {
            sum += column[i * width];
            squares += (double)column[i * width] * column[i * width];
        }
        double mean = sum / count, deviation = sqrt(fmax(squares / count - mean * mean, 1e-12));
        for (int i = 0; i < count; i++)
            column[i * width] = (float)((column[i * width] - mean) / deviation);
    }
}

static double dot(const float *a, const float *b, size_t width)
{
    double sum = 0;
    for (size_t i = 0; i < width; i++)
        sum += (double)a[i] * b[i];
    return sum;
}

static int class_size(const struct thumbnails *thumbnails, int label)
{
    int size = 0;
    for (int i = 0; i < thumbnails->count; i++)
        size += thumbnails->items[i].label == label;
    return size;
}

/* Files with neighbouring names often show the same object, so each class is cut in the middle, and
 * each half is judged by the means of the other halves. */
static int half_of(const struct thumbnails *thumbnails, int index)
{
    const struct thumbnail *item = &thumbnails->items[index];
    return 2 * item->place >= class_size(thumbnails, item->label);
}

enum td_status thumbnails_separation(const struct thumbnails *thumbnails, float *features,
                                     size_t width, double *share, struct td_error *err)
{
    int labels[COUNT_OF(thumbnails->items)], classes = 0;
    for (const struct thumbnail *t = thumbnails->items; t < thumbnails->items + thumbnails->count;
         t++)
        if (t->place == LEAST_TO_JUDGE - 1)
            labels[classes++] = t->label;
    *share = 0;
    if (classes < 2)
        return TD_OK;
    float *sums = calloc((size_t)classes * 2 * width, sizeof *sums); /* [class, half, width] */
    if (!sums)
        return td_no_memory(err);

    standardise(features, thumbnails->count, width);
    for (int i = 0; i < thumbnails->count; i++)
        for (int c = 0, half = half_of(thumbnails, i); c < classes; c++)
            for (size_t k = 0; labels[c] == thumbnails->items[i].label && k < width; k++)
                sums[(2 * c + half) * width + k] += features[i * width + k];

    for (int i = 0; i < thumbnails->count; i++) {
        int nearest = -1, other_half = !half_of(thumbnails, i);
        double best = -INFINITY;
        for (int c = 0; c < classes; c++) {
            const float *sum = sums + (2 * c + other_half) * width;
            double likeness = dot(features + i * width, sum, width) / sqrt(dot(sum, sum, width));
            nearest = likeness > best ? labels[c] : nearest;
            best = fmax(best, likeness);
        }
        if (nearest == thumbnails->items[i].label)
            *share += 1.0 / class_size(thumbnails, nearest) / classes;
    }
    free(sums);
    return TD_OK;
}
