/* The fixed layers of a network, and the features that pass from them to the others. Features enter
 * and leave a stage's output buffer at that stage's own turn, so the plan of memory stands as it
 * is.
 */
#include <string.h>

#include "base/denormals.h"
#include "model/network_private.h"

enum { FLOATS_PER_TASK = 16 * 1024 };

static bool is_fixed(const struct network *network, const struct stage *stage)
{
    const struct layer_options *options = stage->layer.options;
    bool fixed = !network->request.model->layers[stage->layer.index].learns && !stage->ops->random;
    for (int i = 0; i < options->from_count; i++)
        fixed &= options->from[i] == TOPOLOGY_INPUT || network->stages[options->from[i]].fixed;
    return fixed;
}

/* `from` is a layer, or the input, that the others read. */
static void pass_on(struct network *network, int from)
{
    struct stage *source = from == TOPOLOGY_INPUT ? NULL : network->stages[from].maker;
    network->features.needs_inputs |= !source;
    if (!source || !source->fixed || source->gives_features)
        return;
    source->gives_features = true;
    source->feature_offset = network->features.count;
    network->features.count += shape_size(source->output_shape);
}

void features_mark_fixed(struct network *network)
{
    for (int i = 0; i < network->stage_count; i++)
        network->stages[i].fixed = is_fixed(network, &network->stages[i]);
}

void features_plan(struct network *network)
{
    for (int i = 0; i < network->stage_count; i++) {
        struct stage *stage = &network->stages[i];
        if (stage->fixed)
            network->features.multiply_adds += model_multiply_adds(network->request.model, i);
        for (int j = 0; !stage->fixed && j < stage->layer.input_count; j++)
            pass_on(network, stage->layer.options->from[j]);
    }
    pass_on(network, network->stage_count - 1);
}

struct network_features network_features(const struct network *network)
{
    return network->features;
}

struct copy {
    const struct stage *stage;
    float *output;
    float *const *features;
    bool outward;
};

static void copy_range(void *context, size_t first, size_t end, int worker)
{
    (void)worker;
    const struct copy *copy = context;
    size_t size = shape_size(copy->stage->output_shape);
    for (size_t i = first; i < end; i++) {
        float *row = copy->output + i * size,
              *kept = copy->features[i] + copy->stage->feature_offset;
        memcpy(copy->outward ? kept : row, copy->outward ? row : kept, size * sizeof(float));
    }
}

void features_copy(const struct network *network, struct turn turn, float *const *features,
                   bool outward)
{
    const struct stage *stage = turn.stage;
    if (!stage->gives_features)
        return;
    struct copy copy = {stage, stage_output(network, stage, turn.first), features + turn.first,
                        outward};
    pool_run_ranges(stage->layer.pool, (size_t)turn.count,
                    FLOATS_PER_TASK / shape_size(stage->output_shape) + 1, copy_range, &copy);
}

static void make_turn(const struct network *network, struct turn turn, const void *context)
{
    const struct batch *batch = context;
    if (!turn.stage->fixed)
        return;
    stage_forward(network, turn, batch->inputs, NULL);
    features_copy(network, turn, batch->features, true);
}

void network_make_features(struct network *network, const float *inputs, int count,
                           float *const *features)
{
    uint64_t mode = denormals_flush();
    take_turns(network, count, make_turn, &(struct batch){.inputs = inputs, .features = features});
    denormals_restore(mode);
}
