/* Decides whether the features of a network's frozen layers are kept, and joins the network to the
 * pipeline's cache of them. */
#pragma once

#include "model/network.h"
#include "pipeline/feature_cache.h"
#include "pipeline/pipeline.h"

/* Sets `*out` to NULL if examples differ from pass to pass in this mode, or if nothing would be
 * gained. Otherwise it is as feature_cache_create. The network outlives the cache, and its frozen
 * variables do not change once a batch has been taken. */
enum td_status kept_features_create(struct network *network, const struct pipeline_options *options,
                                    enum pipeline_mode mode, size_t limit_bytes,
                                    struct feature_cache **out, struct td_error *err);
