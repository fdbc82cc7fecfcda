/* Gives a part's variables from the tensors of a model's folder, in our layout. */
#pragma once

#include "base/status.h"
#include "base/topology.h"
#include "model/options.h"

struct weights;

/* Checks that the file has the tensors of the architecture and no others, apart from its head.
 * Here and below, a file that does not fit is TD_BAD_DATA. Close `out` whatever the result. */
enum td_status weights_open(const char *folder, const char *architecture, struct weights **out,
                            struct td_error *err);
void weights_close(struct weights *weights);

/* Fills one variable of a part, such as "biases". The network's first convolution is fitted to the
 * input's channels as timm does it. */
enum td_status weights_read(const struct weights *weights, const struct layer_options *part,
                            const char *variable, struct dimensions dimensions, float *values,
                            struct td_error *err);
