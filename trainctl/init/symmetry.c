#include "trainctl/init/symmetry.h"

#include <math.h>

enum { GRID = SYMMETRY_GRID, POINTS_PER_CELL = 24, LEAST_PICTURES = 4 };

struct sketch {
    double cells[GRID][GRID]; /* brightness */
    double xx, yy, xy;        /* products of the slopes, which tell the direction of edges */
};

static double brightness(const struct samples *picture, int y, int x)
{
    struct shape shape = picture->shape;
    size_t first = ((size_t)y * (size_t)shape.width + (size_t)x) * (size_t)shape.channels;
    double sum = 0;
    for (int channel = 0; channel < shape.channels && channel < 3; channel++)
        sum += sample_get(picture, first + (size_t)channel);
    return isfinite(sum) ? sum : 0;
}

static struct sketch draw_sketch(const struct samples *picture)
{
    enum { POINTS = GRID * POINTS_PER_CELL };
    struct sketch sketch = {0};
    int height = picture->shape.height, width = picture->shape.width;
    int reach = 1 + (height < width ? height : width) / (2 * POINTS);
    for (int row = 0; row < POINTS; row++) {
        for (int column = 0; column < POINTS; column++) {
            int y = (int)((row + 0.5) * (height - reach) / POINTS);
            int x = (int)((column + 0.5) * (width - reach) / POINTS);
            double a = brightness(picture, y, x), b = brightness(picture, y, x + reach);
            double c = brightness(picture, y + reach, x);
            double d = brightness(picture, y + reach, x + reach);
            double across = b - a + d - c, down = c - a + d - b;
            sketch.cells[row / POINTS_PER_CELL][column / POINTS_PER_CELL] += a + b + c + d;
            sketch.xx += across * across;
            sketch.yy += down * down;
            sketch.xy += across * down;
        }
    }
    return sketch;
}

static double measure(const struct sketch *sketch, enum mirror mirror, int index)
{
    if (index == GRID * GRID)
        return (mirror == MIRROR_DIAGONAL ? sketch->xx - sketch->yy : sketch->xy) /
               fmax(sketch->xx + sketch->yy, 1e-30);
    int row = index / GRID, column = index % GRID;
    double mirrored = mirror == MIRROR_HORIZONTAL ? sketch->cells[row][GRID - 1 - column]
                      : mirror == MIRROR_VERTICAL ? sketch->cells[GRID - 1 - row][column]
                                                  : sketch->cells[column][row];
    return sketch->cells[row][column] - mirrored;
}

void symmetry_add(struct symmetry *symmetry, int label, const struct samples *picture)
{
    if (label >= SYMMETRY_CLASSES || picture->shape.height < 2 || picture->shape.width < 2)
        return;
    struct sketch sketch = draw_sketch(picture);
    symmetry->pictures[label]++;
    for (enum mirror mirror = 0; mirror < MIRROR_COUNT; mirror++) {
        for (int i = 0; i < SYMMETRY_MEASURES; i++) {
            double value = measure(&sketch, mirror, i);
            symmetry->measures[mirror][i].sum[label] += value;
            symmetry->measures[mirror][i].squares[label] += value * value;
        }
    }
}

/* Cochran's Q weighs each class's mean by its precision. Where the classes are alike it is about
 * their number less one; the limit leaves room for the many measures and the small samples. */
static bool could_be_alike(const struct symmetry *symmetry, enum mirror mirror, int index)
{
    double weights = 0, sum = 0, squares = 0;
    int classes = 0;
    for (int label = 0; label < SYMMETRY_CLASSES; label++) {
        double n = symmetry->pictures[label];
        if (n < LEAST_PICTURES)
            continue;
        double mean = symmetry->measures[mirror][index].sum[label] / n;
        double power = symmetry->measures[mirror][index].squares[label] / n;
        double weight = (n - 1) / fmax(power - mean * mean, 1e-9 * power + 1e-12);
        weights += weight;
        sum += weight * mean;
        squares += weight * mean * mean;
        classes++;
    }
    return classes > 1 && squares - sum * sum / weights < 20 + 3 * classes;
}

bool symmetry_allows(const struct symmetry *symmetry, enum mirror mirror)
{
    for (int i = 0; i < SYMMETRY_MEASURES; i++)
        if (!could_be_alike(symmetry, mirror, i))
            return false;
    return true;
}

/* A class's sample may be many pictures of only half a dozen objects. Chance alone would then often
 * give two classes opposite leanings of 0.7, and seldom of this much. */
static const double CLEAR_LEANING = 1.2;

/* The mean of a class's measure, in deviations. */
static double leaning(const struct symmetry *symmetry, enum mirror mirror, int index, int label)
{
    double n = symmetry->pictures[label];
    if (n < LEAST_PICTURES)
        return 0;
    double mean = symmetry->measures[mirror][index].sum[label] / n;
    double power = symmetry->measures[mirror][index].squares[label] / n;
    return mean / sqrt(fmax(power - mean * mean, 1e-9 * power + 1e-12));
}

bool symmetry_confuses(const struct symmetry *symmetry, enum mirror mirror)
{
    for (int i = 0; i < SYMMETRY_MEASURES; i++) {
        double least = 0, most = 0;
        for (int label = 0; label < SYMMETRY_CLASSES; label++) {
            least = fmin(least, leaning(symmetry, mirror, i, label));
            most = fmax(most, leaning(symmetry, mirror, i, label));
        }
        if (fmin(-least, most) > CLEAR_LEANING && !could_be_alike(symmetry, mirror, i))
            return true;
    }
    return false;
}
