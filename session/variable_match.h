/* Finds a layer's variables among those of someone else's checkpoint. */
#pragma once

#include "base/topology.h"
#include "model/checkpoint/catalog.h"

/* `init_from` is the layer's key: a scope, a list like `weights:W1 biases:b1`, or NULL for the
 * layer's name. Fills an entry for each of the layer's variables; that of a batch norm's gamma or
 * beta is NULL if the checkpoint's has none. No match, or several, is TD_BAD_JOB. */
enum td_status match_layer(const struct catalog *catalog, const struct topology_layer *layer,
                           const char *init_from,
                           const struct catalog_entry *matches[static MAX_LAYER_VARIABLES],
                           struct td_error *err);

bool same_dimensions(const struct bundle_tensor *tensor, const struct dimensions *dimensions);
