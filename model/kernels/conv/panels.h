/* The right-hand matrix of a product is packed in panels: some of its columns, with the rows padded
 * and one after another. A panel is as wide as a register tile. A single vector that is left over
 * would make a poor tile, so it joins the last panel. */
#pragma once

#include "model/kernels/conv/integers.h"
#include "model/kernels/kernels.h"

static inline int panel_columns(const struct kernels *kernels)
{
    return kernels->tile_vectors * kernels->width;
}

static inline int widest_panel(const struct kernels *kernels)
{
    return panel_columns(kernels) + kernels->width;
}

/* The columns of the next panel, when `left` remain. */
static inline int next_panel(const struct kernels *kernels, ptrdiff_t left)
{
    return left <= widest_panel(kernels) ? (int)left : panel_columns(kernels);
}

static inline int count_panels(const struct kernels *kernels, int columns)
{
    return larger(1, divide_up(larger(0, columns - kernels->width), panel_columns(kernels)));
}

/* The columns in share `index` of `shares` nearly equal runs of panels. */
static inline struct range panel_share(const struct kernels *kernels, int columns, int index,
                                       int shares)
{
    struct range panels =
        range_share((struct range){0, count_panels(kernels, columns)}, index, shares);
    ptrdiff_t first = panels.first * panel_columns(kernels);
    return (struct range){first, index == shares - 1 ? columns - first
                                                     : panels.count * panel_columns(kernels)};
}

/* About how many register tiles cover a product. */
static inline ptrdiff_t count_tiles(const struct kernels *kernels, ptrdiff_t rows, int columns)
{
    return rows / (kernels->tile_rows + 1) * count_panels(kernels, columns);
}

static inline ptrdiff_t padded_columns(const struct kernels *kernels, ptrdiff_t columns)
{
    return (columns + kernels->width - 1) & -kernels->width;
}
