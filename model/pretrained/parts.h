/* Turns a `pretrained` layer into the ordinary layers that compute it, its parts. */
#pragma once

#include "base/arena.h"
#include "model/options.h"

/* A whole network. Its `from` count among the parts, and TOPOLOGY_INPUT is the network's input. */
struct parts {
    struct layer_options *layers;
    int count;
    const struct family *family;
};

/* An architecture that no family has is TD_BAD_JOB, and the message lists those that there are. */
enum td_status parts_build(const struct layer_options *whole, const char *architecture,
                           struct arena *arena, struct parts *out, struct td_error *err);

/* The architecture that is settled for the layer of that name, or NULL. */
const char *architecture_of(struct architectures architectures, const char *layer);

/* Gives `options` with each pretrained layer replaced by its parts, up to the last one that another
 * layer reads. The result borrows from `options` and `arena`. */
enum td_status parts_expand(const struct model_options *options, struct arena *arena,
                            const struct model_options **out, struct td_error *err);
