/* What the layers that make one pass over their tensors have in common. */
#pragma once

#include "model/kernels/kernels.h"
#include "model/layers/layer.h"

enum { ELEMENTS_PER_TASK = 8192 };

struct layer_reach reach_one_pixel(const struct layer_options *options);
struct layer_reach reach_whole_image(const struct layer_options *options);

/* The context of a layer's tasks. */
struct layer_call {
    const struct layer *layer;
    const struct pass *pass;
};

/* How many items of `elements` each make a task. */
static inline size_t items_per_task(size_t elements)
{
    return (ELEMENTS_PER_TASK + elements - 1) / elements;
}

/* Runs `task` over `count` items of `elements` each, with a struct layer_call as its context. */
static inline void layer_run(const struct layer *layer, const struct pass *pass, size_t count,
                             size_t elements, pool_range_task *task)
{
    struct layer_call call = {layer, pass};
    size_t grain = pool_even_grain(layer->pool, count, items_per_task(elements));
    pool_run_ranges(layer->pool, count, grain, task, &call);
}

static inline size_t output_elements(const struct layer *layer, const struct pass *pass)
{
    return (size_t)pass->count * shape_size(layer->shape);
}

static inline size_t output_pixels(const struct layer *layer, const struct pass *pass)
{
    return (size_t)pass->count * layer->shape.height * layer->shape.width;
}

/* Gives the layer its input's shape, and the first `count` of gamma, beta and the moving mean and
 * variance, each with a value for every channel. */
void describe_per_channel(struct shape input, int count, struct layer_description *out);
enum td_status describe_enlarged(struct shape input, struct extent factor, int channels,
                                 struct layer_description *out, struct td_error *err);

static inline struct gradient_sink input_sink(const struct layer_input *input)
{
    return (struct gradient_sink){input->gradient, input->gate, input->accumulate, input->through};
}

static inline struct update_target variable_target(const struct layer_variable *variable)
{
    return (struct update_target){variable->values,
                                  {variable->slots[0], variable->slots[1]},
                                  variable->average,
                                  variable->regularized};
}
