#include "trainctl/report/heat_map.h"

#include <math.h>

#include "base/scoped.h"
#include "trainctl/report/picture.h"

enum { PATCH_CELLS = 2, PLACES = HEAT_CELLS - PATCH_CELLS + 1 };

/* Of the answer's logit over the best of the others. */
static double lead_of(const float *logits, int classes, int answer)
{
    float other = -INFINITY;
    for (int i = 0; i < classes; i++)
        other = i == answer ? other : fmaxf(other, logits[i]);
    return logits[answer] - other;
}

static void cover(float *values, struct shape shape, int row, int column)
{
    int top = row * shape.height / HEAT_CELLS, left = column * shape.width / HEAT_CELLS;
    int bottom = (row + PATCH_CELLS) * shape.height / HEAT_CELLS;
    int right = (column + PATCH_CELLS) * shape.width / HEAT_CELLS;
    size_t step = (size_t)shape.channels, line = step * (size_t)shape.width;
    for (float *channel = values; channel < values + step; channel++) {
        double sum = 0;
        for (int y = top; y < bottom; y++)
            for (int x = left; x < right; x++)
                sum += channel[y * line + x * step];
        for (int y = top; y < bottom; y++)
            for (int x = left; x < right; x++)
                channel[y * line + x * step] = (float)(sum / (bottom - top) / (right - left));
    }
}

/* How many patches lie over a cell, in one direction. */
static int patches_over(int cell)
{
    return cell == 0 || cell == HEAT_CELLS - 1 ? 1 : PATCH_CELLS;
}

enum td_status heat_map_make(struct network *network, const float *input, struct shape shape,
                             int classes, int answer, struct heat_map *out, struct td_error *err)
{
    *out = (struct heat_map){.shape = shape};
    double lead = lead_of(network_infer(network, input, 1), classes, answer), most = 0;
    SCOPED(buffer_free) struct buffer copy = {0};
    for (int place = 0; place < PLACES * PLACES; place++) {
        int row = place / PLACES, column = place % PLACES;
        buffer_clear(&copy);
        buffer_append(&copy, input, shape_size(shape) * sizeof *input);
        TD_TRY(buffer_status(&copy, err));
        float *covered = (float *)copy.data;
        cover(covered, shape, row, column);
        double fall = lead - lead_of(network_infer(network, covered, 1), classes, answer);
        for (int y = row; y < row + PATCH_CELLS && isfinite(fall); y++)
            for (int x = column; x < column + PATCH_CELLS; x++)
                out->cells[y][x] += fall / patches_over(y) / patches_over(x);
    }
    for (int y = 0; y < HEAT_CELLS; y++)
        for (int x = 0; x < HEAT_CELLS; x++)
            most = fmax(most, out->cells[y][x]);
    for (int y = 0; y < HEAT_CELLS; y++)
        for (int x = 0; x < HEAT_CELLS; x++)
            out->cells[y][x] = most > 0 ? fmax(0, out->cells[y][x]) / most : 0;
    return TD_OK;
}

/* Gives the cell before a pixel, and how far the pixel lies towards the next. */
static int locate(int pixel, int size, double *share)
{
    double place = fmin(HEAT_CELLS - 1, fmax(0, (pixel + 0.5) * HEAT_CELLS / size - 0.5));
    int cell = (int)fmin(place, HEAT_CELLS - 2);
    *share = place - cell;
    return cell;
}

void heat_map_tint(const void *heat_map, int y, int x, double rgb[static 3])
{
    const struct heat_map *map = heat_map;
    double down, across;
    int row = locate(y, map->shape.height, &down), column = locate(x, map->shape.width, &across);
    const double *above = &map->cells[row][column], *below = &map->cells[row + 1][column];
    double heat = (1 - down) * (above[0] + across * (above[1] - above[0])) +
                  down * (below[0] + across * (below[1] - below[0]));
    picture_blend(rgb, (const unsigned char[]){255, 90, 0}, 0.65 * heat * heat);
}
