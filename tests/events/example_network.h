/* A small residual network, whose layers have taken the names of the graph's own scopes. */
#pragma once

#include "events/event_log.h"

extern const struct graph_description example_graph;
extern const struct step_trace example_trace;
