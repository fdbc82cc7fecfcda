/* What each example's label would be, judging by all the other examples.
 *
 * Two votes count alike. One is a linear layer, fitted by ridge regression, for which leaving one
 * example out has a closed form. The other is that of the nearest neighbours, which helps where a
 * thing was photographed several times. */
#pragma once

#include "base/pool.h"

struct opinion {
    int class;    /* the likeliest but for the label */
    double doubt; /* its vote less the label's: about -1 to 1 */
};

struct labelled_features {
    float *values; /* [count, width]; overwritten */
    const int32_t *labels;
    size_t count, width;
    int classes; /* at least 2, like `count` */
};

/* Fills `out[count]`. The time grows with count * width * (count + width). */
enum td_status second_opinions(const struct labelled_features *data, struct pool *pool,
                               struct opinion *out, struct td_error *err);
