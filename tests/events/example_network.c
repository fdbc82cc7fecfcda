#include "tests/events/example_network.h"

static const struct topology_layer layers[] = {
    {"loss_1",
     "Conv2D",
     "Relu",
     (int[]){TOPOLOGY_INPUT},
     1,
     {8, 8, 4, 3},
     {{"weights", {4, {3, 3, 1, 4}}, false}},
     1,
     .has_gradient = false},
    {"loss",
     "Conv2D",
     "Relu",
     (int[]){0},
     1,
     {8, 8, 4, 3},
     {{"weights", {4, {3, 3, 4, 4}}, true}, {"biases", {1, {4}}, true}},
     2,
     .has_gradient = true},
    {"gradients", "AddN", NULL, (int[]){0, 1, 1}, 3, {8, 8, 4, 3}, .has_gradient = true},
    {"optimizer",
     "MatMul",
     NULL,
     (int[]){2},
     1,
     {1, 1, 10, 1},
     {{"weights", {2, {256, 10}}, true}},
     1,
     .has_gradient = true},
};

static const struct topology topology = {
    {8, 8, 1, 3}, layers, COUNT_OF(layers), "SoftmaxLoss", "ApplyAdam", true, true};

const struct graph_description example_graph = {&topology, .batch_size = 32, .shuffle = true};

static struct layer_trace spans[COUNT_OF(layers)] = {
    [1] = {.forward = {2, 2.001, 4096}, .backward = {3, 3, 0}, .update = {4, 4.5, 0}},
};

const struct step_trace example_trace = {{1, 1.5, 100}, {2.5, 2.6, 0}, spans};
