/* A batch's inputs, targets and outputs as pictures and sounds, where that is what they are. */
#pragma once

#include "base/batch.h"
#include "events/event_log.h"
#include "pipeline/options.h"

struct media {
    struct event_point at;
    const struct pipeline_options *options;
    const struct batch *batch;
    const float *outputs;
    int max_count;
};

/* The sounds, or else the pictures. */
void media_log(const struct media *media, bool sound);
