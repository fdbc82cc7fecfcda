/* Where a classifier looked: how far the odds of its answer fall when a part of the picture is
 * painted over with that part's mean. This suits any network, at 37 passes for a picture. */
#pragma once

#include "model/network.h"

enum { HEAT_CELLS = 7 }; /* across and down */

struct heat_map {
    struct shape shape;
    double cells[HEAT_CELLS][HEAT_CELLS]; /* from 0 to 1 */
};

enum td_status heat_map_make(struct network *network, const float *input, struct shape shape,
                             int classes, int answer, struct heat_map *out, struct td_error *err);
/* A picture_tint. */
void heat_map_tint(const void *heat_map, int y, int x, double rgb[static 3]);
